// The part of the CUDA driver API that tilework uses, declared here and opened at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/gpu/driver_common.hpp"

namespace tilework::detail::cuda {

using gpu::Handle;
using gpu::Result;

// The values are those of cuda.h.
// NOLINTNEXTLINE(performance-enum-size): the driver takes it as an int.
enum class DeviceAttribute : std::int32_t {
    multiprocessors = 16,
    memory_kilohertz = 36,
    memory_bus_bits = 37,
    cache_bytes = 38,
    capability_major = 75,
    capability_minor = 76,
};

inline constexpr Result unsupported_ptx_version = 222;
inline constexpr Result not_supported = 801;

inline constexpr int max_dynamic_shared_memory_attribute = 8;

struct LaunchAttribute {
    static constexpr int cluster_dimension = 4;
    static constexpr int programmatic_serialization = 6;

    int id = 0;
    alignas(8) unsigned value[16] = {};
};

struct LaunchConfig {
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_memory_bytes;
    Handle stream;
    LaunchAttribute* attributes;
    unsigned attribute_count;
};

inline constexpr int release_threshold_attribute = 4;

struct PoolProperties {
    int allocation_type = 1; // pinned
    int handle_types = 0;
    int location_type = 1; // device
    int device = 0;
    void* reserved[9] = {};
};

/// What a pool of scratch keeps between calls. With the driver's default of 0, each synchronisation would
/// return the memory, and the next call would wait for more.
inline constexpr std::uint64_t retained_scratch_bytes = 256 << 20;

struct Driver {
    Result (*cuInit)(unsigned);
    Result (*cuGetErrorString)(Result, const char**);
    Result (*cuDeviceGetCount)(int*);
    Result (*cuDeviceGet)(int*, int);
    Result (*cuDeviceGetName)(char*, int, int);
    Result (*cuDeviceGetAttribute)(int*, DeviceAttribute, int);
    Result (*cuDeviceTotalMem_v2)(std::size_t*, int);
    Result (*cuDevicePrimaryCtxRetain)(Handle*, int);
    Result (*cuDevicePrimaryCtxGetState)(int, unsigned*, int*);
    Result (*cuCtxGetDevice)(int*);
    Result (*cuCtxGetId)(Handle, unsigned long long*);
    Result (*cuCtxGetCurrent)(Handle*);
    Result (*cuCtxSetCurrent)(Handle);
    Result (*cuThreadExchangeStreamCaptureMode)(int*);
    Result (*cuModuleLoadData)(Handle*, const void*);
    Result (*cuModuleGetFunction)(Handle*, Handle, const char*);
    Result (*cuFuncSetAttribute)(Handle, int, int);
    Result (*cuLaunchKernelEx)(const LaunchConfig*, Handle, void**, void**);
    Result (*cuTensorMapEncodeTiled)(void*, int, std::uint32_t, void*, const std::uint64_t*,
                                     const std::uint64_t*, const std::uint32_t*, const std::uint32_t*, int,
                                     int, int, int);
    Result (*cuTensorMapEncodeIm2col)(void*, int, std::uint32_t, void*, const std::uint64_t*,
                                      const std::uint64_t*, const int*, const int*, std::uint32_t,
                                      std::uint32_t, const std::uint32_t*, int, int, int, int);
    Result (*cuMemAlloc_v2)(void**, std::size_t);
    Result (*cuMemFree_v2)(void*);
    Result (*cuMemcpyAsync)(void*, const void*, std::size_t, Handle);
    Result (*cuMemPoolCreate)(Handle*, const PoolProperties*);
    Result (*cuMemPoolSetAttribute)(Handle, int, void*);
    Result (*cuMemAllocFromPoolAsync)(void**, std::size_t, Handle, Handle);
    Result (*cuMemFreeAsync)(void*, Handle);
    Result (*cuStreamCreate)(Handle*, unsigned);
    Result (*cuStreamDestroy_v2)(Handle);
    Result (*cuStreamSynchronize)(Handle);
    Result (*cuStreamBeginCapture_v2)(Handle, int);
    Result (*cuStreamEndCapture)(Handle, Handle*);
    Result (*cuGraphInstantiateWithFlags)(Handle*, Handle, unsigned long long);
    Result (*cuGraphLaunch)(Handle, Handle);
    Result (*cuGraphDestroy)(Handle);
    Result (*cuGraphExecDestroy)(Handle);
    Result (*cuEventCreate)(Handle*, unsigned);
    Result (*cuEventDestroy_v2)(Handle);
    Result (*cuEventRecord)(Handle, Handle);
    Result (*cuEventElapsedTime)(float*, Handle, Handle);
};

/// Opens and initialises the driver at first use. Throws Unsupported, with the cause, if that fails.
const Driver& driver();

/// The newest CUDA that the driver supports, as 1204 for 12.4, or 0 without a driver.
/// It does not initialise the driver, which would make it useless in a forked child.
int driver_version();

/// Throws Error, with the driver's words, unless `result` is success. `action` reads like "loading a kernel".
void check(Result result, const char* action);

} // namespace tilework::detail::cuda
