// Checks a GEMM call and reduces it to matrices.
#include "ops/gemm/call.hpp"

#include "core/text.hpp"
#include "ops/gemm/epilogue.hpp"
#include "ops/gemm/groups.hpp"
#include "ops/gemm/sinks.hpp"
#include "ops/gemm/types.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

void check_output_shape(const Tensor& d, const GemmShape& shape) {
    if (const Dimensions expected = shape.output(shape.output_columns()); d.shape() != expected) {
        throw InvalidArgument(text("gemm: the output is ", to_string(d.shape()), ", but a × b",
                                   shape.gated ? ", gated," : "", " is ", to_string(expected)));
    }
}

MatrixStack stack_of_b(const Tensor& b, const GemmShape& shape) {
    const MatrixStack stack =
        shape.stack(shape.b_is_vector ? with_unit_axis(b, 1) : b, "b", shape.k, shape.n);
    if (shape.gated && size_in_bits(b.dtype()) < 8 &&
        shape.output_columns() * stack.matrix.column_stride % 2 != 0) {
        throw Unsupported(
            text("gemm: b is ", shape_text(b), " of ", name(b.dtype()),
                 ", so the second half of its columns starts inside a byte; gated needs a multiple "
                 "of 4 columns, or b packed along K"));
    }
    return stack;
}

std::optional<BlockScales> place_blocks(RepeatedProblem& call, std::size_t slot, const FactorScale& scale) {
    if (!scale.blocks) {
        return std::nullopt;
    }
    return BlockScales{call.place(slot, scale.blocks->values), scale.blocks->extent, scale.blocks->depth};
}

/// Leaves one matrix whose product is 0, and none if the output is empty.
void drop_empty_batch(RepeatedProblem& call, const GemmShape& shape) {
    GemmProblem& problem = call.problem;
    problem.a.columns = 0;
    problem.b.rows = 0;
    problem.scale_a.reset();
    problem.scale_b.reset();
    call.axes.clear();
    if (!shape.groups_share_output()) {
        for_each_matrix(problem, [](Matrix& matrix, std::size_t) { matrix.rows = 0; });
    }
}

/// Brings the axes into the form that GemmProblem guarantees.
void arrange_axes(RepeatedProblem& call, const GemmShape& shape, const Tensor* offsets) {
    GemmProblem& problem = call.problem;
    if (call.repeats() == 0) {
        drop_empty_batch(call, shape);
    } else if (offsets != nullptr) {
        const std::int64_t groups = shape.batch[0];
        problem.groups =
            Groups{shape.cut == Cut::k ? Groups::Axis::k : Groups::Axis::m,
                   {offsets->data(), DType::i32, 1, groups, 0, groups == 1 ? 0 : offsets->strides()[0]}};
    } else {
        call.collapse();
    }
    call.batch_longest_axis();
    const bool cuts_output = problem.groups && shape.groups_share_output();
    if (cuts_output ? shape.cut == Cut::n : !shape.gated && is_better_transposed(problem.d)) {
        call.transpose();
    }
}

} // namespace

GemmCall check_call(const Tensor& a, const Tensor& b, const Tensor* offsets, const Tensor& d,
                    const GemmOptions& options, std::span<const Tap> taps) {
    const GemmShape shape =
        offsets == nullptr ? GemmShape(a, b, options.gated) : grouped_shape(a, b, *offsets, options.gated);
    check_factor_types(a.dtype(), b.dtype());
    check_output_shape(d, shape);
    check_output_types(a.dtype(), b.dtype(), d.dtype(), options, taps);

    TensorChecks checks("gemm", a, "a", options.target.empty());
    checks.output(d, "the output");
    check_sinks(options, taps, shape, checks);
    checks.input(a, "a");
    checks.input(b, "b");
    if (offsets != nullptr) {
        checks.input(*offsets, "offsets");
    }
    const FactorScale scale_a = read_scale(options.scale_a, Factor::a, a.dtype(), shape, checks);
    const FactorScale scale_b = read_scale(options.scale_b, Factor::b, b.dtype(), shape, checks);
    const MatrixStack output = shape.like_output(d, "the output", shape.output_columns());

    GemmCall call;
    call.axes.reserve(static_cast<std::size_t>(shape.batch.size()));
    for (const std::int64_t extent : shape.batch) {
        call.axes.push_back({.extent = extent});
    }
    GemmProblem& problem = call.problem;
    problem.a = call.place(slot::a, shape.stack(a, "a", shape.m, shape.k));
    problem.b = call.place(slot::b, stack_of_b(b, shape));
    problem.d = call.place(slot::d, output);
    problem.scale_a = place_blocks(call, slot::scale_a, scale_a);
    problem.scale_b = place_blocks(call, slot::scale_b, scale_b);
    problem.memory = a.device();
    problem.gated = shape.gated;
    add_epilogue(call, {options, shape, checks, output, scale_a, scale_b, taps});
    arrange_axes(call, shape, offsets);
    settle_types(problem, options);
    if (d.elements() == 0) {
        call.zeroed = reduction_tensors(options, taps);
    }
    return call;
}

} // namespace tilework::detail
