// Checks a call for softmax or a norm, and reduces it to grids with as few axes as their strides allow.
#include "ops/rows/call.hpp"

#include <algorithm>
#include <cmath>

#include "backend/staging.hpp"
#include "core/text.hpp"
#include "ops/gemm/types.hpp"
#include "ops/tensor_checks.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

static_assert(Grid::rank == kernel::most_row_axes + 1);

bool is_same_view(const Tensor& one, const Tensor& other) {
    bool is_same = one.data() == other.data() && one.dtype() == other.dtype();
    for (int axis = 0; axis < one.rank(); ++axis) {
        is_same = is_same && (one.shape()[axis] == 1 || one.strides()[axis] == other.strides()[axis]);
    }
    return is_same;
}

class RowChecks {
public:
    RowChecks(std::string_view operation, const Tensor& x, const RowOptions& options)
        : operation_(operation), x_(x), options_(options) {}

    void check(RowFunction function, const Tensor& y) const {
        if (x_.rank() == 0) {
            refuse("x is a scalar; it needs an axis to run along");
        }
        check_real(x_, "x");
        const bool has_norms_option = options_.weight || options_.bias || options_.residual || options_.sum;
        if (function == RowFunction::softmax && has_norms_option) {
            refuse("a weight, a bias, a residual and a sum are only for the norms");
        }
        check_shape(y, "the output", x_.shape());
        if (x_.dtype() == DType::f64 ? size_in_bits(y.dtype()) < 32 || !is_real(y.dtype())
                                     : !is_real(y.dtype()) && !is_fp8(y.dtype())) {
            refuse("the output is ", name(y.dtype()), "; for an x of ", name(x_.dtype()), " it must be ",
                   x_.dtype() == DType::f64 ? "f64 or f32" : "f64, f32, f16, bf16 or FP8");
        }
        check_operands();
        check_numbers();
        check_places(y, "the output", nullptr);
        if (options_.sum) {
            check_places(*options_.sum, "sum", &y);
        }
    }

private:
    template <class... Parts>
    [[noreturn]] void refuse(const Parts&... parts) const {
        throw InvalidArgument(text(operation_, ": ", parts...));
    }

    void check_real(const Tensor& tensor, const char* label) const {
        if (!is_real(tensor.dtype())) {
            refuse(label, " is ", name(tensor.dtype()), "; it must be f16, bf16, f32 or f64");
        }
    }

    void check_shape(const Tensor& tensor, const char* label, const Dimensions& shape) const {
        if (tensor.shape() != shape) {
            refuse(label, " is ", shape_text(tensor), " and x is ", shape_text(x_), "; it must be ",
                   shape.size() == 1 ? "a vector of " : "", to_string(shape));
        }
    }

    void check_operands() const {
        for (const auto& [vector, label] :
             {std::pair(&options_.weight, "weight"), std::pair(&options_.bias, "bias")}) {
            if (*vector) {
                check_shape(**vector, label, {x_.shape()[x_.rank() - 1]});
                check_real(**vector, label);
            }
        }
        for (const auto& [matrix, label] :
             {std::pair(&options_.residual, "residual"), std::pair(&options_.sum, "sum")}) {
            if (*matrix) {
                check_shape(**matrix, label, x_.shape());
                if ((*matrix)->dtype() != x_.dtype()) {
                    refuse(label, " is ", name((*matrix)->dtype()), " and x is ", name(x_.dtype()),
                           "; they must have one type");
                }
            }
        }
        if (options_.sum && !options_.residual) {
            refuse("sum gets x plus the residual, but there is no residual");
        }
    }

    void check_numbers() const {
        if (std::isnan(options_.eps) || options_.eps < 0) {
            refuse("eps is ", options_.eps, "; it must be 0 or more");
        }
        const Scale& scale = options_.scale_d;
        if (scale.tensor &&
            (scale.tensor->elements() != 1 || scale.tensor->dtype() != DType::f32 || scale.number != 1)) {
            refuse("scale_d is ", shape_text(*scale.tensor), " of ", name(scale.tensor->dtype()),
                   "; it must be either one f32 or a number");
        }
    }

    void check_places(const Tensor& output, const char* label, const Tensor* other_output) const {
        TensorChecks checks(operation_, x_, "x", options_.target.empty());
        checks.output(output, label);
        checks.operand(x_, "x", is_same_view(x_, output));
        if (options_.residual) {
            checks.operand(*options_.residual, "residual", is_same_view(*options_.residual, output));
        }
        for (const auto& [input, name] :
             {std::pair(&options_.weight, "weight"), std::pair(&options_.bias, "bias"),
              std::pair(&options_.scale_d.tensor, "scale_d")}) {
            if (*input) {
                checks.input(**input, name);
            }
        }
        if (other_output != nullptr) {
            checks.input(*other_output, "the output");
        }
    }

