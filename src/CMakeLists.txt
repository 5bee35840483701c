# The library is compiled once. Users link it as the shared `tilework::tilework`, which exports only the public
# API; tests of its insides link `tilework_internal`.
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)

add_library(tilework_objects OBJECT)
target_include_directories(tilework_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tilework_objects PUBLIC OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})

target_compile_definitions(tilework_objects PRIVATE TILEWORK_VERSION="${PROJECT_VERSION}")
# Only GCC takes a precompiled header from another level of optimisation, and a release's units have two.
target_precompile_headers(tilework_objects PRIVATE
    $<$<OR:$<CXX_COMPILER_ID:GNU>,$<NOT:$<CONFIG:Release>>>:${CMAKE_CURRENT_SOURCE_DIR}/precompiled.hpp>)

# Each folder is a unit. Only the CPU's and the emulator's loops gain from -O3.
foreach(folder core c_api graph jit tuning ops ops/attention ops/conv ops/distance ops/gemm ops/rows backend backend/cuda
        backend/hip backend/gpu backend/gpu/attention backend/gpu/conv backend/gpu/distance backend/gpu/gemm)
    string(REPLACE / _ name ${folder})
    tilework_unit(tilework_objects ${name} FILES ${folder}/*.cpp OPTIONS $<$<CONFIG:Release>:-O2>)
endforeach()

file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/tilework/kernel/*.hpp)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
add_custom_command(OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} -DINCLUDE=${PROJECT_SOURCE_DIR}/include -DOUTPUT=${embedded}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
    DEPENDS ${kernel_headers} ${PROJECT_SOURCE_DIR}/cmake/embed_headers.cmake
    COMMENT "Embedding the kernel headers" VERBATIM)
target_sources(tilework_objects PRIVATE ${embedded})

add_subdirectory(backend/cpu)
add_subdirectory(backend/emu)

# The library runs hipRTC through this program, which it looks for in its own folder.
add_executable(tilework_hiprtc jit/hiprtc_child/main.cpp)
target_include_directories(tilework_hiprtc PRIVATE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tilework_hiprtc PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(tilework_hiprtc PROPERTIES
    OUTPUT_NAME tilework-hiprtc RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(tilework_objects tilework_hiprtc)

# Gives a library its SONAME, and exports only what the version script lists.
function(tilework_shared_library target exports)
    cmake_path(ABSOLUTE_PATH exports)
    target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
    # A thread runs the library's code as it ends, so dlclose must leave that in place.
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
    set_target_properties(${target} PROPERTIES
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
endfunction()

add_library(tilework SHARED)
add_library(tilework::tilework ALIAS tilework)
target_link_libraries(tilework PRIVATE $<BUILD_INTERFACE:tilework_objects>)
target_include_directories(tilework PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# The library's calls to its own public functions, such as a tensor's, then skip the dynamic linker's table.
target_link_options(tilework PRIVATE LINKER:-Bsymbolic-functions)
target_compile_features(tilework PUBLIC cxx_std_20)
tilework_shared_library(tilework tilework.map)

add_subdirectory(compat)

add_library(tilework_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(tilework_internal PUBLIC tilework_objects)
