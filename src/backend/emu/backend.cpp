// Emulated GPUs behind the back-end interface. Their memory and streams are the CPU's.
#include "backend/emu/backend.hpp"

#include <algorithm>
#include <charconv>

#include "backend/emu/runtime.hpp"
#include "backend/gpu/attention/candidates.hpp"
#include "backend/gpu/conv/candidates.hpp"
#include "backend/gpu/distance/candidates.hpp"
#include "backend/gpu/gemm/candidates.hpp"
#include "backend/gpu/rows.hpp"
#include "core/text.hpp"
#include "ops/attention/problem.hpp"
#include "ops/conv/problem.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace emu {
namespace {

/// A GPU has room for at least one of the planner's largest clusters.
constexpr int fewest_processors = 4;
constexpr int most_processors = 1024;

/// An index is the target's row, plus a whole table for each multiprocessor if their number is given.
struct Model {
    explicit Model(int index) : row(index % kernel::target_count), processors(index / kernel::target_count) {}

    [[nodiscard]] bool exists() const {
        return row >= 0 &&
               (processors == 0 || (processors >= fewest_processors && processors <= most_processors));
    }

    int row;
    /// 0 for those of a large chip of the family.
    int processors;
};

gpu::Gpu gpu_of(int index, const Runtime* runtime = nullptr) {
    const Model model(index);
    if (!model.exists()) {
        throw Unsupported(
            text("there is no emu:", index, "; parse_device gives the device for a target's name"));
    }
    // Devices of one target share their modules.
    gpu::Gpu gpu{.target = &kernel::targets[model.row], .runtime = runtime, .device = model.row};
    if (model.processors != 0) {
        gpu.memory_bytes_per_second *= static_cast<double>(model.processors) / gpu.processors;
        gpu.processors = model.processors;
    }
    return gpu;
}

void allow(GlobalMemory& memory, const GemmProblem& problem) {
    memory.allow(Use::read, "the left factor", problem.a);
    memory.allow(Use::read, "the right factor", problem.b);
    memory.allow(Use::write, "the output", problem.d);
    for (const Matrix& operand : problem.epilogue.operands) {
        memory.allow(Use::read, "an operand of the epilogue", operand);
    }
    for (const Sink& sink : problem.epilogue.sinks) {
        memory.allow(Use::write, "a further output", sink.matrix);
    }
    for (const std::optional<BlockScales>& scales : {problem.scale_a, problem.scale_b}) {
        if (scales) {
            memory.allow(Use::read, "a factor's scales", scales->values);
        }
    }
    if (problem.groups) {
        memory.allow(Use::read, "the offsets", problem.groups->ends);
    }
}

void allow(GlobalMemory& memory, const DistanceProblem& problem) {
    memory.allow(Use::read, "the first rows", problem.x);
    memory.allow(Use::read, "the second rows", problem.y);
    memory.allow(Use::write, "the distances", problem.distances);
    if (problem.indices) {
        memory.allow(Use::write, "the indices", *problem.indices);
    }
    if (problem.filter) {
        memory.allow(Use::read, "the filter", problem.filter->values);
    }
}

void allow(GlobalMemory& memory, const ConvProblem& problem) {
    for_each_grid(problem, [&](const Grid& grid) {
        const bool is_output = &grid == &problem.output();
        memory.allow(is_output ? Use::write : Use::read, is_output ? "the output" : "an input",
                     as_tensor(grid));
    });
}

template <class Problem>
void allow(GlobalMemory& memory, const Problem& problem) {
    for_each_tensor(problem, [&](const Grid& grid, bool is_output) {
        memory.allow(is_output ? Use::write : Use::read, is_output ? "an output" : "an input",
                     as_tensor(grid));
    });
}

/// Tells the emulator which memory a call may touch.
template <class Problem>
class Confined final : public WrappedKernel<Problem> {
public:
    explicit Confined(std::shared_ptr<const KernelFor<Problem>> kernel)
        : WrappedKernel<Problem>(std::move(kernel)) {}

