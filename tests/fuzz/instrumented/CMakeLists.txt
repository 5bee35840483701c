# A project of its own, which run.sh builds with clang: the parsers under sanitizers, and all else as it was built.
cmake_minimum_required(VERSION 3.25)
project(tilework_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)
include(${ORDINARY_BUILD}/ordinary_build.cmake)

add_executable(fuzz)
set_target_properties(fuzz PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

# Each unit pays for instrumenting the standard library's templates again, so there are as few as the names in
# anonymous namespaces allow.
function(unit name)
    list(TRANSFORM ARGN PREPEND ${root}/)
    file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
    list(FILTER sources EXCLUDE REGEX /output_file.cpp$)
    target_sources(fuzz PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
endfunction()
unit(command cli/files/*.cpp cli/replay/*.cpp cli/arrays/array.cpp tests/fuzz/command_targets.cpp)
unit(library src/core/epilogue_parser.cpp src/core/lines.cpp src/tuning/*fields.cpp src/tuning/problem_line.cpp
    src/tuning/recording.cpp src/jit/pack.cpp tests/fuzz/library_targets.cpp)
unit(stores src/tuning/winners.cpp src/jit/disk_cache.cpp tests/fuzz/harness.cpp)

target_include_directories(fuzz PRIVATE ${include_folders})
# ASan cannot see a read past the end of a view that stays within its string.
target_compile_definitions(fuzz PRIVATE _GLIBCXX_ASSERTIONS)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzz PRIVATE ${sanitizers} -O${OPTIMISATION} -gline-tables-only)

# The ordinary objects hold the parsers too. The linker keeps the first definition, which is the instrumented one.
target_link_options(fuzz PRIVATE ${sanitizers} -fuse-ld=lld LINKER:--allow-multiple-definition)
target_link_libraries(fuzz PRIVATE ${command_objects} ${library} ${library_dependencies})
