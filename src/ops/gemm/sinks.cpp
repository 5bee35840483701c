// Checks the further outputs, and views each reduction with stride 0 along what it reduces.
#include "ops/gemm/sinks.hpp"

#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

Dimensions without_axis(const Dimensions& shape, int dropped) {
    Dimensions rest;
    for (int axis = 0; axis < shape.size(); ++axis) {
        if (axis != dropped) {
            rest.push_back(shape[axis]);
        }
    }
    return rest;
}

Tensor as_scalar(const Tensor& tensor) {
    return {tensor.data(), tensor.dtype(), {}, tensor.device()};
}

void check_reduction(const Tensor& tensor, const char* label, TensorChecks& checks) {
    if (tensor.dtype() != DType::f32 && tensor.dtype() != DType::f64) {
        throw InvalidArgument(text("gemm: ", label, " is ", name(tensor.dtype()), "; it must be f32 or f64"));
    }
    checks.output(tensor, label);
}

void check_sums(const Tensor& sums, Sink::Kind kind, const GemmShape& shape, TensorChecks& checks) {
    const bool of_rows = kind == Sink::Kind::row_sums;
    const char* label = of_rows ? "row_sums" : "column_sums";
    if (shape.cut != Cut::none) {
        throw Unsupported(text("gemm: ", label, " is given with groups, whose only reduction is amax"));
    }
    const Dimensions output = shape.output(shape.output_columns());
    if (output.size() == 0) {
        throw InvalidArgument(
            text("gemm: ", label, " is given, but the output is a scalar, with no axis to sum"));
    }
    const Dimensions each = without_axis(output, output.size() - (of_rows ? 1 : 2));
    const Dimensions whole = of_rows ? each : Dimensions{output[output.size() - 1]};
    if (sums.shape() != each && sums.shape() != whole) {
        throw InvalidArgument(
            text("gemm: ", label, " is ", shape_text(sums), " for an output of ", to_string(output),
                 "; it must be ", to_string(each),
                 whole == each ? "" : text(", or ", whole[0], " to sum over the batch too")));
    }
    check_reduction(sums, label, checks);
}

} // namespace

void check_sinks(const GemmOptions& options, std::span<const Tap> taps, const GemmShape& shape,
                 TensorChecks& checks) {
    for (const Tap& tap : taps) {
        const Dimensions wanted = tap.kind == Sink::Kind::store  ? shape.output(shape.output_columns())
                                  : tap.kind == Sink::Kind::amax ? Dimensions{}
                                                                 : Dimensions{shape.output_columns()};
        if (tap.tensor.shape() != wanted) {
            throw InvalidArgument(text("gemm: a further output is ", shape_text(tap.tensor), "; it must be ",
                                       to_string(wanted)));
        }
        if (tap.kind == Sink::Kind::store) {
            checks.output(tap.tensor, "a further output");
        } else {
            check_reduction(tap.tensor, "a reduction", checks);
        }
    }
    if (const auto& tensor = options.preactivation) {
        if (const Dimensions product = shape.output(shape.n); tensor->shape() != product) {
            throw InvalidArgument(
                text("gemm: preactivation is ", shape_text(*tensor), ", but a × b is ", to_string(product)));
        }
        checks.output(*tensor, "preactivation");
    }
    if (const auto& tensor = options.amax) {
        if (tensor->elements() != 1) {
            throw InvalidArgument(text("gemm: amax is ", shape_text(*tensor), "; it must have one element"));
        }
        check_reduction(*tensor, "amax", checks);
    }
    if (options.row_sums) {
        check_sums(*options.row_sums, Sink::Kind::row_sums, shape, checks);
    }
    if (options.column_sums) {
        check_sums(*options.column_sums, Sink::Kind::column_sums, shape, checks);
    }
}

void add_sink(RepeatedProblem& call, Sink::Kind kind, int step, const MatrixStack& stack) {
    std::vector<Sink>& sinks = call.problem.epilogue.sinks;
    sinks.push_back({kind, step, call.place(slot::first_sink + sinks.size(), stack)});
}

void add_reductions(RepeatedProblem& call, int step, const GemmOptions& options, const GemmShape& shape) {
    using enum Sink::Kind;
    const auto add = [&](Sink::Kind kind, const Tensor& tensor, std::string_view label) {
        add_sink(call, kind, step, shape.like_output(tensor, label, shape.output_columns()));
    };
    if (options.amax) {
        add(amax, as_scalar(*options.amax), "amax");
    }
    // If b is a vector, D's last axis runs down the product's one column.
    if (const auto& sums = options.row_sums) {
        add(shape.b_is_vector ? column_sums : row_sums, with_unit_axis(*sums, sums->rank()), "row_sums");
    }
    if (const auto& sums = options.column_sums) {
        add(shape.b_is_vector ? row_sums : column_sums, with_unit_axis(*sums, sums->rank() - 1),
            "column_sums");
    }
}

std::vector<Tensor> reduction_tensors(const GemmOptions& options, std::span<const Tap> taps) {
    std::vector<Tensor> tensors;
    for (const Tap& tap : taps) {
        if (tap.tensor.elements() > 0) {
            tensors.push_back(tap.tensor);
        }
    }
    if (options.amax) {
        tensors.push_back(as_scalar(*options.amax));
    }
    for (const auto& sums : {options.row_sums, options.column_sums}) {
        if (sums && sums->elements() > 0) {
            tensors.push_back(*sums);
        }
    }
    return tensors;
}

} // namespace tilework::detail
