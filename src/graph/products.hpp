// A dot or a convolution in the library's terms, with the views and the dequantisation before it absorbed.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "graph/flow.hpp"

namespace tilework::graph::detail {

struct Factor {
    Placed values;
    /// One of these two may scale it.
    std::optional<Placed> scale = std::nullopt;
    double number = 1;
    /// The nodes between them and the product.
    std::vector<int> absorbed = {};
};

/// A slice that is all that is read of a product. The call takes it of a factor instead.
struct Cut {
    int node;
    std::int64_t start;
    /// The factor's extent. The product's is the slice's.
    Extent uncut;
};

/// A dot's axes are those of its batch, then rows, columns and depth. Those of a convolution are its
/// result's, then x's and then w's.
struct Product {
    int node = 0;
    bool is_conv = false;
    Shape extents = {};
    /// Of the result.
    int rank = 0;
    Frame frame = {};
    std::array<Factor, 2> factors = {};
    /// Along the rows and along the columns.
    std::array<std::optional<Cut>, 2> cuts = {};
    /// If not empty, why the product is left alone.
    std::string refusal = {};
    std::vector<Remark> remarks = {};

    [[nodiscard]] int rows() const { return rank - 2; }
    [[nodiscard]] int columns() const { return rank - 1; }
    [[nodiscard]] int depth() const { return rank; }
    [[nodiscard]] Digit whole(int axis) const { return {axis, 1, extents[axis]}; }

    /// The axes of the call's output. With `inner_rows` above 1, the rows are a batch of so many each.
    [[nodiscard]] Digits output_axes(const Extent& inner_rows) const;
    [[nodiscard]] Digits factor_axes(int factor, const Extent& inner_rows) const;
    /// Nothing if the library has no such scale.
    [[nodiscard]] std::optional<View> scale_view(const Flow& flow, int factor,
                                                 const Extent& inner_rows) const;

    /// What the call reads in place of the node's inputs.
    [[nodiscard]] std::vector<int> reads() const;
};

Product normalise(const Flow& flow, int node);

/// Moves the slices that follow the product to its factors. In the flow, they then only pass its values on.
void absorb_slices(Flow& flow, Product& product);

} // namespace tilework::graph::detail
