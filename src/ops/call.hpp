// What the planner needs to know of a checked call, whatever its operator.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backend/backend.hpp"
#include "core/footprint.hpp"

namespace tilework::detail {

/// Everything that a choice depends on. Calls with equal requests share a kernel.
struct Request {
    std::string_view operation;
    std::vector<std::int64_t> form;
    Device device;
    /// If not empty, it stands in for the device.
    std::string target;
    std::string kernel;

    friend bool operator==(const Request&, const Request&) = default;
};

/// A Candidate of any operator.
struct Offer {
    std::string name;
    std::string refusal;
    bool second_choice = false;
    double seconds = 0;
    std::function<std::shared_ptr<const Kernel>()> make;
    /// Describes the problem as the back end was given it.
    std::function<std::string()> problem_line;
};

/// Why a kernel was preferred to those that the cost model ranks above it.
enum class Preference : std::uint8_t { requested, tuned, packed };

struct Choice {
    Request request;
    std::string name;
    /// What the winning offer made, unless the call is empty.
    std::shared_ptr<const Kernel> kernel;
    /// The kernel's, and what the call adds to them.
    std::vector<std::string> notes;
    Preference preference = Preference::requested;
    /// The `planning_epoch` when it was begun.
    std::uint64_t epoch = 0;
};

class Call {
public:
    virtual ~Call() = default;

    /// The operator's name, with which every refusal starts.
    [[nodiscard]] virtual std::string_view operation() const = 0;
    /// Where the tensors are.
    [[nodiscard]] virtual Device memory() const = 0;
    /// The output has no elements, so no kernel is chosen.
    [[nodiscard]] virtual bool is_empty() const = 0;
    /// Shapes, strides, types, alignments and options: all that a kernel is made for.
    [[nodiscard]] virtual std::vector<std::int64_t> form() const = 0;
    /// Sizes and types, for the log.
    [[nodiscard]] virtual std::string summary() const = 0;
    [[nodiscard]] virtual std::vector<std::string> notes() const { return {}; }
    /// Whether any of its tensors lies there.
    [[nodiscard]] virtual bool touches(const Footprint& footprint) const = 0;

    [[nodiscard]] virtual std::vector<Offer> offers(const Request& request) const = 0;
    virtual void prepare(const Choice& choice) const { choice.kernel->prepare(); }
    /// `workspace` is as for a kernel. Empty calls come here too.
    virtual void run(const Choice& choice, Stream stream, void* workspace) const = 0;
};

/// What the request's device or target has for a problem in that device's memory.
std::vector<GemmCandidate> candidates_for(const Request& request, const GemmProblem& problem);
std::vector<DistanceCandidate> candidates_for(const Request& request, const DistanceProblem& problem);
std::vector<ConvCandidate> candidates_for(const Request& request, const ConvProblem& problem);
std::vector<RowCandidate> candidates_for(const Request& request, const RowProblem& problem);
std::vector<AttentionCandidate> candidates_for(const Request& request, const AttentionProblem& problem);

/// The problem as recordings and tuning files describe it.
template <class Problem>
std::string line_of(const Problem& problem);

/// The candidates that `list` gives for the problem, which the offers keep alive.
template <class Problem, class List>
std::vector<Offer> offers_for(Problem problem, const List& list) {
    const auto kept = std::make_shared<const Problem>(std::move(problem));
    std::vector<Offer> offers;
    for (Candidate<Problem>& candidate : list(*kept)) {
        offers.push_back({std::move(candidate.name), std::move(candidate.refusal), candidate.second_choice,
                          candidate.seconds, [kept, make = std::move(candidate.make)] { return make(); },
                          [kept] { return line_of(*kept); }});
    }
    return offers;
}

/// Joins numbers below 512 in one word of a form, because every call hashes and compares that.
template <class... Small>
std::int64_t joined(Small... numbers) {
    constexpr int bits = 9;
    static_assert(sizeof...(numbers) * bits < 64);
    std::int64_t word = 0;
    ((word = word << bits | static_cast<std::int64_t>(numbers)), ...);
    return word;
}

/// No kernel needs a stricter alignment than this.
inline constexpr std::int64_t alignment_that_counts = 16;

/// Adds the matrix's type, alignment and strides.
inline void add_to_form(std::vector<std::int64_t>& form, const Matrix& matrix) {
    form.insert(form.end(),
                {joined(matrix.dtype, reinterpret_cast<std::uintptr_t>(matrix.data) % alignment_that_counts),
                 matrix.row_stride, matrix.column_stride, matrix.batch_stride});
}

/// For a problem whose tensors are grids.
template <class Problem>
bool any_tensor_touches(const Problem& problem, const Footprint& footprint) {
    bool found = false;
    for_each_tensor(problem, [&](const auto& grid, bool /*is_output*/) {
        found = found || Footprint(as_tensor(grid)).overlaps(footprint);
    });
    return found;
}

/// Whether a GPU is to work on tensors in host memory.
inline bool is_staged(const Request& request, Device memory) {
    return request.target.empty() && uses_host_memory(memory) && !uses_host_memory(request.device);
}

} // namespace tilework::detail