    std::string_view operation_;
    const Tensor& x_;
    const RowOptions& options_;
};

/// The axes that count the rows. Neighbours become one where every tensor has one stride for both.
class RowAxes {
public:
    RowAxes(std::string_view operation, const Dimensions& shape, std::span<const Tensor* const> tensors) {
        extents_.fill(1);
        sources_.fill(-1);
        extents_.back() = shape[shape.size() - 1];
        std::size_t place = Grid::rank - 1;
        for (int axis = shape.size() - 2; axis >= 0; --axis) {
            const auto continues = [&](const Tensor* tensor) {
                return tensor == nullptr || tensor->elements() == 0 ||
                       tensor->strides()[axis] == tensor->strides()[sources_[place]] * extents_[place];
            };
            if (shape[axis] == 1 || (sources_[place] >= 0 && std::ranges::all_of(tensors, continues))) {
                extents_[place] *= shape[axis];
            } else if (place > 0) {
                sources_[--place] = axis;
                extents_[place] = shape[axis];
            } else {
                throw Unsupported(text(operation,
                                       ": more than 5 axes before the last have strides of their own; "
                                       "make the tensors contiguous"));
            }
        }
    }

    /// Of a tensor like x, of a vector, or of a scalar.
    [[nodiscard]] Grid grid(const Tensor& tensor) const {
        Grid grid{tensor.data(), tensor.dtype(), extents_};
        for (std::size_t axis = 0; axis < Grid::rank && tensor.elements() > 1; ++axis) {
            const int source = axis + 1 == Grid::rank ? tensor.rank() - 1
                               : tensor.rank() > 1    ? sources_[axis]
                                                      : -1;
            grid.strides[axis] = source >= 0 && extents_[axis] > 1 ? tensor.strides()[source] : 0;
        }
        return grid;
    }

    [[nodiscard]] std::optional<Grid> grid(const std::optional<Tensor>& tensor) const {
        return tensor ? std::optional(grid(*tensor)) : std::nullopt;
    }

private:
    std::array<std::int64_t, Grid::rank> extents_{};
    /// The tensors' axis that has each one's stride, or -1.
    std::array<int, Grid::rank> sources_{};
};

} // namespace

RowCall::RowCall(RowFunction function, const Tensor& x, const Tensor& y, const RowOptions& options)
    : problem_{function, {}, {}} {
    RowChecks(operation(), x, options).check(function, y);
    const std::array tensors = {&x, &y, options.residual ? &*options.residual : nullptr,
                                options.sum ? &*options.sum : nullptr};
    const RowAxes axes(operation(), x.shape(), tensors);
    problem_ = {.function = function,
                .x = axes.grid(x),
                .y = axes.grid(y),
                .residual = axes.grid(options.residual),
                .sum = axes.grid(options.sum),
                .weight = axes.grid(options.weight),
                .bias = axes.grid(options.bias),
                .scale_tensor = axes.grid(options.scale_d.tensor),
                .scale = options.scale_d.number,
                .eps = options.eps,
                .memory = x.device()};
}

std::vector<std::int64_t> RowCall::form() const {
    std::vector<std::int64_t> form(problem_.x.extents.begin(), problem_.x.extents.end());
    form.push_back(joined(problem_.memory.kind, problem_.residual.has_value(), problem_.sum.has_value(),
                          problem_.weight.has_value(), problem_.bias.has_value()));
    for_each_tensor(problem_, [&](const Grid& grid, bool /*is_output*/) {
        form.push_back(
            joined(grid.dtype, reinterpret_cast<std::uintptr_t>(grid.data) % alignment_that_counts));
        form.insert(form.end(), grid.strides.begin(), grid.strides.end());
    });
    return form;
}

std::string RowCall::summary() const {
    return text(is_empty() ? 0 : problem_.rows(), " rows of ", problem_.columns(), " ",
                name(problem_.x.dtype));
}

bool RowCall::touches(const Footprint& footprint) const {
    return any_tensor_touches(problem_, footprint);
}

std::vector<RowCandidate> candidates_for(const Request& request, const RowProblem& problem) {
    return request.target.empty() ? backend(request.device).row_candidates(request.device.index, problem)
                                  : row_candidates_for_target(request.target, problem);
}

std::vector<Offer> RowCall::offers(const Request& request) const {
    const bool staged = is_staged(request, problem_.memory);
    return offers_for(staged ? as_staged(problem_) : problem_, [&](const RowProblem& as_run) {
        return staged_if(staged, request.device, candidates_for(request, as_run));
    });
}

void RowCall::run(const Choice& choice, Stream stream, void* workspace) const {
    if (!is_empty()) {
        static_cast<const RowKernel&>(*choice.kernel).run(problem_, stream, workspace);
    }
}

} // namespace tilework::detail
