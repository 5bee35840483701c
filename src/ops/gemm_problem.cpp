// Checks a GEMM call and reduces it to matrices.
#include "ops/gemm_problem.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/activation.hpp"
#include "core/expression_node.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework {
namespace {

using detail::Matrix;
using detail::text;

std::string shape_text(const Tensor& tensor) {
    return tensor.rank() == 1 ? text("a vector of ", tensor.shape()[0]) : to_string(tensor.shape());
}

/// A shape whose first `row_axes` axes count a matrix's rows, and whose others count its columns.
struct Folding {
    Dimensions shape;
    int row_axes;

    /// The tensor's strides once it is broadcast to the shape.
    [[nodiscard]] Dimensions broadcast(const Tensor& tensor, std::string_view label) const {
        const int missing = shape.size() - tensor.rank();
        Dimensions strides = shape;
        for (int axis = std::min(missing, 0); axis < shape.size(); ++axis) {
            const std::int64_t extent = axis < missing ? 1 : tensor.shape()[axis - missing];
            if (extent != 1 && (axis < 0 || extent != shape[axis])) {
                throw InvalidArgument(text("gemm: ", label, " is ", shape_text(tensor),
                                           ", which does not broadcast to the output's ", to_string(shape)));
            }
            if (axis >= 0) {
                strides[axis] = extent == 1 ? 0 : tensor.strides()[axis - missing];
            }
        }
        return strides;
    }

    /// Broadcasts the tensor to the shape and views it as the matrix.
    [[nodiscard]] Matrix view(const Tensor& tensor, std::string_view label) const {
        const Dimensions strides = broadcast(tensor, label);
        const bool empty = std::ranges::find(shape, 0) != shape.end();
        const auto fold = [&](int begin, int end) {
            std::int64_t extent = 1;
            std::int64_t stride = 0;
            for (int axis = end - 1; axis >= begin; --axis) {
                if (extent == 1) {
                    stride = strides[axis];
                } else if (shape[axis] > 1 && strides[axis] != stride * extent && !empty) {
                    throw Unsupported(text("gemm: the leading axes of ", label, " (", shape_text(tensor),
                                           ") do not have one stride between rows, so the call is a batch of "
                                           "products. Copy it into a contiguous ",
                                           to_string(shape), " tensor, or call gemm for each matrix"));
                }
                extent *= shape[axis];
            }
            return std::pair(extent, stride);
        };
        const auto [rows, row_stride] = fold(0, row_axes);
        const auto [columns, column_stride] = fold(row_axes, shape.size());
        return {tensor.data(), tensor.dtype(), rows, columns, row_stride, column_stride};
    }
};

void check_tensor(const Tensor& tensor, std::string_view label, const Tensor& a, const GemmOptions& options) {
    const DType dtype = tensor.dtype();
    if (dtype != DType::f16 && dtype != DType::bf16 && dtype != DType::f32 && dtype != DType::f64) {
        throw Unsupported(text("gemm: ", label, " is ", name(dtype), "; gemm takes f16, bf16, f32 and f64"));
    }
    if (tensor.device() != a.device()) {
        throw InvalidArgument(text("gemm: a is on ", name(a.device()), " and ", label, " is on ",
                                   name(tensor.device()), "; all tensors must be on one device"));
    }
    if (tensor.elements() == 0) {
        return;
    }
    if (tensor.data() == nullptr && options.target.empty()) {
        throw InvalidArgument(
            text("gemm: ", label, " is ", shape_text(tensor), " but its data pointer is null"));
    }
    if (reinterpret_cast<std::intptr_t>(tensor.data()) % size_in_bytes(dtype) != 0) {
        throw InvalidArgument(text("gemm: ", label, " starts at ", tensor.data(), ", but ", name(dtype),
                                   " elements must be aligned to ", size_in_bytes(dtype), " bytes"));
    }
}

void check_product(const Tensor& a, const Tensor& b, const Tensor& d, const Dimensions& shape) {
    if (a.dtype() != b.dtype()) {
        throw InvalidArgument(
            text("gemm: a is ", name(a.dtype()), " and b is ", name(b.dtype()), "; they must have one type"));
    }
    if (d.dtype() != a.dtype() && d.dtype() != DType::f32) {
        throw InvalidArgument(text("gemm: the inputs are ", name(a.dtype()), " and the output is ",
                                   name(d.dtype()), "; the output must have the inputs' type or f32"));
    }
    if (d.shape() != shape) {
        throw InvalidArgument(
            text("gemm: the output is ", to_string(d.shape()), ", but a × b is ", to_string(shape)));
    }
}

Expression epilogue_of(const GemmOptions& options) {
    if (options.epilogue.node() != nullptr) {
        if (options.alpha != 1 || options.beta != 0 || options.c || options.bias ||
            options.activation != Activation::none) {
            throw InvalidArgument(
                "gemm: an epilogue is given together with alpha, beta, c, bias or activation; "
                "write them into the epilogue");
        }
        return options.epilogue;
    }
    Expression sum = options.alpha == 1 ? acc : acc * options.alpha;
    if (options.beta != 0) {
        if (!options.c) {
            throw InvalidArgument(text("gemm: beta is ", options.beta, " but there is no c"));
        }
        const Expression c(*options.c, "c");
        sum = sum + (options.beta == 1 ? c : c * options.beta);
    }
    if (options.bias) {
        sum = sum + Expression(*options.bias, "bias");
    }
    return detail::activate(options.activation, sum);
}

} // namespace

