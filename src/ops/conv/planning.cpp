// What the planner asks of a convolution's call, and how that runs on the chosen kernel.
#include "backend/staging.hpp"
#include "core/text.hpp"
#include "ops/conv/call.hpp"

namespace tilework::detail {
namespace {

class Pointwise final : public WrappedKernel<ConvProblem, GemmProblem> {
public:
    explicit Pointwise(std::shared_ptr<const GemmKernel> product) : WrappedKernel(std::move(product)) {
        notes.emplace_back("the filter has one tap, so this is a plain GEMM");
    }

    void run(const ConvProblem& problem, Stream stream, void* workspace) const override {
        // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it depends on the problem's form alone.
        inner().run(*as_gemm(problem), stream, workspace);
    }
};

std::string spatial_text(const Grid& grid) {
    std::string list;
    for (std::size_t axis = Grid::depth; axis < Grid::rank; ++axis) {
        if (!list.empty() || grid.extents[axis] != 1 || axis == Grid::width) {
            list += text(list.empty() ? "" : "×", grid.extents[axis]);
        }
    }
    return list;
}

} // namespace

std::vector<ConvCandidate> candidates_for(const Request& request, const ConvProblem& problem) {
    const std::optional<GemmProblem> pointwise = as_gemm(problem);
    if (!pointwise) {
        return request.target.empty() ? backend(request.device).conv_candidates(request.device.index, problem)
                                      : conv_candidates_for_target(request.target, problem);
    }
    const auto product = std::make_shared<const GemmProblem>(*pointwise);
    return converted<ConvProblem>(candidates_for(request, *product),
                                  [product](std::shared_ptr<const GemmKernel> kernel) {
                                      return std::make_shared<Pointwise>(std::move(kernel));
                                  });
}

std::vector<std::int64_t> ConvCall::form() const {
    const Geometry& geometry = problem_.geometry;
    const Program& epilogue = problem_.epilogue;
    constexpr std::size_t room_for_plain_call = 64;
    std::vector<std::int64_t> form;
    form.reserve(room_for_plain_call + epilogue.steps.size() +
                 problem_.operands.size() * (2 * Grid::rank + 1));
    form.push_back(
        joined(problem_.memory.kind, problem_.direction, problem_.precision, epilogue.steps.size()));
    for (const Spatial& values : {geometry.stride, geometry.dilation, geometry.padding}) {
        form.insert(form.end(), values.begin(), values.end());
    }
    for (const Step& step : epilogue.steps) {
        form.push_back(joined(step.operation, step.inputs[0], step.inputs[1]));
    }
    for_each_grid(problem_, [&](const Grid& grid) {
        form.push_back(
            joined(grid.dtype, reinterpret_cast<std::uintptr_t>(grid.data) % alignment_that_counts));
        form.insert(form.end(), grid.extents.begin(), grid.extents.end());
        form.insert(form.end(), grid.strides.begin(), grid.strides.end());
    });
    return form;
}

std::string ConvCall::summary() const {
    const Grid& w = problem_.w;
    return text(problem_.x.items(), " of ", spatial_text(problem_.x), " to ", spatial_text(problem_.y), ", ",
                w.groups() > 1 ? text(w.groups(), " groups of ") : "", w.channels(), " to ", w.items(),
                " channels, ", spatial_text(w), " taps, ",
                name((problem_.direction == Direction::forward ? problem_.x : problem_.y).dtype));
}

bool ConvCall::touches(const Footprint& footprint) const {
    bool found = false;
    for_each_grid(problem_,
                  [&](const Grid& grid) { found = found || Footprint(as_tensor(grid)).overlaps(footprint); });
    return found;
}

std::vector<Offer> ConvCall::offers(const Request& request) const {
    const bool staged = is_staged(request, problem_.memory);
    return offers_for(staged ? as_staged(problem_) : problem_, [&](const ConvProblem& as_run) {
        return staged_if(staged, request.device, candidates_for(request, as_run));
    });
}

void ConvCall::run(const Choice& choice, Stream stream, void* workspace) const {
    if (!is_empty()) {
        static_cast<const ConvKernel&>(*choice.kernel).run(problem_, stream, workspace);
    }
}

} // namespace tilework::detail
