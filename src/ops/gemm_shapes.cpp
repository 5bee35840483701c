// NumPy's rules for the shapes of a matrix product and for broadcasting.
#include "ops/gemm_shapes.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "tilework/error.hpp"
#include "tilework/gemm.hpp"

namespace tilework::detail {
namespace {

[[noreturn]] void refuse_factors(const Tensor& a, const Tensor& b, std::string_view reason) {
    throw InvalidArgument(text("gemm: a is ", shape_text(a), " and b is ", shape_text(b), "; ", reason));
}

/// Counts from 1 for the last axis. Axes that the tensor lacks have one element.
std::int64_t extent_from_end(const Tensor& tensor, int place) {
    return place > tensor.rank() ? 1 : tensor.shape()[tensor.rank() - place];
}

Dimensions batch_shape(const Tensor& a, const Tensor& b) {
    Dimensions batch;
    for (int place = std::max(a.rank(), b.rank()); place > 2; --place) {
        const std::int64_t of_a = extent_from_end(a, place);
        const std::int64_t of_b = extent_from_end(b, place);
        if (of_a != of_b && of_a != 1 && of_b != 1) {
            refuse_factors(
                a, b, text("the batch extents ", of_a, " and ", of_b, " must be equal, or one of them 1"));
        }
        batch.push_back(of_a == 1 ? of_b : of_a);
    }
    return batch;
}

/// The tensor's strides once it is broadcast to the shape, which `owner` introduces in a refusal.
Dimensions broadcast(const Tensor& tensor, std::string_view label, const Dimensions& shape,
                     std::string_view owner) {
    const int missing = shape.size() - tensor.rank();
    Dimensions strides = shape;
    for (int axis = std::min(missing, 0); axis < shape.size(); ++axis) {
        const std::int64_t extent = axis < missing ? 1 : tensor.shape()[axis - missing];
        if (extent != 1 && (axis < 0 || extent != shape[axis])) {
            throw InvalidArgument(text("gemm: ", label, " is ", shape_text(tensor),
                                       ", which does not broadcast to ", owner, to_string(shape)));
        }
        if (axis >= 0) {
            strides[axis] = extent == 1 ? 0 : tensor.strides()[axis - missing];
        }
    }
    return strides;
}

Dimensions with_matrix_axes(Dimensions leading, const GemmShape& shape, std::int64_t columns) {
    if (!shape.a_is_vector) {
        leading.push_back(shape.m);
    }
    if (!shape.b_is_vector) {
        leading.push_back(columns);
    }
    return leading;
}

Dimensions first_axes(const Dimensions& all, int count) {
    return Dimensions(std::span(all.begin(), all.begin() + count));
}

} // namespace

std::string shape_text(const Tensor& tensor) {
    return tensor.rank() == 1 ? text("a vector of ", tensor.shape()[0]) : to_string(tensor.shape());
}

GemmShape::GemmShape(const Tensor& a, const Tensor& b, bool is_gated)
    : m(extent_from_end(a, 2)), n(b.rank() == 1 ? 1 : extent_from_end(b, 1)), k(extent_from_end(a, 1)),
      a_is_vector(a.rank() == 1), b_is_vector(b.rank() == 1), gated(is_gated) {
    if (a.rank() == 0 || b.rank() == 0) {
        refuse_factors(a, b, "each needs at least one axis");
    }
    if (const std::int64_t rows_of_b = extent_from_end(b, b_is_vector ? 1 : 2); rows_of_b != k) {
        refuse_factors(a, b,
                       text("a's columns must equal b's rows.", !b_is_vector && n == k ? " Is b transposed?"
                                                                : !a_is_vector && m == rows_of_b
                                                                    ? " Is a transposed?"
                                                                    : ""));
    }
    if (gated && n % 2 != 0) {
        refuse_factors(a, b, "a gated product needs an even number of columns in b");
    }
    batch = batch_shape(a, b);
}

Dimensions GemmShape::output(std::int64_t columns) const {
    return with_matrix_axes(groups_share_output() ? Dimensions{} : batch, *this, columns);
}

MatrixStack GemmShape::like_output(const Tensor& tensor, std::string_view label, std::int64_t columns) const {
    const std::string_view owner = columns != output_columns() ? "the product's "
                                   : groups_share_output()     ? "the groups' "
                                                               : "the output's ";
    const Dimensions strides = broadcast(tensor, label, with_matrix_axes(batch, *this, columns), owner);
    return {{tensor.data(), tensor.dtype(), m, columns, a_is_vector ? 0 : strides[batch.size()],
             b_is_vector ? 0 : strides[strides.size() - 1]},
            first_axes(strides, batch.size())};
}

MatrixStack GemmShape::stack(const Tensor& tensor, std::string_view label, std::int64_t rows,
                             std::int64_t columns) const {
    Dimensions whole = batch;
    whole.push_back(rows);
    whole.push_back(columns);
    const Dimensions strides = broadcast(tensor, label, whole, "");
    return {{tensor.data(), tensor.dtype(), rows, columns, strides[batch.size()], strides[batch.size() + 1]},
            first_axes(strides, batch.size())};
}

Tensor with_unit_axis(const Tensor& tensor, int axis) {
    Dimensions shape;
    Dimensions strides;
    for (int place = 0; place <= tensor.rank(); ++place) {
        const int old = place < axis ? place : place - 1;
        shape.push_back(place == axis ? 1 : tensor.shape()[old]);
        strides.push_back(place == axis ? 0 : tensor.strides()[old]);
    }
    return {tensor.data(), tensor.dtype(), shape, strides, tensor.device()};
}

} // namespace tilework::detail

tilework::Dimensions tilework::gemm_shape(const Tensor& a, const Tensor& b, bool gated) {
    const detail::GemmShape shape(a, b, gated);
    return shape.output(shape.output_columns());
}
