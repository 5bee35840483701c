# The parsers on hostile input: their limits under a cap on memory, and libFuzzer.
tilework_test(limits_tests SOURCES limits_test.cpp LIBRARIES tilework_internal)

if(NOT TARGET tilework_cli)
    return()
endif()

# Never built. It gives the harness its entries in compile_commands.json, for the linter and editors.
add_library(fuzz_files OBJECT EXCLUDE_FROM_ALL command_targets.cpp harness.cpp library_targets.cpp)
target_link_libraries(fuzz_files PRIVATE tilework_cli_settings)

# What the project in instrumented/ takes from this build.
file(GENERATE OUTPUT ordinary_build.cmake CONTENT "
set(command_objects \"$<FILTER:$<TARGET_OBJECTS:tilework_cli>,EXCLUDE,/main[.]cpp>\")
set(library \"$<TARGET_FILE:tilework_internal>\")
set(library_dependencies \"${OpenMP_CXX_LIBRARIES};$<$<TARGET_EXISTS:Boost::context>:$<TARGET_LINKER_FILE:Boost::context>>\")
set(include_folders \"$<TARGET_PROPERTY:fuzz_files,INCLUDE_DIRECTORIES>\")
")

add_test(NAME full_Fuzz.FindsNothingInASeededRun
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${CMAKE_CURRENT_BINARY_DIR})
set_tests_properties(full_Fuzz.FindsNothingInASeededRun PROPERTIES SKIP_RETURN_CODE 77)
