# The C API, from C99 programs that link only the shared library, and against DLPack's own header.
enable_language(C)

find_package(Threads REQUIRED)
foreach(program c_api_test c_attention_test c_conv_test c_tuning_test)
    add_executable(${program} ${program}.c)
    set_target_properties(${program} PROPERTIES C_STANDARD 99 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
    target_compile_options(${program} PRIVATE -Wpedantic -Wstrict-prototypes)
    target_link_libraries(${program} PRIVATE tilework::tilework Threads::Threads untuned)
endforeach()
target_compile_definitions(c_api_test PRIVATE EXPECTED_VERSION="${PROJECT_VERSION}")
add_test(NAME CApi.FromC COMMAND c_api_test)
add_test(NAME CApi.Attention COMMAND c_attention_test)
add_test(NAME CApi.Convolutions COMMAND c_conv_test)
add_test(NAME CApi.Tuning COMMAND c_tuning_test)

# The Python package's build finds the header.
if(DLPACK_INCLUDE_DIR)
    tilework_test(dlpack_tests SOURCES dlpack_test.cpp LIBRARIES tilework::tilework)
    target_include_directories(dlpack_tests SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
else()
    message(STATUS "The C API is not tested against DLPack: set DLPACK_INCLUDE_DIR to the folder of dlpack.h")
endif()
