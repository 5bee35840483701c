# The HIP back end: AMD's real compilers, runtime and headers, and a stand-in for a runtime with GPUs.
add_library(hip_test_support STATIC metadata.cpp)
target_include_directories(hip_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(hip_test_support PUBLIC TEST_ROCM="${PROJECT_SOURCE_DIR}/.rocm")

tilework_test(hip_tests
    SOURCES compilers_test.cpp declarations_test.cpp process_test.cpp real_runtime_test.cpp
    LIBRARIES tilework_internal hip_test_support)

# Without ROCm, Triton has the headers of a runtime that is new enough. It comes with PyTorch.
file(GLOB triton_include ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/triton/backends/amd/include)
find_path(TILEWORK_HIP_INCLUDE hip/hip_runtime_api.h
    HINTS ENV ROCM_PATH /opt/rocm ${triton_include} PATH_SUFFIXES include)
if(TILEWORK_HIP_INCLUDE)
    target_include_directories(hip_tests SYSTEM PRIVATE ${TILEWORK_HIP_INCLUDE})
endif()

add_library(stand_in_hip SHARED stand_in_runtime.cpp)
target_include_directories(stand_in_hip PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(stand_in_hip PRIVATE hip_test_support)
target_compile_options(stand_in_hip PRIVATE -O1)
set_target_properties(stand_in_hip PROPERTIES CXX_VISIBILITY_PRESET default)

# A process opens one runtime, so these tests are a program of their own.
tilework_test(hip_launch_tests
    SOURCES launch_test.cpp scratch_test.cpp
    LIBRARIES tilework_internal hip_test_support stand_in_hip)
target_compile_definitions(hip_launch_tests PRIVATE STAND_IN_HIP="$<TARGET_FILE:stand_in_hip>")
