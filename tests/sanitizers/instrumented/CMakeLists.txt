# A project of its own, which `make sanitize` builds with clang: the library under SANITIZERS, linked with the objects of the
# tests from ORDINARY_BUILD. The tests' references then keep their speed, and nothing of theirs is compiled again.
cmake_minimum_required(VERSION 3.25)
project(tilework_sanitized LANGUAGES CXX)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
set(sanitizers -fsanitize=${SANITIZERS} -fno-sanitize-recover=all)
# libstdc++ 12's stable_sort calls a function that it deprecates itself.
add_compile_options(${sanitizers} -gline-tables-only -Wno-deprecated-declarations)
add_link_options(${sanitizers} -fuse-ld=lld)
# ASan cannot see an index that stays within a container's capacity.
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_subdirectory(${root} tilework EXCLUDE_FROM_ALL)
# It only hosts hipRTC, which cannot find its own libraries through a sanitizer's dlopen.
target_compile_options(tilework_hiprtc PRIVATE -fno-sanitize=all)
target_link_options(tilework_hiprtc PRIVATE -fno-sanitize=all)

function(add_options pattern)
    file(GLOB sources ${pattern})
    set_property(SOURCE ${sources} TARGET_DIRECTORY tilework_objects APPEND PROPERTY COMPILE_OPTIONS ${ARGN})
    set_property(SOURCE ${sources} TARGET_DIRECTORY tilework_objects PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# Unoptimised, the innermost loops are a hundred times slower. Unrolled, or with UBSan's checks of each pointer, they
# take minutes to optimise.
set(vector_code ${root}/src/backend/cpu/micro/*.cpp)
set(emulator ${tilework_BINARY_DIR}/src/backend/emu/units/*.cpp)
set(optimised -O1 -fno-unroll-loops -mllvm=-pragma-unroll-threshold=0 -mllvm=-pragma-unroll-full-max-iterations=0
    -fno-sanitize=null,alignment,pointer-overflow,object-size)
# A fiber's calls never return, and would fill each sanitizer's record of the stack.
if(SANITIZERS STREQUAL thread)
    add_options(${vector_code} -O0)
    add_options(${root}/src/backend/cpu/micro/portable.cpp ${optimised})
    add_options(${emulator} -mllvm=-tsan-instrument-func-entry-exit=0)
else()
    add_options(${vector_code} ${optimised})
    add_options(${emulator} ${optimised} -fsanitize-address-use-after-return=never)
endif()

find_package(GTest REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
file(CONFIGURE OUTPUT nothing.cpp CONTENT "")
add_library(nothing OBJECT ${PROJECT_BINARY_DIR}/nothing.cpp)

function(relink program parts link_options)
    add_executable(${program} $<TARGET_OBJECTS:nothing>)
    # Of an inline function the linker keeps the first copy, which must be the instrumented one.
    if(tilework_internal IN_LIST parts)
        list(REMOVE_ITEM parts tilework_internal)
        target_link_libraries(${program} PRIVATE tilework_objects ${parts})
    else()
        target_link_libraries(${program} PRIVATE ${parts} tilework::tilework)
    endif()
    target_link_libraries(${program} PRIVATE GTest::gmock GTest::gtest_main OpenMP::OpenMP_CXX)
    target_link_options(${program} PRIVATE ${link_options})
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${tilework_BINARY_DIR}/bin)
    set(programs ${programs} ${program} PARENT_SCOPE)
endfunction()
include(${ORDINARY_BUILD}/tests/programs.cmake)

include(checks.cmake)
