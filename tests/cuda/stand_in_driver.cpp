// A stand-in for libcuda.so.1 that enforces the driver's rules on contexts, captures and versions.
#include "cuda/stand_in_driver.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "backend/cuda/driver.hpp"

using tilework::detail::cuda::DeviceAttribute;
using tilework::test::Context;
using tilework::test::stand_in;

tilework::test::StandIn& tilework::test::stand_in() {
    static auto& state = *new StandIn;
    return state;
}

namespace {

// The values are those of cuda.h.
constexpr int invalid_image = 200;
constexpr int invalid_context = 201;
constexpr int invalid_handle = 400;
constexpr int context_is_destroyed = 709;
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
    if (stand_in().capture_elsewhere && stand_in().capture_mode != tilework::detail::gpu::relaxed_capture) {
        ++stand_in().refused_calls;
        return capture_unsupported;
    }
    return usable(stand_in().current);
}

/// The handle of a function or a pool is the id of its context.
int make_handle(unsigned long long* handle) {
    *handle = stand_in().current->id;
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
        *value = 9;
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
    *context = stand_in().current;
    return 0;
}

int cuCtxSetCurrent(Context* context) {
    stand_in().current = context;
    return 0;
}

int cuCtxGetDevice(int* device) {
    const int status = usable(stand_in().current);
    *device = status == 0 ? stand_in().current->device : -1;
    return status;
}

int cuCtxGetId(const Context* context, unsigned long long* id) {
    context = context != nullptr ? context : stand_in().current;
    *id = context->id;
    return usable(context);
}

int cuThreadExchangeStreamCaptureMode(int* mode) {
    std::swap(*mode, stand_in().capture_mode);
    return 0;
}

int cuModuleLoadData(void** /*module*/, const char* cubin) {
    ++stand_in().modules_loaded;
    return *cubin > stand_in().version / 1000 ? invalid_image : unsafe_call();
}

int cuModuleGetFunction(unsigned long long* function) {
    return make_handle(function);
}

int cuMemPoolCreate(unsigned long long* pool) {
    return make_handle(pool);
}

int cuLaunchKernelEx(const void* /*config*/, unsigned long long function) {
    stand_in().launched_in = stand_in().current;
    if (stand_in().on_launch) {
        stand_in().on_launch();
    }
    return function == stand_in().current->id ? usable(stand_in().current) : invalid_handle;
}

int cuMemAlloc_v2(void** memory, std::size_t bytes) {
    *memory = allocate(bytes);
    stand_in().allocations.push_back({*memory, bytes});
    return unsafe_call();
}

int cuMemAllocFromPoolAsync(void** memory, std::size_t bytes, unsigned long long pool) {
    *memory = allocate(bytes);
    return pool == stand_in().current->id ? unsafe_call() : invalid_handle;
}

int cuMemFree_v2(void* memory) {
    ++stand_in().frees;
    std::free(memory);
    return unsafe_call();
}

int cuMemFreeAsync(void* memory) {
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
SUCCEEDS(cuGetErrorString)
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
