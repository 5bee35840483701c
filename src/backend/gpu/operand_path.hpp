// How a matrix in memory reaches a mainloop.
#pragma once

#include <cstdint>

#include "core/matrix.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::detail::gpu {

/// Whether so many elements are a multiple of 16 bytes.
bool fills_vectors(DType dtype, std::int64_t elements);

/// Whether the rows are contiguous and each starts on a multiple of 16 bytes.
bool has_aligned_rows(const Matrix& matrix);

/// Whether each also ends on one.
bool has_whole_vectors(const Matrix& matrix);

/// A dense batch at `data` whose rows every mainloop can load.
Matrix padded_matrix(void* data, DType dtype, std::int64_t rows, std::int64_t columns,
                     std::int64_t batches = 1);

/// With the last row's padding.
std::int64_t padded_bytes(const Matrix& padded);

/// What a mainloop asks of an operand.
struct OperandNeeds {
    /// Judges a matrix whose rows should be contiguous.
    bool (*can_load)(const Matrix&);
    bool allows_k_major = true;
    bool allows_mn_major = true;
    /// Its elements must be converted.
    bool converted = false;
};

/// Of A, or of B transposed.
struct OperandPath {
    kernel::Major major = kernel::Major::k;
    /// The mainloop cannot load it, so it is first copied to the workspace.
    bool repacked = false;

    /// `operand` has K along its rows.
    OperandPath(const Matrix& operand, const OperandNeeds& needs);

    /// With the contiguous axis along its rows.
    [[nodiscard]] Matrix as_stored(const Matrix& operand) const;
};

/// Whether neighbours in a column are closer than neighbours in a row.
bool is_column_major(const Matrix& matrix);

} // namespace tilework::detail::gpu
