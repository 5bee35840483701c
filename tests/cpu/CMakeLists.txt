tilework_test(cpu_tests
    SOURCES array.cpp forms_test.cpp job.cpp kernels_test.cpp models.cpp product.cpp selection_test.cpp
        threads_test.cpp types_test.cpp
    LIBRARIES tilework_internal)

add_test(NAME InstructionSets.ShareNoCodeThroughTheLinker
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<TARGET_OBJECTS:tilework_objects>"
        -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
