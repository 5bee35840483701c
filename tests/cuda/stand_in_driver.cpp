// A stand-in for libcuda.so.1 that enforces the driver's rules on contexts, captures and versions.
#include "cuda/stand_in_driver.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "backend/cuda/driver.hpp"

using tilework::detail::cuda::DeviceAttribute;
using tilework::test::Context;
using tilework::test::stand_in;
using tilework::test::StandIn;

thread_local Context* StandIn::current = nullptr;
thread_local int StandIn::capture_mode = 0;
thread_local const Context* StandIn::launched_in = nullptr;
thread_local void* StandIn::launched_on = nullptr;
thread_local void* StandIn::scratch_on = nullptr;

tilework::test::StandIn& tilework::test::stand_in() {
    static auto& state = *new StandIn;
    return state;
}

namespace {

// The values are those of cuda.h.
constexpr int out_of_memory = 2;
constexpr int invalid_image = 200;
constexpr int invalid_context = 201;
constexpr int unsupported_ptx_version = 222;
constexpr int invalid_handle = 400;
constexpr int context_is_destroyed = 709;
constexpr int not_supported = 801;
constexpr int capture_unsupported = 900;
constexpr int capture_invalidated = 901;

int usable(const Context* context) {
    if (context == nullptr) {
        return invalid_context;
    }
    return context->active ? 0 : context_is_destroyed;
}

/// The result of a call that a capture in global mode forbids.
int unsafe_call() {
    if (stand_in().capture_elsewhere && StandIn::capture_mode != tilework::detail::gpu::relaxed_capture) {
        ++stand_in().refused_calls;
        return capture_unsupported;
    }
    return usable(StandIn::current);
}

/// The handle of a function or a pool is the id of its context.
int make_handle(unsigned long long* handle) {
    *handle = StandIn::current->id;
    return unsafe_call();
}

void* allocate(std::size_t bytes) {
    constexpr std::size_t alignment = 256;
    return std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
}

} // namespace

// Trailing parameters that are not used are left out, which C's calling convention allows.
// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

int cuDriverGetVersion(int* version) {
    *version = stand_in().version;
    return 0;
}

int cuGetErrorString(int result, const char** words) {
    *words = result == out_of_memory ? "out of memory" : nullptr;
    return 0;
}

int cuDeviceGetCount(int* count) {
    *count = 2;
    return 0;
}

int cuDeviceGet(int* handle, int device) {
    *handle = device;
    return 0;
}

int cuDeviceGetAttribute(int* value, DeviceAttribute attribute) {
    switch (attribute) {
    case DeviceAttribute::multiprocessors:
        *value = 132;
        break;
    case DeviceAttribute::memory_kilohertz:
        *value = 2619000;
        break;
    case DeviceAttribute::memory_bus_bits:
        *value = 5120;
        break;
    case DeviceAttribute::capability_major:
        *value = stand_in().capability_major;
        break;
    default:
        *value = 0;
    }
    return 0;
}

int cuDevicePrimaryCtxRetain(Context** context, int device) {
    *context = &stand_in().primary[device];
    if (!(*context)->active) {
        **context = {.device = device, .id = ++stand_in().last_id};
    }
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned* /*flags*/, int* active) {
    *active = stand_in().primary[device].active ? 1 : 0;
    return 0;
}

int cuCtxGetCurrent(Context** context) {
    *context = StandIn::current;
    return 0;
}

int cuCtxSetCurrent(Context* context) {
    StandIn::current = context;
    return 0;
}

int cuCtxGetDevice(int* device) {
    const int status = usable(StandIn::current);
    *device = status == 0 ? StandIn::current->device : -1;
    return status;
}

int cuCtxGetId(const Context* context, unsigned long long* id) {
    context = context != nullptr ? context : StandIn::current;
    *id = context->id;
    return usable(context);
}

int cuThreadExchangeStreamCaptureMode(int* mode) {
    std::swap(*mode, StandIn::capture_mode);
    return 0;
}

int cuModuleLoadData(void** /*module*/, const char* code) {
    if (stand_in().is_full) {
        return out_of_memory;
    }
    ++stand_in().modules_loaded;
    const bool is_ptx = code[1] != 0;
    if (is_ptx && 1000 * code[0] + 10 * code[1] > stand_in().version) {
        return unsupported_ptx_version;
    }
    return *code > stand_in().version / 1000 ? invalid_image : unsafe_call();
}

int cuModuleGetFunction(unsigned long long* function) {
    return make_handle(function);
}

int cuMemPoolCreate(unsigned long long* pool) {
    return stand_in().has_pools ? make_handle(pool) : not_supported;
}

int cuLaunchKernelEx(const tilework::detail::cuda::LaunchConfig* config, unsigned long long function) {
    StandIn::launched_on = config->stream;
    StandIn::launched_in = StandIn::current;
    if (stand_in().on_launch) {
        stand_in().on_launch();
    }
    return function == StandIn::current->id ? usable(StandIn::current) : invalid_handle;
}

int cuMemAlloc_v2(void** memory, std::size_t bytes) {
    if (stand_in().is_full) {
        return out_of_memory;
    }
    *memory = allocate(bytes);
    stand_in().allocations.push_back({*memory, bytes});
    return unsafe_call();
}

int cuMemAllocFromPoolAsync(void** memory, std::size_t bytes, unsigned long long pool, void* stream) {
    if (stand_in().is_full) {
        return out_of_memory;
    }
    StandIn::scratch_on = stream;
    *memory = allocate(bytes);
    return pool == StandIn::current->id ? unsafe_call() : invalid_handle;
}

int cuMemFree_v2(void* memory) {
    ++stand_in().frees;
    std::free(memory);
    return unsafe_call();
}

int cuMemFreeAsync(void* memory, void* stream) {
    if (stream == StandIn::scratch_on) {
        StandIn::scratch_on = nullptr;
    }
    std::free(memory);
    return unsafe_call();
}

int cuMemcpyAsync(void* to, const void* from, std::size_t bytes) {
    std::memcpy(to, from, bytes);
    return 0;
}

int cuStreamSynchronize() {
    return unsafe_call();
}

int cuStreamEndCapture() {
    return stand_in().capture_invalidated ? capture_invalidated : 0;
}

#define SUCCEEDS(name)                                                                                       \
    int name() {                                                                                             \
        return 0;                                                                                            \
    }
SUCCEEDS(cuInit)
SUCCEEDS(cuDeviceGetName)
SUCCEEDS(cuDeviceTotalMem_v2)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuTensorMapEncodeTiled)
SUCCEEDS(cuTensorMapEncodeIm2col)
SUCCEEDS(cuMemPoolSetAttribute)
SUCCEEDS(cuStreamCreate)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamBeginCapture_v2)
SUCCEEDS(cuGraphInstantiateWithFlags)
SUCCEEDS(cuGraphLaunch)
SUCCEEDS(cuGraphDestroy)
SUCCEEDS(cuGraphExecDestroy)
SUCCEEDS(cuEventCreate)
SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventElapsedTime)
}
// NOLINTEND(readability-identifier-naming)
