# Each folder here with a CMakeLists.txt holds one test program.
find_package(GTest REQUIRED)
include(GoogleTest)

# The programs share one precompiled header, so they must also share the options that it depends on.
find_package(OpenMP REQUIRED COMPONENTS CXX)
add_library(test_settings INTERFACE)
target_include_directories(test_settings INTERFACE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_settings INTERFACE GTest::gmock GTest::gtest_main OpenMP::OpenMP_CXX)
# Tests spend their time in the library, so they are built for a quick compile.
target_compile_options(test_settings INTERFACE -O1)

# It owns that header. A library would not do: its code is position-independent in another way.
file(CONFIGURE OUTPUT no_tests.cpp CONTENT "")
add_executable(no_tests ${CMAKE_CURRENT_BINARY_DIR}/no_tests.cpp)
target_link_libraries(no_tests PRIVATE test_settings)
target_precompile_headers(no_tests PRIVATE precompiled.hpp)
set_target_properties(no_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(untuned OBJECT untuned.cpp)

# How GoogleTest's output ends if it has skipped every case.
set(all_skipped "PASSED  . 0 tests.\n(.  SKIPPED [^\n]*\n)+$")

# tilework_test(NAME [ON_GPUS] SOURCES pattern... LIBRARIES target...) compiles the sources as one unit.
function(tilework_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test ON_GPUS "" "SOURCES;LIBRARIES")
    add_executable(${name})
    tilework_unit(${name} ${name} FILES ${test_SOURCES})
    target_link_libraries(${name} PRIVATE ${test_LIBRARIES} test_settings untuned)
    target_precompile_headers(${name} REUSE_FROM no_tests)
    # A GPU's context takes longer to start than most cases take to run, so those share a few processes.
    if(test_ON_GPUS)
        set(on_gpus "cuda/*:hip/*")
        set(selection TEST_FILTER -${on_gpus})
        foreach(shard RANGE 15)
            add_test(NAME gpu/${name}/${shard} COMMAND ${name} --gtest_filter=${on_gpus})
            set_tests_properties(gpu/${name}/${shard} PROPERTIES
                ENVIRONMENT "GTEST_TOTAL_SHARDS=16;GTEST_SHARD_INDEX=${shard}"
                SKIP_REGULAR_EXPRESSION "${all_skipped}")
        endforeach()
    endif()
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 ${selection})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
    cmake_path(GET folder PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()

include(sanitizers/programs.cmake)
