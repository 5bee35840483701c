// NumPy's rules for the shapes of a matrix product and for broadcasting.
#include "ops/gemm/shapes.hpp"

#include <algorithm>
#include <optional>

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

Dimensions followed_by(Dimensions batch, std::optional<std::int64_t> rows,
                       std::optional<std::int64_t> columns) {
    if (rows) {
        batch.push_back(*rows);
    }
    if (columns) {
        batch.push_back(*columns);
    }
    return batch;
}

/// Broadcasts the tensor to `batch` followed by a matrix's axes, of which a vector's product lacks one or
/// both. `owner` introduces that shape in a refusal.
MatrixStack broadcast(const Tensor& tensor, std::string_view label, const Dimensions& batch,
                      std::optional<std::int64_t> rows, std::optional<std::int64_t> columns,
                      std::string_view owner) {
    int axis = tensor.rank();
    bool fits = true;
    const auto next_stride = [&](std::int64_t extent) -> std::int64_t {
        --axis;
        if (axis < 0 || tensor.shape()[axis] == 1) {
            return 0;
        }
        fits = fits && tensor.shape()[axis] == extent;
        return tensor.strides()[axis];
    };
    MatrixStack stack{{tensor.data(), tensor.dtype(), rows.value_or(1), columns.value_or(1)}, batch};
    stack.matrix.column_stride = columns ? next_stride(*columns) : 0;
    stack.matrix.row_stride = rows ? next_stride(*rows) : 0;
    for (int place = batch.size() - 1; place >= 0; --place) {
        stack.batch_strides[place] = next_stride(batch[place]);
    }
    while (axis > 0) {
        next_stride(1);
    }
    if (!fits) {
        throw InvalidArgument(text("gemm: ", label, " is ", shape_text(tensor),
                                   ", which does not broadcast to ", owner,
                                   to_string(followed_by(batch, rows, columns))));
    }
    return stack;
}

/// The extent of D's axis, which it lacks if the factor is a vector.
std::optional<std::int64_t> unless(bool is_vector, std::int64_t extent) {
    return is_vector ? std::nullopt : std::optional(extent);
}

} // namespace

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
    return followed_by(groups_share_output() ? Dimensions{} : batch, unless(a_is_vector, m),
                       unless(b_is_vector, columns));
}

MatrixStack GemmShape::like_output(const Tensor& tensor, std::string_view label, std::int64_t columns) const {
    const std::string_view owner = columns != output_columns() ? "the product's "
                                   : groups_share_output()     ? "the groups' "
                                                               : "the output's ";
    return broadcast(tensor, label, batch, unless(a_is_vector, m), unless(b_is_vector, columns), owner);
}

MatrixStack GemmShape::stack(const Tensor& tensor, std::string_view label, std::int64_t rows,
                             std::int64_t columns) const {
    return broadcast(tensor, label, batch, rows, columns, "");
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