DType detail::GemmProblem::accumulator() const {
    if (is_integer(a.dtype) && is_integer(b.dtype) && !scale_a && !scale_b) {
        return DType::i32;
    }
    return a.dtype == DType::f64 ? DType::f64 : DType::f32;
}

detail::GemmProblem detail::transposed(GemmProblem problem) {
    problem.a = transposed(std::exchange(problem.b, transposed(problem.a)));
    problem.d = transposed(problem.d);
    std::swap(problem.scale_a, problem.scale_b);
    for (Matrix& operand : problem.epilogue.operands) {
        operand = transposed(operand);
    }
    for (Sink& sink : problem.epilogue.sinks) {
        using enum Sink::Kind;
        sink.matrix = transposed(sink.matrix);
        if (sink.kind == row_sums || sink.kind == column_sums) {
            sink.kind = sink.kind == row_sums ? column_sums : row_sums;
        }
    }
    return problem;
}

Dimensions gemm_shape(const Tensor& a, const Tensor& b, bool /*gated*/) {
    const auto both = [&] { return text("gemm: a is ", shape_text(a), " and b is ", shape_text(b), "; "); };
    if (a.rank() == 0 || b.rank() == 0) {
        throw InvalidArgument(both() + "each needs at least one axis");
    }
    const std::int64_t k = a.shape()[a.rank() - 1];
    if (k != b.shape()[std::max(b.rank() - 2, 0)]) {
        const bool b_fits = b.rank() > 1 && b.shape()[b.rank() - 1] == k;
        const bool a_fits = a.rank() > 1 && a.shape()[a.rank() - 2] == b.shape()[std::max(b.rank() - 2, 0)];
        throw InvalidArgument(text(both(), "a's columns must equal b's rows.",
                                   b_fits   ? " Is b transposed?"
                                   : a_fits ? " Is a transposed?"
                                            : ""));
    }
    if (b.rank() > 2) {
        throw Unsupported(both() + "b must be one matrix or vector. Call gemm for each matrix of a batch");
    }
    Dimensions shape(std::span(a.shape().begin(), a.shape().end() - 1));
    if (b.rank() == 2) {
        shape.push_back(b.shape()[1]);
    }
    return shape;
}

detail::GemmProblem detail::make_gemm_problem(const Tensor& a, const Tensor& b, const Tensor& d,
                                              const GemmOptions& options) {
    const Folding output{gemm_shape(a, b), a.rank() - 1};
    check_tensor(a, "a", a, options);
    check_tensor(b, "b", a, options);
    check_tensor(d, "the output", a, options);
    check_product(a, b, d, output.shape);
    if (options.c) {
        // Even with beta = 0, a c of the wrong shape is the caller's mistake.
        std::ignore = output.broadcast(*options.c, "c");
    }

    GemmProblem problem{.a = Folding{a.shape(), a.rank() - 1}.view(a, "a"),
                        .b = Folding{b.shape(), 1}.view(b, "b"),
                        .d = output.view(d, "the output"),
                        .epilogue = {},
                        .memory = a.device()};
    if (overlaps_itself(problem.d)) {
        throw InvalidArgument(text("gemm: the output overlaps itself: it is ", problem.m(), "×", problem.n(),
                                   " with strides ", problem.d.row_stride, " and ", problem.d.column_stride));
    }
    const auto keep_apart = [&](const Matrix& input, std::string_view label, std::string_view advice) {
        if (options.target.empty() && overlap(input, problem.d)) {
            throw InvalidArgument(text("gemm: the output overlaps ", label, "; ", advice));
        }
    };
    keep_apart(problem.a, "a", "it needs memory of its own");
    keep_apart(problem.b, "b", "it needs memory of its own");

    problem.epilogue = lower(epilogue_of(options), [&](const Tensor& tensor, const std::string& given) {
        const std::string_view label = given.empty() ? std::string_view("an operand") : given;
        check_tensor(tensor, label, a, options);
        const Matrix operand = output.view(tensor, label);
        if (operand != problem.d) {
            keep_apart(operand, label, "the two must be apart, or exactly the same view");
        }
        return operand;
    });

    problem.epilogue.real = problem.accumulator();

    if (problem.m() > 1 &&
        (problem.n() == 1 || std::abs(problem.d.row_stride) < std::abs(problem.d.column_stride))) {
        return transposed(std::move(problem));
    }
    return problem;
}

} // namespace tilework
