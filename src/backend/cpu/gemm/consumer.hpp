// The two places where an operator joins the loops of a tile: after packing, and after the last block of K.
#pragma once

#include <array>

#include "backend/cpu/gemm/tiling.hpp"
#include "backend/cpu/routines.hpp"

namespace tilework::detail::cpu {

/// The sums for a part of D. Only a gated product has the second.
using Accumulators = std::array<Matrix, 2>;

/// Takes finished sums while they are in cache. It serves one thread, and gets the parts of a row in order.
class Consumer {
public:
    virtual ~Consumer() = default;

    /// The rows of D from `start` on, if sums of this type may be written there as they are; else null.
    [[nodiscard]] virtual Rows direct_output(DType /*accumulator*/, Position /*start*/) const { return {}; }

    /// Is told of sums that went to `direct_output`.
    virtual void finish_in_place(const Matrix& /*sums*/, Position /*start*/) {}

    /// Finishes the part of D at `start` that has the shape of the sums, which it may overwrite.
    virtual void finish(const Accumulators& sums, Position start) = 0;
};

/// Changes the elements of both factors once they are packed, for a product that is not transposed.
class FactorMap {
public:
    enum class Part : std::uint8_t { rows_of_a, columns_of_b, panel_of_b };

    virtual ~FactorMap() = default;

    /// `packed` has contiguous rows, which are columns of B for `columns_of_b`. Its first row of A, or column
    /// of B, is that of D's row or column `first`.
    virtual void apply(Part part, const Matrix& packed, std::int64_t first) const = 0;
};

} // namespace tilework::detail::cpu
