// NVIDIA GPUs behind the back-end interface.
#include <array>

#include "backend/cuda/context.hpp"
#include "backend/gpu/backend.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace cuda {
namespace {

int attribute(int device, DeviceAttribute which) {
    const int handle = device_handle(device);
    int value = 0;
    check(driver().cuDeviceGetAttribute(&value, which, handle), "reading the device's properties");
    return value;
}

int compute_capability(int device) {
    return 10 * attribute(device, DeviceAttribute::capability_major) +
           attribute(device, DeviceAttribute::capability_minor);
}

/// The chip's own row, or else the portable one. Null for a chip that is older than both.
const kernel::Target* target_of(int device) {
    const int capability = compute_capability(device);
    for (const kernel::Target& target : kernel::targets) {
        if (target.family.vendor == kernel::Vendor::nvidia &&
            (target.portable ? target.compute_capability <= capability
                             : target.compute_capability == capability)) {
            return &target;
        }
    }
    return nullptr;
}

gpu::GraphFunctions graph_functions(const Driver& api) {
    return {.create_stream = api.cuStreamCreate,
            .destroy_stream = api.cuStreamDestroy_v2,
            .synchronize = api.cuStreamSynchronize,
            .begin_capture = api.cuStreamBeginCapture_v2,
            .end_capture = api.cuStreamEndCapture,
            .destroy_graph = api.cuGraphDestroy,
            .instantiate = api.cuGraphInstantiateWithFlags,
            .launch = api.cuGraphLaunch,
            .destroy_executable = api.cuGraphExecDestroy,
            .create_event = api.cuEventCreate,
            .record_event = api.cuEventRecord,
            .elapsed_milliseconds = api.cuEventElapsedTime,
            .destroy_event = api.cuEventDestroy_v2,
            .check = check,
            .own = own};
}

class CudaBackend final : public gpu::GpuBackend {
public:
    [[nodiscard]] int device_count() const override {
        try {
            int count = 0;
            return driver().cuDeviceGetCount(&count) == 0 ? count : 0;
        } catch (const Unsupported&) {
            return 0;
        }
    }

    [[nodiscard]] DeviceInfo describe(int device) const override {
        const int handle = device_handle(device);
        std::array<char, 256> model{};
        std::size_t memory = 0;
        check(driver().cuDeviceGetName(model.data(), model.size() - 1, handle), "reading the device's name");
        check(driver().cuDeviceTotalMem_v2(&memory, handle), "reading the device's memory size");
        const kernel::Target* target = target_of(device);
        const Device named{DeviceKind::cuda, device};
        return {.device = named,
                .name = name(named),
                .description = model.data(),
                .target = target != nullptr ? target->name
                                            : text("compute capability ", compute_capability(device) / 10.0),
                .processors = attribute(device, DeviceAttribute::multiprocessors),
                .memory_bytes = memory,
                .cache_bytes = static_cast<std::size_t>(attribute(device, DeviceAttribute::cache_bytes)),
                .has_kernels = target != nullptr};
    }

    [[nodiscard]] std::shared_ptr<void> allocate(int device, std::size_t bytes) const override {
        const OnDevice scope(device);
        void* memory = nullptr;
        const Result result = driver().cuMemAlloc_v2(&memory, bytes);
        if (result == gpu::out_of_memory) {
            throw Error(text("cuda:", device, " is out of memory: ", bytes, " bytes were asked for"));
        }
        check(result, "allocating memory");
        return own(memory, driver().cuMemFree_v2);
    }

    void copy(int device, void* to, const void* from, std::size_t bytes, Stream stream) const override {
        const OnDevice scope(device);
        check(driver().cuMemcpyAsync(to, from, bytes, stream), "copying memory");
        synchronize(device, stream);
    }

    void synchronize(int device, Stream stream) const override {
        const OnDevice scope(device);
        check(driver().cuStreamSynchronize(stream), "the work on the stream");
    }

    [[nodiscard]] Replay record(int device, std::function<void(Stream)> work) const override {
        const OnDevice scope(device);
        return [context = current_context(), replay = gpu::record_graph(graph_functions(driver()), work)] {
            const InContext replay_scope(context);
            return replay();
        };
    }

private:
    [[nodiscard]] gpu::Gpu gpu_of(int device) const override {
        const kernel::Target* target = target_of(device);
        if (target == nullptr) {
            const DeviceInfo info = describe(device);
            throw Unsupported(text(info.name, " (", info.description, ", ", info.target,
                                   ") is too old; the kernels need compute capability 8.0"));
        }
        constexpr double transfers_per_clock = 2;
        const double bandwidth = 1e3 * attribute(device, DeviceAttribute::memory_kilohertz) *
                                 transfers_per_clock * attribute(device, DeviceAttribute::memory_bus_bits) /
                                 8;
        return {.target = target,
                .runtime = &gpu::cuda_runtime(),
                .device = device,
                .processors = attribute(device, DeviceAttribute::multiprocessors),
                .memory_bytes_per_second = bandwidth,
                .note = target->portable
                            ? "the chip is not in the table of targets, so its driver compiles portable PTX"
                            : ""};
    }
};

} // namespace
} // namespace cuda

const Backend& cuda_backend() {
    // Never destroyed, so that calls still work in the destructors of other statics.
    static const auto& instance = *new cuda::CudaBackend;
    return instance;
}

} // namespace tilework::detail
