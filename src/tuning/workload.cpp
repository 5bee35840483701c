// The reference is a CPU kernel, which shares no loop with a GPU's. On the CPU it is the portable one.
#include "tuning/workload.hpp"

#include <algorithm>
#include <chrono>

#include "backend/cpu/attention/kernels.hpp"
#include "backend/cpu/instruction_sets.hpp"
#include "backend/cpu/rows.hpp"
#include "core/text.hpp"
#include "ops/planner.hpp"
#include "tilework/error.hpp"
#include "tuning/comparison.hpp"
#include "tuning/ties.hpp"
#include "tuning/timing.hpp"

namespace tilework::detail {
namespace {

constexpr std::int64_t block_alignment = 256;

void run_kernel(const Kernel& kernel, const AnyProblem& problem, Stream stream, void* workspace) {
    std::visit(
        [&]<class Problem>(const Problem& held) {
            static_cast<const KernelFor<Problem>&>(kernel).run(held, stream, workspace);
        },
        problem);
}

/// Rows and attention are otherwise offered only in the instruction set in use.
std::vector<Offer> offers_with_portable(const AnyProblem& problem, const Request& request) {
    const cpu::InstructionSet& portable = cpu::instruction_sets().back();
    if (const auto* rows = std::get_if<RowProblem>(&problem)) {
        return offers_for(*rows, [&](const auto& kept) { return cpu::row_candidates(kept, portable); });
    }
    if (const auto* heads = std::get_if<AttentionProblem>(&problem)) {
        return offers_for(*heads,
                          [&](const auto& kept) { return cpu::attention_candidates(kept, portable); });
    }
    return offers_of(problem, request);
}

Offer reference_offer(const AnyProblem& problem, DeviceKind tested) {
    const Request request{operation_of(problem), {}, {}, "", ""};
    if (tested == DeviceKind::cpu) {
        for (Offer& offer : ranked(offers_with_portable(problem, request))) {
            if (offer.refusal.empty() && offer.name.find("portable") != std::string::npos) {
                return std::move(offer);
            }
        }
    }
    return best_offer(offers_of(problem, request), request);
}

/// How far two right kernels may differ.
Slack slack_of(const AnyProblem& problem) {
    // Attention rounds its probabilities to the inputs' type: this is eight such roundings. With one key,
    // some gradients are nothing but rounding errors.
    if (const auto* attention = std::get_if<AttentionProblem>(&problem)) {
        return {.share = attention->q.dtype == DType::bf16 ? 0x1p-5 : 0x1p-8, .least_size = 0x1p-7};
    }
    // Products are exact, but an epilogue may round to bf16 on its way.
    const bool has_epilogue =
        std::holds_alternative<GemmProblem>(problem) || std::holds_alternative<ConvProblem>(problem);
    return {.share = has_epilogue ? 0x1p-7 : 0x1p-10};
}

/// Or a kernel that skips a write would find its predecessor's value there. These bytes make NaNs and -1s.
void poison_workspace(const Buffer& workspace, std::size_t bytes) {
    constexpr std::size_t most_at_once = std::size_t{16} << 20U;
    const std::vector ones(std::min(bytes, most_at_once), std::byte{0xff});
    for (std::size_t start = 0; start < bytes; start += ones.size()) {
        workspace.upload(ones.data(), std::min(ones.size(), bytes - start), start);
    }
}

} // namespace

Workload::Workload(const AnyProblem& problem, const DeviceInfo& device) : problem_(problem), device_(device) {
    lay_out();
    // Linux would grant such an allocation, and kill the process later.
    const std::size_t on_host = block_bytes_ * (uses_host_memory(device.device) ? 3 : 2);
    if (block_bytes_ > device.memory_bytes || on_host > describe(Device{}).memory_bytes) {
        throw Unsupported(text("tune: the problem is too large: it needs ", block_bytes_ >> 20U, " MiB on ",
                               device.name, " and ", on_host >> 20U, " MiB on the host"));
    }
    const auto copies = static_cast<std::size_t>(copies_to_rotate(device, block_bytes_));
    memory_ = Buffer(device.device, block_bytes_ * copies);
    for (std::size_t copy = 0; copy < copies; ++copy) {
        copies_.push_back(placed(memory_, block_bytes_ * copy));
    }
    reference_ = Buffer(Device{}, block_bytes_);
    results_ = Buffer(Device{}, block_bytes_);
    draw_inputs(false);
    compute_reference();
    memory_.upload(reference_.data(), block_bytes_);
}

void Workload::lay_out() {
    std::int64_t end = 0;
    for_each_use(problem_, [&](const TensorUse& use) {
        const std::int64_t origin = end + kernel::round_up(-use.span.offset, block_alignment) +
                                    reinterpret_cast<std::intptr_t>(use.data) % alignment_that_counts;
        const std::int64_t start = origin + use.span.offset;
        regions_.push_back({use.dtype, use.role, static_cast<std::size_t>(start),
                            static_cast<std::size_t>(use.span.bytes), static_cast<std::size_t>(origin)});
        end = kernel::round_up(start + use.span.bytes + 1, block_alignment);
    });
    block_bytes_ = static_cast<std::size_t>(end);
}

AnyProblem Workload::placed(const Buffer& memory, std::size_t offset) const {
    AnyProblem problem = problem_;
    auto region = regions_.begin();
    for_each_use(problem, [&](const TensorUse& use) {
        use.data = static_cast<std::byte*>(memory.data()) + offset + region++->origin;
    });
    std::visit([&](auto& held) { held.memory = memory.device(); }, problem);
    return problem;
}

void Workload::draw_inputs(bool for_timing) const {
    for (const Region& region : regions_) {
        if (for_timing ? region.role == Role::factor : region.role != Role::output) {
            draw(region.in(reference_), region.dtype, region.role, depth_of(problem_), for_timing,
                 region.start);
        } else if (!for_timing) {
            poison(region.in(reference_), region.dtype);
        }
    }
}

void Workload::compute_reference() const {
    const AnyProblem on_host = placed(reference_, 0);
    complete_inputs(on_host);
    const Offer offer = reference_offer(on_host, device_.device.kind);
    run_kernel(*offer.make(), on_host, nullptr, nullptr);
    if (std::ranges::none_of(regions_, [&](const Region& region) {
            return region.role == Role::output && has_results(region.in(reference_), region.dtype);
        })) {
        throw Unsupported("tune: on random inputs every result is NaN, so no kernel can be verified");
    }
}

Verdict Workload::verify(const Kernel& kernel, const Buffer& workspace) const {
    std::vector<Region> outputs = regions_;
    std::erase_if(outputs, [](const Region& region) { return region.role != Role::output; });
    for (const Region& output : outputs) {
        poison(output.in(results_), output.dtype);
        memory_.upload(output.in(results_).data(), output.bytes, output.start);
    }
    poison_workspace(workspace, kernel.workspace_bytes);
    const auto start = std::chrono::steady_clock::now();
    run(kernel, 0, nullptr, workspace.data());
    synchronize(device_.device);
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    for (std::size_t index = 0; const Region& output : outputs) {
        memory_.download(output.in(results_).data(), output.bytes, output.start);
        if (output.dtype == DType::i64) {
            excuse_ties(std::get<DistanceProblem>(placed(reference_, 0)),
                        std::get<DistanceProblem>(placed(results_, 0)).indices.value_or(Matrix{}));
        }
        const std::string difference =
            first_difference(output.in(results_), output.in(reference_), output.dtype, slack_of(problem_));
        if (!difference.empty()) {
            return {text("wrong result: in output ", index, ", ", difference), seconds};
        }
        ++index;
    }
    return {"", seconds};
}

void Workload::prepare_for_timing() {
    draw_inputs(true);
    for (std::size_t copy = 0; copy < copies_.size(); ++copy) {
        memory_.upload(reference_.data(), block_bytes_, block_bytes_ * copy);
    }
}

void Workload::run(const Kernel& kernel, std::int64_t copy, Stream stream, void* workspace) const {
    run_kernel(kernel, copies_[static_cast<std::size_t>(copy)], stream, workspace);
}

} // namespace tilework::detail
