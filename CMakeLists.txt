cmake_minimum_required(VERSION 3.25)
project(tilework VERSION 0.1.0 DESCRIPTION "Composable tile kernels for GPUs and CPUs" LANGUAGES CXX)

option(TILEWORK_BUILD_CLI "Build the tilework command" ${PROJECT_IS_TOP_LEVEL})
option(TILEWORK_BUILD_PYTHON "Build the Python extension" OFF)
option(TILEWORK_BUILD_TESTS "Build the C++ tests" OFF)
option(TILEWORK_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

if(CMAKE_CONFIGURATION_TYPES AND (TILEWORK_BUILD_PYTHON OR TILEWORK_BUILD_TESTS))
    message(FATAL_ERROR "tilework's tests and Python package need a generator with one configuration, such as Ninja")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
add_compile_options(-Wall -Wextra $<$<BOOL:${TILEWORK_WERROR}>:-Werror>)

# By default, ccache leaves the sources that use a precompiled header out of its cache.
if(CMAKE_CXX_COMPILER_LAUNCHER AND NOT DEFINED CMAKE_DISABLE_PRECOMPILE_HEADERS)
    set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

include(GNUInstallDirs)
include(cmake/units.cmake)

add_subdirectory(src)
include(cmake/install.cmake)

if(TILEWORK_BUILD_CLI)
    add_subdirectory(cli)
endif()

if(TILEWORK_BUILD_PYTHON)
    add_subdirectory(python)
endif()

if(TILEWORK_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_executable(host_time bench/host_time.cpp)
    target_link_libraries(host_time PRIVATE tilework::tilework)
endif()
