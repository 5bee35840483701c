// The part of the runtime of HIP 6 and 7 that tilework uses, declared here and opened at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/gpu/driver_common.hpp"

namespace tilework::detail::hip {

using gpu::Handle;
using gpu::Result;

// The values are those of hip_runtime_api.h.
inline constexpr Result no_device = 100;
inline constexpr unsigned event_without_timing = 2;
inline constexpr int copy_in_either_direction = 4;

/// The handle that names the calling thread's own stream. Those below it name the device's default stream.
inline constexpr std::uintptr_t per_thread_stream = 2;

/// The keys of a launch's list of extras.
inline constexpr std::uintptr_t argument_buffer_key = 1;
inline constexpr std::uintptr_t argument_size_key = 2;
inline constexpr std::uintptr_t last_key = 3;

/// hipDeviceProp_tR0600. The name of the function that fills it fixes its layout, whereas nothing tells
/// which numbers a runtime gives to its device attributes. So those are not used.
struct DeviceProperties {
    char name[256];
    std::byte unused_after_name[32];
    std::size_t memory_bytes;
    std::byte unused_after_memory[92];
    int processors;
    std::byte unused_after_processors[224];
    int cache_bytes;
    std::byte unused_after_cache[540];
    /// With its features, as in "gfx90a:sramecc+:xnack-".
    char architecture[256];
    std::byte unused_after_architecture[56];
};

struct Driver {
    const char* (*hipGetErrorString)(Result);
    Result (*hipGetLastError)();
    Result (*hipGetDeviceCount)(int*);
    Result (*hipGetDevicePropertiesR0600)(DeviceProperties*, int);
    Result (*hipGetDevice)(int*);
    Result (*hipSetDevice)(int);
    Result (*hipThreadExchangeStreamCaptureMode)(int*);
    Result (*hipModuleLoadData)(Handle*, const void*);
    Result (*hipModuleGetFunction)(Handle*, Handle, const char*);
    Result (*hipModuleLaunchKernel)(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                    unsigned, Handle, void**, void**);
    Result (*hipMalloc)(void**, std::size_t);
    Result (*hipFree)(void*);
    Result (*hipMemcpyAsync)(void*, const void*, std::size_t, int, Handle);
    Result (*hipStreamIsCapturing)(Handle, int*);
    Result (*hipStreamWaitEvent)(Handle, Handle, unsigned);
    Result (*hipStreamCreateWithFlags)(Handle*, unsigned);
    Result (*hipStreamDestroy)(Handle);
    Result (*hipStreamSynchronize)(Handle);
    Result (*hipStreamBeginCapture)(Handle, int);
    Result (*hipStreamEndCapture)(Handle, Handle*);
    Result (*hipGraphInstantiateWithFlags)(Handle*, Handle, unsigned long long);
    Result (*hipGraphLaunch)(Handle, Handle);
    Result (*hipGraphDestroy)(Handle);
    Result (*hipGraphExecDestroy)(Handle);
    Result (*hipEventCreateWithFlags)(Handle*, unsigned);
    Result (*hipEventDestroy)(Handle);
    Result (*hipEventRecord)(Handle, Handle);
    Result (*hipEventElapsedTime)(float*, Handle, Handle);
};

/// Calls `macro` with the name of each member of Driver.
// clang-format off
#define TILEWORK_FOR_EACH_HIP_FUNCTION(macro)                                                                \
    macro(hipGetDevicePropertiesR0600) macro(hipGetErrorString) macro(hipGetLastError)                       \
    macro(hipGetDeviceCount) macro(hipGetDevice) macro(hipSetDevice)                                         \
    macro(hipThreadExchangeStreamCaptureMode) macro(hipModuleLoadData) macro(hipModuleGetFunction)           \
    macro(hipModuleLaunchKernel) macro(hipMalloc) macro(hipFree) macro(hipMemcpyAsync)                       \
    macro(hipStreamIsCapturing) macro(hipStreamWaitEvent)                                                    \
    macro(hipStreamCreateWithFlags) macro(hipStreamDestroy) macro(hipStreamSynchronize)                      \
    macro(hipStreamBeginCapture) macro(hipStreamEndCapture) macro(hipGraphInstantiateWithFlags)              \
    macro(hipGraphLaunch) macro(hipGraphDestroy) macro(hipGraphExecDestroy) macro(hipEventCreateWithFlags)   \
    macro(hipEventDestroy) macro(hipEventRecord) macro(hipEventElapsedTime)
// clang-format on

/// Opens the runtime at first use. Throws Unsupported, with the cause, if that fails.
const Driver& driver();

/// Throws Error, with HIP's words, unless `result` is success. `action` reads like "loading a kernel".
void check(Result result, const char* action);

} // namespace tilework::detail::hip
