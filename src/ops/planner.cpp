// Ranks a device's candidate kernels by cost and by the caller's wish.
#include "ops/planner.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iomanip>
#include <unordered_map>

#include "backend/staging.hpp"
#include "core/per_thread.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

/// Per thread. A full cache is emptied: planning again takes far less than a millisecond.
constexpr std::size_t max_remembered_choices = 4096;

class EmptyOutput final : public GemmKernel {
public:
    explicit EmptyOutput(std::string target_name) {
        target = std::move(target_name);
        instruction = "none";
        notes = {"the output has no elements, so no product runs"};
    }

    void run(const GemmProblem& /*problem*/, Stream /*stream*/, void* /*workspace*/) const override {}
};

bool is_staged(const Request& request, const GemmProblem& problem) {
    return request.target.empty() && uses_host_memory(problem.memory) && !uses_host_memory(request.device);
}

/// The problem that the kernel will be given.
GemmProblem as_run(const Request& request, const CheckedCall& call) {
    return is_staged(request, call.problem) ? as_staged(call.problem) : call.least_aligned();
}

/// Applicable ones first, cheapest first.
std::vector<GemmCandidate> ranked_candidates(const Request& request, const GemmProblem& problem) {
    std::vector<GemmCandidate> candidates =
        request.target.empty() ? backend(request.device).gemm_candidates(request.device.index, problem)
                               : gemm_candidates_for_target(request.target, problem);
    std::ranges::stable_sort(candidates, {}, [](const GemmCandidate& candidate) {
        return std::tuple(!candidate.refusal.empty(), candidate.second_choice, candidate.seconds);
    });
    return candidates;
}

/// 0 for no match. Whole words match better, so that "split1" does not pick "split16".
int match(const std::string& name, const std::string& wish) {
    if (("_" + name + "_").find("_" + wish + "_") != std::string::npos) {
        return 2;
    }
    return name.find(wish) != std::string::npos ? 1 : 0;
}

/// The first few reasons that differ. The best-ranked alone may only say what the processor lacks.
std::string reasons(const std::vector<GemmCandidate>& refused) {
    constexpr std::size_t shown = 3;
    std::vector<std::string_view> seen;
    std::string list;
    for (const GemmCandidate& candidate : refused) {
        if (seen.size() < shown && std::ranges::find(seen, candidate.refusal) == seen.end()) {
            list += text(seen.empty() ? "" : "; ", candidate.refusal);
            seen.emplace_back(candidate.refusal);
        }
    }
    return refused.empty() ? "it has no kernel for it" : list;
}

const GemmCandidate& pick(const std::vector<GemmCandidate>& ranked, const Request& request) {
    const auto place = [&] { return request.target.empty() ? name(request.device) : request.target; };
    const auto best = std::ranges::max_element(ranked, {}, [&](const GemmCandidate& candidate) {
        const int quality = match(candidate.name, request.kernel);
        return std::pair(quality, quality > 0 && candidate.refusal.empty());
    });
    const bool matches = best != ranked.end() && match(best->name, request.kernel) > 0;
    if (matches && best->refusal.empty()) {
        return *best;
    }
    if (matches && !request.kernel.empty()) {
        throw Unsupported(text("gemm: ", place(), " cannot run ", best->name, ": ", best->refusal));
    }
    if (ranked.empty() || !ranked.front().refusal.empty()) {
        throw Unsupported(text("gemm: ", place(), " cannot run this call: ", reasons(ranked)));
    }
    throw InvalidArgument(text("gemm: no kernel for this call on ", place(), " has '", request.kernel,
                               "' in its name. The default is ", ranked.front().name,
                               ", and its plan lists the others"));
}

Choice make_choice(Request request, const CheckedCall& call) {
    const std::string target =
        request.target.empty() ? describe(request.device).target : find_target(request.target).name;
    const GemmProblem problem = as_run(request, call);
    if (problem.m() == 0 || problem.n() == 0) {
        const auto empty = std::make_shared<EmptyOutput>(target);
        return {std::move(request), "empty", empty, empty->notes};
    }
    const std::vector<GemmCandidate> candidates = ranked_candidates(request, problem);
    const GemmCandidate& best = pick(candidates, request);
    std::shared_ptr<const GemmKernel> kernel = best.make();
    if (is_staged(request, problem)) {
        kernel = with_staging(std::move(kernel), request.device);
    }
    std::vector<std::string> notes = kernel->notes;
    if (!call.axes.empty()) {
        notes.push_back(text("the batch axes have no one stride in every tensor, so the kernel runs ",
                             call.repeats(), " times, on ", problem.batches(), " matrices each"));
    }
    return {std::move(request), best.name, std::move(kernel), std::move(notes)};
}

void log(const Choice& choice, const GemmProblem& problem) {
    const char* setting = std::getenv("TILEWORK_LOG");
    if (setting == nullptr || *setting == '\0' || std::string_view(setting) == "0") {
        return;
    }
    const Request& request = choice.request;
    std::string line = text("tilework: gemm ", problem.batches() > 1 ? text(problem.batches(), " of ") : "",
                            problem.m(), "×", problem.n(), "×", problem.k(), " ", name(problem.a.dtype),
                            problem.b.dtype == problem.a.dtype ? "" : text(" by ", name(problem.b.dtype)),
                            " on ", request.target.empty() ? name(request.device) : request.target, ": ",
                            choice.name, " (", choice.kernel->instruction, ")");
    for (const std::string& note : choice.notes) {
        line += "; " + note;
    }
    std::ignore = std::fprintf(stderr, "%s\n", line.c_str());
}

