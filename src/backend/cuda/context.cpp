// Chooses the context of a call, and keeps a pool of scratch memory for each.
#include "backend/cuda/context.hpp"

#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::cuda {
namespace {

struct PrimaryContext {
    int device_handle = 0;
    /// Null until it is retained. It is never released.
    Handle context = nullptr;
};

/// False also if the context has been destroyed.
bool current_context_is_on(int handle) {
    int current = 0;
    unsigned long long id = 0;
    return driver().cuCtxGetDevice(&current) == 0 && current == handle &&
           driver().cuCtxGetId(nullptr, &id) == 0;
}

Handle context_for(int device) {
    // Never destroyed, so that calls still work in the destructors of other statics.
    static auto& mutex = *new std::mutex;
    static auto& primaries = *new std::map<int, PrimaryContext>;
    const std::scoped_lock lock(mutex);
    if (!primaries.contains(device)) {
        primaries.emplace(device, PrimaryContext{device_handle(device)});
    }
    PrimaryContext& primary = primaries.at(device);
    const auto retain = [&] {
        check(driver().cuDevicePrimaryCtxRetain(&primary.context, primary.device_handle),
              "opening the device");
    };
    unsigned flags = 0;
    int active = 0;
    check(driver().cuDevicePrimaryCtxGetState(primary.device_handle, &flags, &active),
          "reading the device's state");
    if (active != 0 && primary.context == nullptr) {
        retain();
    }
    Handle current = current_context();
    if (current != nullptr && current != primary.context && current_context_is_on(primary.device_handle)) {
        return current;
    }
    // A reset leaves the primary context current, but inactive until it is retained again.
    if (active == 0) {
        retain();
    }
    return primary.context;
}

Handle create_pool(int device, std::size_t needed_bytes) {
    const PoolProperties properties{.device = device};
    std::uint64_t threshold = retained_scratch_bytes;
    Handle pool = nullptr;
    const Result result = driver().cuMemPoolCreate(&pool, &properties);
    // Pools are optional, and some virtual GPUs lack them.
    if (result == not_supported) {
        throw Unsupported(text("cuda:", device, " has no memory pools to take scratch memory from; pass a ",
                               "workspace of ", needed_bytes, " bytes"));
    }
    check(result, "creating a memory pool");
    check(driver().cuMemPoolSetAttribute(pool, release_threshold_attribute, &threshold),
          "sizing a memory pool");
    return pool;
}

} // namespace

int device_handle(int device) {
    int count = 0;
    try {
        check(driver().cuDeviceGetCount(&count), "counting devices");
    } catch (const Error& error) {
        throw Unsupported(text("cuda:", device, " is not available: ", error.what()));
    }
    if (device < 0 || device >= count) {
        throw Unsupported(text("cuda:", device, " is not available: the driver reports ", count,
                               count == 1 ? " GPU" : " GPUs"));
    }
    int handle = 0;
    check(driver().cuDeviceGet(&handle, device), "finding the device");
    return handle;
}

Handle current_context() {
    Handle context = nullptr;
    check(driver().cuCtxGetCurrent(&context), "reading the current context");
    return context;
}

unsigned long long context_id(Handle context) {
    unsigned long long id = 0;
    check(driver().cuCtxGetId(context, &id), "identifying the context");
    return id;
}

InContext::InContext(Handle context) : previous_(current_context()), restore_(previous_ != context) {
    if (restore_) {
        check(driver().cuCtxSetCurrent(context), "selecting the device");
    }
    relaxed_.emplace();
}

InContext::~InContext() {
    relaxed_.reset();
    if (restore_) {
        driver().cuCtxSetCurrent(previous_);
    }
}

OnDevice::OnDevice(int device) : InContext(context_for(device)) {}

std::shared_ptr<void> own(Handle handle, gpu::Destroy destroy) {
    Handle context = current_context();
    return {handle, [context, id = context_id(context), destroy](Handle owned) {
                try {
                    // After a reset the handle may be someone else's.
                    if (context_id(context) == id) {
                        const InContext scope(context);
                        destroy(owned);
                    }
                } catch (const Error&) {
                    // The context or the driver is gone, and has taken the handle with it.
                    return;
                }
            }};
}

StreamScratch::StreamScratch(int device, std::size_t bytes, Stream stream) : stream_(stream) {
    static auto& pools = *new PerContext;
    Handle pool = pools.get([&] { return create_pool(device, bytes); });
    const Result result = driver().cuMemAllocFromPoolAsync(&data_, bytes, pool, stream);
    if (result == gpu::out_of_memory) {
        throw Error(
            text("cuda:", device, " is out of memory: the call needs ", bytes, " bytes of workspace"));
    }
    check(result, "allocating workspace");
}

StreamScratch::~StreamScratch() {
    driver().cuMemFreeAsync(data_, stream_);
}

} // namespace tilework::detail::cuda
