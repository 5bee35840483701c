# How the library uses the CUDA driver and NVRTC, judged by stand-ins for them. The test program links the
# stand-ins, so dlopen finds those first. They have a folder of their own, where no other program looks.
function(stand_in target name version source)
    add_library(${target} SHARED ${source})
    target_include_directories(${target} PRIVATE
        ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
    target_compile_definitions(${target} PRIVATE MAJOR_VERSION=${version})
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME ${name} SOVERSION ${version} CXX_VISIBILITY_PRESET default
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${target})
endfunction()

stand_in(stand_in_driver cuda 1 stand_in_driver.cpp)
stand_in(stand_in_nvrtc12 nvrtc 12 stand_in_nvrtc.cpp)
stand_in(stand_in_nvrtc13 nvrtc 13 stand_in_nvrtc.cpp)

tilework_test(cuda_tests
    SOURCES driver_test.cpp load_test.cpp
    LIBRARIES tilework::tilework -Wl,--no-as-needed stand_in_driver stand_in_nvrtc12 stand_in_nvrtc13)
target_compile_definitions(cuda_tests PRIVATE CACHE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/cache")
