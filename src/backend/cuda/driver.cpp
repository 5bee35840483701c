// Opens the CUDA driver.
#include "backend/cuda/driver.hpp"

#include "core/shared_library.hpp"

namespace tilework::detail::cuda {
namespace {

constexpr const char* library_name = "libcuda.so.1";

std::string explain(const Driver& api, Result result) {
    const char* words = nullptr;
    api.cuGetErrorString(result, &words);
    return text(words == nullptr ? "unknown error" : words, " (CUDA error ", result, ")");
}

// These two are out of line, so that the ten driver calls around each launch set up no frame for them.
[[noreturn, gnu::noinline]] void fail(Result result, const char* action) {
    throw Error(text("cuda: ", action, " failed: ", explain(driver(), result)));
}

[[gnu::noinline]] Driver open() {
    const SharedLibrary library(library_name);
    if (!library.is_open()) {
        throw Unsupported("the NVIDIA driver could not be loaded: " + library.failure());
    }
    Driver api{};
    TILEWORK_BIND(library, api, cuInit);
    TILEWORK_BIND(library, api, cuGetErrorString);
    TILEWORK_BIND(library, api, cuDeviceGetCount);
    TILEWORK_BIND(library, api, cuDeviceGet);
    TILEWORK_BIND(library, api, cuDeviceGetName);
    TILEWORK_BIND(library, api, cuDeviceGetAttribute);
    TILEWORK_BIND(library, api, cuDeviceTotalMem_v2);
    TILEWORK_BIND(library, api, cuDevicePrimaryCtxRetain);
    TILEWORK_BIND(library, api, cuDevicePrimaryCtxGetState);
    TILEWORK_BIND(library, api, cuCtxGetDevice);
    TILEWORK_BIND(library, api, cuCtxGetId);
    TILEWORK_BIND(library, api, cuCtxGetCurrent);
    TILEWORK_BIND(library, api, cuCtxSetCurrent);
    TILEWORK_BIND(library, api, cuThreadExchangeStreamCaptureMode);
    TILEWORK_BIND(library, api, cuModuleLoadData);
    TILEWORK_BIND(library, api, cuModuleGetFunction);
    TILEWORK_BIND(library, api, cuFuncSetAttribute);
    TILEWORK_BIND(library, api, cuLaunchKernelEx);
    TILEWORK_BIND(library, api, cuTensorMapEncodeTiled);
    TILEWORK_BIND(library, api, cuTensorMapEncodeIm2col);
    TILEWORK_BIND(library, api, cuMemAlloc_v2);
    TILEWORK_BIND(library, api, cuMemFree_v2);
    TILEWORK_BIND(library, api, cuMemcpyAsync);
    TILEWORK_BIND(library, api, cuMemPoolCreate);
    TILEWORK_BIND(library, api, cuMemPoolSetAttribute);
    TILEWORK_BIND(library, api, cuMemAllocFromPoolAsync);
    TILEWORK_BIND(library, api, cuMemFreeAsync);
    TILEWORK_BIND(library, api, cuStreamCreate);
    TILEWORK_BIND(library, api, cuStreamDestroy_v2);
    TILEWORK_BIND(library, api, cuStreamSynchronize);
    TILEWORK_BIND(library, api, cuStreamBeginCapture_v2);
    TILEWORK_BIND(library, api, cuStreamEndCapture);
    TILEWORK_BIND(library, api, cuGraphInstantiateWithFlags);
    TILEWORK_BIND(library, api, cuGraphLaunch);
    TILEWORK_BIND(library, api, cuGraphDestroy);
    TILEWORK_BIND(library, api, cuGraphExecDestroy);
    TILEWORK_BIND(library, api, cuEventCreate);
    TILEWORK_BIND(library, api, cuEventDestroy_v2);
    TILEWORK_BIND(library, api, cuEventRecord);
    TILEWORK_BIND(library, api, cuEventElapsedTime);
    if (const Result result = api.cuInit(0); result != 0) {
        throw Unsupported("the NVIDIA driver did not start: " + explain(api, result));
    }
    return api;
}

} // namespace

const Driver& driver() {
    static const Driver api = open();
    return api;
}

int driver_version() {
    const SharedLibrary library(library_name);
    if (!library.is_open()) {
        return 0;
    }
    Result (*get_version)(int*) = nullptr;
    library.bind(get_version, "cuDriverGetVersion");
    // The driver writes 12.4 as 12040.
    int version = 0;
    return get_version(&version) == 0 ? version / 10 : 0;
}

void check(Result result, const char* action) {
    if (result != 0) {
        fail(result, action);
    }
}

} // namespace tilework::detail::cuda