    void run(const Problem& problem, Stream stream, void* workspace) const override {
        GlobalMemory memory;
        allow(memory, problem);
        if (workspace != nullptr) {
            memory.allow_scratch(workspace, this->workspace_bytes);
        }
        const Current scope(memory);
        this->inner().run(problem, stream, workspace);
    }
};

template <class Problem>
std::vector<Candidate<Problem>> confined(std::vector<Candidate<Problem>> candidates) {
    return converted<Problem>(std::move(candidates), [](std::shared_ptr<const KernelFor<Problem>> kernel) {
        return std::make_shared<const Confined<Problem>>(std::move(kernel));
    });
}

class EmuBackend final : public Backend {
public:
    [[nodiscard]] int device_count() const override { return kernel::target_count; }

    [[nodiscard]] DeviceInfo describe(int device) const override {
        const gpu::Gpu gpu = gpu_of(device);
        const Device named{DeviceKind::emu, device};
        return {.device = named,
                .name = name(named),
                .description = text(gpu.target->name, ", emulated on the CPU"),
                .target = gpu.target->name,
                .processors = gpu.processors,
                .memory_bytes = cpu_backend().describe(0).memory_bytes,
                .has_kernels = true};
    }

    [[nodiscard]] std::shared_ptr<void> allocate(int device, std::size_t bytes) const override {
        std::shared_ptr<void> memory = host(device).allocate(0, bytes);
        std::fill_n(static_cast<std::byte*>(memory.get()), bytes, poison);
        return memory;
    }

    void copy(int device, void* to, const void* from, std::size_t bytes, Stream stream) const override {
        host(device).copy(0, to, from, bytes, stream);
    }

    void synchronize(int device, Stream stream) const override { host(device).synchronize(0, stream); }

    [[nodiscard]] Replay record(int device, std::function<void(Stream)> work) const override {
        return host(device).record(0, std::move(work));
    }

    [[nodiscard]] std::vector<GemmCandidate> gemm_candidates(int device,
                                                             const GemmProblem& problem) const override {
        return emu::gemm_candidates(runtime_, device, problem);
    }

    [[nodiscard]] std::vector<DistanceCandidate>
    distance_candidates(int device, const DistanceProblem& problem) const override {
        return confined(gpu::distance_candidates(gpu_of(device, &runtime_), problem));
    }

    [[nodiscard]] std::vector<ConvCandidate> conv_candidates(int device,
                                                             const ConvProblem& problem) const override {
        return confined(gpu::conv_candidates(gpu_of(device, &runtime_), problem));
    }

    [[nodiscard]] std::vector<RowCandidate> row_candidates(int device,
                                                           const RowProblem& problem) const override {
        return confined(gpu::row_candidates(gpu_of(device, &runtime_), problem));
    }

    [[nodiscard]] std::vector<AttentionCandidate>
    attention_candidates(int device, const AttentionProblem& problem) const override {
        return confined(gpu::attention_candidates(gpu_of(device, &runtime_), problem));
    }

private:
    /// Throws if there is no such device.
    static const Backend& host(int device) {
        gpu_of(device);
        return cpu_backend();
    }

    Runtime runtime_;
};

} // namespace

int parse_index(std::string_view name) {
    const std::string_view target = name.substr(0, name.find(':'));
    const auto row = static_cast<int>(&find_target(target) - kernel::targets);
    if (target == name) {
        return row;
    }
    const std::string_view digits = name.substr(target.size() + 1);
    int processors = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), processors).ptr;
    if (end != digits.data() + digits.size() || processors < fewest_processors ||
        processors > most_processors) {
        throw InvalidArgument(text("device 'emu:", name,
                                   "': after the target comes a number of multiprocessors, from ",
                                   fewest_processors, " to ", most_processors));
    }
    return row + processors * kernel::target_count;
}

std::string name_of_index(int index) {
    const Model model(index);
    if (!model.exists()) {
        return std::to_string(index);
    }
    return kernel::targets[model.row].name + (model.processors == 0 ? "" : text(":", model.processors));
}

std::vector<GemmCandidate> gemm_candidates(const Runtime& runtime, int index, const GemmProblem& problem) {
    return confined(gpu::gemm_candidates(gpu_of(index, &runtime), problem));
}

} // namespace emu

const Backend& emu_backend() {
    static const emu::EmuBackend instance;
    return instance;
}

} // namespace tilework::detail
