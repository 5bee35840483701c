// What the planner asks of a call for distances or neighbours, and how that runs on the chosen kernel.
#include "core/text.hpp"
#include "ops/distance/call.hpp"
#include "ops/distance/parts.hpp"

namespace tilework::detail {

std::vector<DistanceCandidate> candidates_for(const Request& request, const DistanceProblem& problem) {
    return request.target.empty() ? backend(request.device).distance_candidates(request.device.index, problem)
                                  : distance_candidates_for_target(request.target, problem);
}

std::vector<Offer> distance_offers(const Request& request, const DistanceProblem& problem) {
    return offers_for(problem, [&](const DistanceProblem& kept) { return candidates_for(request, kept); });
}

std::vector<std::int64_t> DistanceCall::form() const {
    constexpr std::size_t room_for_any_call = 28;
    std::vector<std::int64_t> form;
    form.reserve(room_for_any_call);
    const std::optional<RowFilter>& filter = problem.filter;
    form.insert(form.end(), {problem.m(), problem.n(), problem.k(), problem.neighbours(),
                             static_cast<std::int64_t>(device_memory),
                             joined(problem.memory.kind, problem.metric, problem.real(), problem.precision,
                                    progress != nullptr, filter && filter->in_bits)});
    for_each_distance_matrix(problem, [&](const Matrix& matrix) { add_to_form(form, matrix); });
    if (filter) {
        form.insert(form.end(), {filter->row_stride, filter->column_stride});
    }
    return form;
}

std::string DistanceCall::summary() const {
    return text(problem.m(), "×", problem.n(), "×", problem.k(), " ", name(problem.x.dtype), " ",
                name(problem.metric), problem.indices ? text(" k=", problem.neighbours()) : "");
}

bool DistanceCall::touches(const Footprint& footprint) const {
    bool found = false;
    for_each_distance_matrix(
        problem, [&](const Matrix& matrix) { found = found || Footprint(matrix).overlaps(footprint); });
    return found;
}

bool DistanceCall::is_streamed(const Request& request) const {
    return is_staged(request, problem.memory) ||
           (request.device.kind == DeviceKind::emu && device_memory > 0);
}

bool DistanceCall::runs_in_parts(const Request& request) const {
    return request.target.empty() && (progress || is_streamed(request));
}

std::vector<Offer> DistanceCall::offers(const Request& request) const {
    return runs_in_parts(request) ? offers_in_parts(request, *this) : distance_offers(request, problem);
}

void DistanceCall::run(const Choice& choice, Stream stream, void* workspace) const {
    if (is_empty()) {
        if (progress) {
            progress(1);
        }
    } else if (runs_in_parts(choice.request)) {
        static_cast<const DistanceInParts&>(*choice.kernel).run(*this, stream, workspace);
    } else {
        static_cast<const DistanceKernel&>(*choice.kernel).run(problem, stream, workspace);
    }
}

} // namespace tilework::detail
