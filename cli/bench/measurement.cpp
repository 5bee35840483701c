// Verifies a problem's kernels on random data, then times them.
#include "bench/measurement.hpp"

#include <algorithm>
#include <exception>

#include "arrays/array.hpp"
#include "bench/limits.hpp"
#include "terminal/progress.hpp"

namespace tilework::cli {
namespace {

/// The problem's tensors on the device, in as many copies as timing needs.
class Workload {
public:
    Workload(const Synthetic& problem, const DeviceInfo& device)
        : problem_(problem), copies_(copies_to_rotate(device, problem.bytes())),
          inputs_(Device{}, problem.input_bytes()),
          memory_(device.device, problem.bytes() * static_cast<std::size_t>(copies_)) {
        problem.draw_inputs(Block::of(inputs_));
        for (std::int64_t copy = 0; copy < copies_; ++copy) {
            memory_.upload(inputs_.data(), inputs_.size(), offset(copy));
            blocks_.push_back(Block::of(memory_, offset(copy)));
        }
        judge_ = problem.judge_for(Block::of(inputs_), device.device.kind);
    }

    [[nodiscard]] std::int64_t copies() const { return copies_; }

    [[nodiscard]] Plan plan(const std::string& kernel) const {
        return problem_.plan(blocks_.front(), {.kernel = kernel});
    }

    /// They share one workspace, which lasts as long as the workload.
    std::vector<Contender> contenders(const std::vector<Measurement>& measurements) {
        std::vector<Plan> plans;
        std::size_t workspace_bytes = 0;
        for (const Measurement& measurement : measurements) {
            plans.push_back(measurement.plan);
            workspace_bytes = std::max(workspace_bytes, measurement.plan.workspace());
        }
        workspace_ = Buffer(memory_.device(), workspace_bytes);
        return problem_.contenders(plans, blocks_, {workspace_.data(), workspace_.size()});
    }

    /// Runs the contender once, on outputs that are poisoned instead of holding an earlier kernel's result.
    [[nodiscard]] Verdict verify(const Contender& contender) const {
        const std::int64_t copy = copies_ - 1;
        const std::vector<Slot> slots = problem_.outputs();
        std::vector<Array> spans;
        for (const Slot& slot : slots) {
            const Array& span = spans.emplace_back(slot.dtype, Dimensions{slot.span});
            span.poison();
            const bool is_read = slot.offset < inputs_.size();
            memory_.upload(is_read ? slot.address(Block::of(inputs_)) : span.memory().data(), slot.bytes(),
                           offset(copy) + slot.offset);
        }
        contender(nullptr, copy);
        std::vector<Tensor> outputs;
        for (const Slot& slot : slots) {
            std::byte* start = spans[outputs.size()].memory().data();
            memory_.download(start, slot.bytes(), offset(copy) + slot.offset);
            outputs.emplace_back(start, slot.dtype, slot.shape, slot.strides, Device{});
        }
        return judge_(outputs);
    }

private:
    [[nodiscard]] std::size_t offset(std::int64_t copy) const {
        return problem_.bytes() * static_cast<std::size_t>(copy);
    }

    const Synthetic& problem_;
    std::int64_t copies_;
    Buffer inputs_;
    Buffer memory_;
    Buffer workspace_;
    std::vector<Block> blocks_;
    Synthetic::Judge judge_;
};

/// The planner's choice first. `filter` is a part of the kernels' names.
std::vector<Measurement> plan_kernels(const Workload& workload, const std::string& filter, bool all_kernels) {
    const Plan planned = workload.plan(filter);
    std::vector<Measurement> measurements{{.plan = planned, .planned = true}};
    if (all_kernels) {
        for (const RejectedKernel& rival : planned.rejected()) {
            if (rival.applicable && rival.kernel.find(filter) != std::string::npos) {
                measurements.push_back({.plan = workload.plan(rival.kernel)});
            }
        }
    }
    return measurements;
}

/// Compiling takes about a second a kernel, so every core takes a share.
void prepare_each(const std::vector<Measurement>& measurements) {
    Progress progress("compiling", std::ssize(measurements));
    std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic)
    for (const Measurement& measurement : measurements) {
        try {
            measurement.plan.prepare();
        } catch (...) {
#pragma omp critical
            failure = std::current_exception();
        }
        progress.advance();
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

void verify_each(std::vector<Measurement>& measurements, const std::vector<Contender>& contenders,
                 const Workload& workload) {
    Progress progress("verifying", std::ssize(measurements));
    for (std::size_t index = 0; index < measurements.size(); ++index) {
        Measurement& measurement = measurements[index];
        measurement.verdict = workload.verify(contenders[index]);
        require_passed(measurement.verdict, measurement.plan.kernel());
        progress.advance();
    }
}

void rank_by_time(std::vector<Measurement>& measurements, const std::vector<Timing>& timings) {
    for (std::size_t index = 0; index < timings.size(); ++index) {
        measurements[index].timing = timings[index];
    }
    std::ranges::sort(measurements, {}, [](const Measurement& measurement) {
        return measurement.timing.value_or(Timing{}).seconds;
    });
}

} // namespace

std::vector<Measurement> measure(const Synthetic& problem, const DeviceInfo& device,
                                 const std::string& kernel, bool all_kernels) {
    require_memory(problem, problem.plan({}, {.device = device.device, .kernel = kernel}), device);
    Workload workload(problem, device);
    std::vector<Measurement> measurements = plan_kernels(workload, kernel, all_kernels);
    prepare_each(measurements);
    const std::vector<Contender> contenders = workload.contenders(measurements);
    verify_each(measurements, contenders, workload);
    if (device.device.kind != DeviceKind::emu) {
        constexpr std::int64_t most_rounds = 51;
        StagedProgress progress;
        rank_by_time(measurements, detail::time_interleaved(device.device, contenders, workload.copies(),
                                                            most_rounds, std::ref(progress)));
    }
    return measurements;
}

} // namespace tilework::cli
