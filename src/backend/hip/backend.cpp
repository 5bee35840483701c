// AMD GPUs behind the back-end interface.
#include "backend/gpu/backend.hpp"
#include "backend/hip/device.hpp"
#include "backend/hip/scratch.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace hip {
namespace {

/// On RDNA, whose waves have 32 lanes, HIP counts workgroup processors. Each is two compute units.
int compute_units(const DeviceProperties& properties, const kernel::Target* target) {
    return properties.processors * (target != nullptr && target->family.wave_size == 32 ? 2 : 1);
}

gpu::GraphFunctions graph_functions(const Driver& api) {
    return {.create_stream = api.hipStreamCreateWithFlags,
            .destroy_stream = api.hipStreamDestroy,
            .synchronize = api.hipStreamSynchronize,
            .begin_capture = api.hipStreamBeginCapture,
            .end_capture = api.hipStreamEndCapture,
            .destroy_graph = api.hipGraphDestroy,
            .instantiate = api.hipGraphInstantiateWithFlags,
            .launch = api.hipGraphLaunch,
            .destroy_executable = api.hipGraphExecDestroy,
            .create_event = api.hipEventCreateWithFlags,
            .record_event = api.hipEventRecord,
            .elapsed_milliseconds = api.hipEventElapsedTime,
            .destroy_event = api.hipEventDestroy,
            .check = check,
            .own = own};
}

class HipBackend final : public gpu::GpuBackend {
public:
    [[nodiscard]] int device_count() const override {
        try {
            return count_devices();
        } catch (const Error&) {
            return 0;
        }
    }

    [[nodiscard]] DeviceInfo describe(int device) const override {
        const DeviceProperties properties = properties_of(device);
        const kernel::Target* target = target_for(chip_of(properties));
        const Device named{DeviceKind::hip, device};
        return {.device = named,
                .name = name(named),
                .description = properties.name,
                .target = std::string(target != nullptr ? target->name : chip_of(properties)),
                .processors = compute_units(properties, target),
                .memory_bytes = properties.memory_bytes,
                .cache_bytes = static_cast<std::size_t>(properties.cache_bytes),
                .has_kernels = target != nullptr};
    }

    [[nodiscard]] std::shared_ptr<void> allocate(int device, std::size_t bytes) const override {
        const OnDevice scope(device);
        return allocate_memory(device, bytes);
    }

    void copy(int device, void* to, const void* from, std::size_t bytes, Stream stream) const override {
        const OnDevice scope(device);
        check(driver().hipMemcpyAsync(to, from, bytes, copy_in_either_direction, stream), "copying memory");
        synchronize(device, stream);
    }

    void synchronize(int device, Stream stream) const override {
        const OnDevice scope(device);
        check(driver().hipStreamSynchronize(stream), "the work on the stream");
    }

    [[nodiscard]] Replay record(int device, std::function<void(Stream)> work) const override {
        const OnDevice scope(device);
        return [device, replay = gpu::record_graph(graph_functions(driver()), work)] {
            const OnDevice replay_scope(device);
            return replay();
        };
    }

private:
    // HIP's memory clock counts differently for HBM, GDDR and shared memory, so the family's typical
    // bandwidth is the better guess.
    [[nodiscard]] gpu::Gpu gpu_of(int device) const override {
        const DeviceProperties properties = properties_of(device);
        const std::string_view chip = chip_of(properties);
        const kernel::Target* target = target_for(chip);
        if (target == nullptr) {
            throw Unsupported(text("hip:", device, " (", properties.name, ") is a ", chip,
                                   ", which is not in the table of targets and can run the code of none that "
                                   "is. `tilework targets` lists them"));
        }
        return {.target = target,
                .runtime = &gpu::hip_runtime(),
                .device = device,
                .processors = compute_units(properties, target),
                .note = target->portable ? text(chip, " is newer than the table of targets, so it runs ",
                                                target->name, " code")
                                         : ""};
    }
};

} // namespace
} // namespace hip

const Backend& hip_backend() {
    // Never destroyed, so that calls still work in the destructors of other statics.
    static const auto& instance = *new hip::HipBackend;
    return instance;
}

} // namespace tilework::detail
