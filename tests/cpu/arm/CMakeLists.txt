# A project of its own, which run.sh cross-compiles: the CPU back end, and the tests that need nothing else.
cmake_minimum_required(VERSION 3.25)
project(tilework_arm_tests LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(root ${PROJECT_SOURCE_DIR}/../../..)
# The linker drops what would need the rest of the library.
add_compile_options(-O1 -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)

add_library(googletest OBJECT ${GOOGLETEST}/googletest/src/gtest-all.cc ${GOOGLETEST}/googletest/src/gtest_main.cc
    ${GOOGLETEST}/googlemock/src/gmock-matchers.cc ${GOOGLETEST}/googlemock/src/gmock-internal-utils.cc)
target_include_directories(googletest SYSTEM
    PUBLIC ${GOOGLETEST}/googletest/include ${GOOGLETEST}/googlemock/include PRIVATE ${GOOGLETEST}/googletest)
target_compile_options(googletest PRIVATE -O0)

find_package(OpenMP REQUIRED COMPONENTS CXX)
include(${root}/cmake/units.cmake)
add_library(tilework_objects OBJECT ${root}/src/core/dtype.cpp ${root}/src/core/grid.cpp ${root}/src/core/matrix.cpp
    ${root}/src/core/program.cpp ${root}/src/ops/conv/phases.cpp ${root}/src/ops/distance/problem.cpp
    ${root}/src/ops/gemm/problem.cpp ${root}/src/ops/gemm/types.cpp)
target_include_directories(tilework_objects PUBLIC ${root}/include ${root}/src ${root}/tests)
target_compile_options(tilework_objects PUBLIC -Wall -Wextra -Werror)
target_link_libraries(tilework_objects PUBLIC OpenMP::OpenMP_CXX)
target_precompile_headers(tilework_objects PRIVATE ${root}/src/precompiled.hpp)
add_subdirectory(${root}/src/backend/cpu backend)

add_executable(arm_tests)
tilework_unit(arm_tests arm_tests FILES sets_test.cpp ../array.cpp ../conv_job.cpp ../conv_test.cpp ../distance_job.cpp
    ../distances_test.cpp ../forms_test.cpp ../job.cpp ../plans_test.cpp ../types_test.cpp)
target_link_libraries(arm_tests PRIVATE tilework_objects googletest)
