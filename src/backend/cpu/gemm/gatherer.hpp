// Packs factors whose elements lie nowhere as a matrix, such as the windows of a convolution.
#pragma once

#include "backend/cpu/gemm/tiling.hpp"
#include "backend/cpu/routines.hpp"

namespace tilework::detail::cpu {

/// Collects parts of a batch of matrices, whose rows it calls lines. It serves all threads at once.
class Gatherer {
public:
    virtual ~Gatherer() = default;

    /// Fills `to`, which has contiguous rows and the factor's type, with the part at `start`.
    virtual void gather(Position start, const Matrix& to) const = 0;

    /// For the cost model.
    [[nodiscard]] virtual double cycles_per_element() const = 0;
};

/// Whether the gatherer can write the words of A, or of B transposed, itself.
bool gathers_words(const Multiplier& multiplier, const Factor& factor);

/// Each does what the multiplier's routine does, for a gathered factor too. That passes through the
/// first-level cache a piece at a time, unless it is gathered straight into its place.
void pack_a(const Multiplier& multiplier, const Factor& a, Rows to);
void pack_columns(const Multiplier& multiplier, const Factor& b_transposed, Rows to);
void pack_panels(const Multiplier& multiplier, const Factor& b, void* to, std::int64_t panel_stride);

} // namespace tilework::detail::cpu
