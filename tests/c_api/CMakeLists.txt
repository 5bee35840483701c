# The C API, from a C99 program that links only the shared library, and against DLPack's own header.
enable_language(C)

add_executable(c_api_test c_api_test.c)
set_target_properties(c_api_test PROPERTIES C_STANDARD 99 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
target_compile_options(c_api_test PRIVATE -Wpedantic -Wstrict-prototypes)
target_compile_definitions(c_api_test PRIVATE EXPECTED_VERSION="${PROJECT_VERSION}")
find_package(Threads REQUIRED)
target_link_libraries(c_api_test PRIVATE tilework::tilework Threads::Threads)
add_test(NAME CApi.FromC COMMAND c_api_test)

# The Python package's build finds the header.
if(DLPACK_INCLUDE_DIR)
    tilework_test(dlpack_tests SOURCES dlpack_test.cpp LIBRARIES tilework::tilework)
    target_include_directories(dlpack_tests SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
else()
    message(STATUS "The C API is not tested against DLPack: set DLPACK_INCLUDE_DIR to the folder of dlpack.h")
endif()