/// Joins numbers below 512 in one word, because every call hashes and compares its form.
template <class... Small>
std::int64_t joined(Small... numbers) {
    constexpr int bits = 9;
    static_assert(sizeof...(numbers) * bits < 64 && max_epilogue_steps < 1 << bits);
    std::int64_t word = 0;
    ((word = word << bits | static_cast<std::int64_t>(numbers)), ...);
    return word;
}

std::vector<std::int64_t> form_of(const CheckedCall& call) {
    const GemmProblem& problem = call.problem;
    const Program& epilogue = problem.epilogue;
    constexpr std::size_t room_for_plain_call = 24;
    std::vector<std::int64_t> form;
    form.reserve(room_for_plain_call + 5 * (epilogue.steps.size() + epilogue.sinks.size()));
    const auto add = [&](auto... words) { form.insert(form.end(), {words...}); };
    add(problem.m(), problem.n(), problem.k(), problem.batches(),
        joined(problem.memory.kind, problem.gated, problem.precision, problem.fast_accumulation,
               problem.groups ? 1 + static_cast<int>(problem.groups->axis) : 0),
        joined(epilogue.steps.size(), epilogue.sinks.size(), call.axes.size(),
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
    for_each_matrix(problem, [&](const Matrix& matrix, std::size_t) {
        add(joined(matrix.dtype, reinterpret_cast<std::uintptr_t>(matrix.data) % alignment_that_counts),
            matrix.row_stride, matrix.column_stride, matrix.batch_stride);
    });
    for (const BatchAxis& axis : call.axes) {
        form.push_back(axis.extent);
        form.insert(form.end(), axis.strides.begin(), axis.strides.end());
    }
    return form;
}

struct RequestHash {
    std::size_t operator()(const Request& request) const {
        const std::string_view bytes(reinterpret_cast<const char*>(request.form.data()),
                                     request.form.size() * sizeof(std::int64_t));
        return std::hash<std::string_view>{}(bytes) ^ std::hash<std::string>{}(request.kernel);
    }
};

} // namespace

Request make_request(const CheckedCall& call, const GemmOptions& options) {
    const GemmProblem& problem = call.problem;
    Request request{form_of(call), options.device.value_or(problem.memory), options.target, options.kernel};
    if (options.device && !options.target.empty()) {
        throw InvalidArgument("gemm: give a device or a target, not both");
    }
    if (request.device != problem.memory && !uses_host_memory(problem.memory)) {
        throw InvalidArgument(text("gemm: the tensors are on ", name(problem.memory), " and the call names ",
                                   name(request.device), "; move them there first"));
    }
    return request;
}

std::shared_ptr<const Choice> choose(Request request, const CheckedCall& call) {
    // Each thread has its own, so that repeated calls take no lock and a forked child inherits none.
    auto& remembered = per_thread<std::unordered_map<Request, std::shared_ptr<const Choice>, RequestHash>>();
    if (const auto found = remembered.find(request); found != remembered.end()) {
        return found->second;
    }
    auto choice = std::make_shared<const Choice>(make_choice(std::move(request), call));
    log(*choice, call.problem);
    if (remembered.size() == max_remembered_choices) {
        remembered.clear();
    }
    remembered.emplace(choice->request, choice);
    return choice;
}

std::vector<RejectedKernel> rejected_kernels(const Choice& choice, const CheckedCall& call) {
    if (call.problem.m() == 0 || call.problem.n() == 0) {
        return {};
    }
    const std::vector<GemmCandidate> candidates =
        ranked_candidates(choice.request, as_run(choice.request, call));
    const auto chosen = std::ranges::find(candidates, choice.name, &GemmCandidate::name);
    std::vector<RejectedKernel> rejected;
    for (auto other = candidates.begin(); other != candidates.end(); ++other) {
        if (!other->refusal.empty()) {
            rejected.push_back({other->name, other->refusal, false});
        } else if (other < chosen) {
            rejected.push_back({other->name, text("the call asks for '", choice.request.kernel, "'"), true});
        } else if (other->second_choice && !chosen->second_choice) {
            rejected.push_back({other->name, "the device has a faster instruction", true});
        } else if (other != chosen) {
            constexpr double microseconds = 1e6;
            rejected.push_back(
                {other->name,
                 text(std::fixed, std::setprecision(1), "estimated at ", other->seconds * microseconds,
                      " µs against ", chosen->seconds * microseconds),
                 true});
        }
    }
    return rejected;
}

bool answers_to(const Choice& choice, const std::string& wish, const CheckedCall& call) {
    if (wish.empty() || wish == choice.request.kernel || call.problem.m() == 0 || call.problem.n() == 0) {
        return true;
    }
    const int quality = match(choice.name, wish);
    if (quality != 1) {
        return quality > 0;
    }
    return std::ranges::none_of(
        ranked_candidates(choice.request, as_run(choice.request, call)),
        [&](const GemmCandidate& other) { return match(other.name, wish) > quality; });
}

} // namespace tilework::detail
