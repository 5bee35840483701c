tilework_test(cpu_tests
    SOURCES array.cpp conv_job.cpp conv_test.cpp distance_job.cpp distances_test.cpp forms_test.cpp job.cpp
        kernels_test.cpp product.cpp plans_test.cpp selection_test.cpp threads_test.cpp types_test.cpp
    LIBRARIES tilework_internal)
target_sources(cpu_tests PRIVATE models.cpp)
# The models pass 512-bit vectors between inlined functions, without AVX-512.
set_source_files_properties(models.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)

add_test(NAME InstructionSets.ShareNoCodeThroughTheLinker
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<TARGET_OBJECTS:tilework_objects>"
        -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)

if(TILEWORK_X86_64)
    add_test(NAME full_Arm.PassesUnderQemu
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/arm/run.sh ${CMAKE_CURRENT_BINARY_DIR}/arm)
    set_tests_properties(full_Arm.PassesUnderQemu PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 2)
endif()
