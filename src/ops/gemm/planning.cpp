// What the planner asks of a GEMM call, and how that runs on the chosen kernel.
#include "backend/staging.hpp"
#include "core/text.hpp"
#include "ops/gemm/call.hpp"
#include "ops/gemm/groups.hpp"

namespace tilework::detail {
namespace {

/// A product over no K writes zeros on any device, in the order of the stream.
Plan plan_zeros(const Tensor& tensor, const Choice& choice) {
    Dimensions shape = tensor.shape();
    shape.push_back(0);
    return plan_gemm(Tensor(nullptr, tensor.dtype(), shape, tensor.device()),
                     Tensor(nullptr, tensor.dtype(), {0}, tensor.device()), tensor,
                     {.device = choice.request.device});
}

} // namespace

std::vector<GemmCandidate> candidates_for(const Request& request, const GemmProblem& problem) {
    return request.target.empty() ? backend(request.device).gemm_candidates(request.device.index, problem)
                                  : gemm_candidates_for_target(request.target, problem);
}

std::vector<std::int64_t> GemmCall::form() const {
    static_assert(max_epilogue_steps < 512, "`joined` takes the number of a step");
    const Program& epilogue = problem.epilogue;
    constexpr std::size_t room_for_plain_call = 24;
    std::vector<std::int64_t> form;
    form.reserve(room_for_plain_call + 5 * (epilogue.steps.size() + epilogue.sinks.size()));
    const auto add = [&](auto... words) { form.insert(form.end(), {words...}); };
    add(problem.m(), problem.n(), problem.k(), problem.batches(),
        joined(problem.memory.kind, problem.gated, problem.precision, problem.fast_accumulation,
               problem.groups ? 1 + static_cast<int>(problem.groups->axis) : 0),
        joined(epilogue.steps.size(), epilogue.sinks.size(), axes.size(),
               problem.scale_a ? problem.scale_a->extent : 0, problem.scale_b ? problem.scale_b->extent : 0));
    for (const auto* scales : {&problem.scale_a, &problem.scale_b}) {
        if (*scales) {
            add((*scales)->depth);
        }
    }
    for (const Step& step : epilogue.steps) {
        add(joined(step.operation, step.inputs[0], step.inputs[1]));
    }
    for (const Sink& sink : epilogue.sinks) {
        add(joined(sink.kind, sink.step));
    }
    for_each_matrix(problem, [&](const Matrix& matrix, std::size_t) { add_to_form(form, matrix); });
    for (const BatchAxis& axis : axes) {
        form.push_back(axis.extent);
        form.insert(form.end(), axis.strides.begin(), axis.strides.end());
    }
    return form;
}

std::string GemmCall::summary() const {
    return text(problem.batches() > 1 ? text(problem.batches(), " of ") : "", problem.m(), "×", problem.n(),
                "×", problem.k(), " ", name(problem.a.dtype),
                problem.b.dtype == problem.a.dtype ? "" : text(" by ", name(problem.b.dtype)));
}

std::vector<std::string> GemmCall::notes() const {
    if (axes.empty()) {
        return {};
    }
    return {text("the batch axes have no one stride in every tensor, so the kernel runs ", repeats(),
                 " times, on ", problem.batches(), " matrices each")};
}

bool GemmCall::touches(const Footprint& footprint) const {
    bool found = false;
    for_each_matrix(problem, [&](const Matrix& matrix, std::size_t index) {
        Footprint own(matrix);
        for (const BatchAxis& axis : axes) {
            own.repeat(axis.extent, axis.strides[index]);
        }
        found = found || own.overlaps(footprint);
    });
    return found;
}

std::vector<Offer> GemmCall::offers(const Request& request) const {
    const bool staged = is_staged(request, problem.memory);
    return offers_for(staged ? as_staged(problem) : least_aligned(), [&](const GemmProblem& as_run) {
        return staged_if(staged, request.device, candidates_for(request, as_run));
    });
}

void GemmCall::prepare(const Choice& choice) const {
    choice.kernel->prepare();
    for (const Tensor& tensor : zeroed) {
        plan_zeros(tensor, choice).prepare();
    }
}

void GemmCall::run(const Choice& choice, Stream stream, void* workspace) const {
    if (problem.groups && uses_host_memory(problem.memory)) {
        check_offsets(problem, *problem.groups);
    }
    if (is_empty()) {
        for (const Tensor& tensor : zeroed) {
            plan_zeros(tensor, choice).run(stream);
        }
        return;
    }
    const auto& kernel = static_cast<const GemmKernel&>(*choice.kernel);
    if (axes.empty()) {
        kernel.run(problem, stream, workspace);
    } else {
        for_each_repeat([&](const GemmProblem& part) { kernel.run(part, stream, workspace); });
    }
}

} // namespace tilework::detail
