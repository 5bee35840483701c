// Our declarations of the CUDA driver agree with NVIDIA's header.
#include <gtest/gtest.h>

#if __has_include(<cuda.h>)

#include <cuda.h>

#include "backend/cuda/driver.hpp"
#include "tilework/kernel/isa/tensor_map.hpp"

namespace tilework::detail::cuda {
namespace {

using namespace gpu;

TEST(DriverDeclarations, ConstantsHaveNvidiasValues) {
    const auto value = [](DeviceAttribute attribute) { return static_cast<int>(attribute); };
    EXPECT_EQ(value(DeviceAttribute::multiprocessors), CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    EXPECT_EQ(value(DeviceAttribute::memory_kilohertz), CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
    EXPECT_EQ(value(DeviceAttribute::memory_bus_bits), CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
    EXPECT_EQ(value(DeviceAttribute::cache_bytes), CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    EXPECT_EQ(value(DeviceAttribute::capability_major), CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    EXPECT_EQ(value(DeviceAttribute::capability_minor), CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    EXPECT_EQ(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT_EQ(unsupported_ptx_version, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    EXPECT_EQ(not_supported, CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(max_dynamic_shared_memory_attribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    EXPECT_EQ(release_threshold_attribute, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
    EXPECT_EQ(relaxed_capture, CU_STREAM_CAPTURE_MODE_RELAXED);
    EXPECT_EQ(non_blocking_stream, CU_STREAM_NON_BLOCKING);
    EXPECT_EQ(LaunchAttribute::cluster_dimension, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
    EXPECT_EQ(LaunchAttribute::programmatic_serialization,
              CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    EXPECT_EQ(PoolProperties{}.allocation_type, CU_MEM_ALLOCATION_TYPE_PINNED);
    EXPECT_EQ(PoolProperties{}.location_type, CU_MEM_LOCATION_TYPE_DEVICE);
}

TEST(DriverDeclarations, StructuresHaveNvidiasLayout) {
    EXPECT_EQ(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
    EXPECT_EQ(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
    EXPECT_EQ(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
    EXPECT_EQ(offsetof(LaunchConfig, shared_memory_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
    EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
    EXPECT_EQ(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
    EXPECT_EQ(sizeof(PoolProperties), sizeof(CUmemPoolProps));
    EXPECT_EQ(offsetof(PoolProperties, device), offsetof(CUmemPoolProps, location.id));
    EXPECT_EQ(sizeof(kernel::TensorMap), sizeof(CUtensorMap));
}

} // namespace
} // namespace tilework::detail::cuda

#else

TEST(DriverDeclarations, AgreeWithNvidiasHeader) {
    GTEST_SKIP() << "cuda.h was not found";
}

#endif
