// Decides whether an operand is loaded in place, and in which order.
#include "backend/gpu/operand_path.hpp"

#include <cstdlib>

#include "tilework/kernel/isa/tensor_map.hpp"

namespace tilework::detail::gpu {
bool fills_vectors(DType dtype, std::int64_t elements) {
    return elements % (kernel::vector_bytes * 8 / size_in_bits(dtype)) == 0;
}

bool has_aligned_rows(const Matrix& matrix) {
    return (matrix.column_stride == 1 || matrix.columns == 1) &&
           reinterpret_cast<std::intptr_t>(matrix.data) % kernel::vector_bytes == 0 &&
           fills_vectors(matrix.dtype, matrix.row_stride) && fills_vectors(matrix.dtype, matrix.batch_stride);
}

bool has_whole_vectors(const Matrix& matrix) {
    return has_aligned_rows(matrix) && fills_vectors(matrix.dtype, matrix.columns);
}

Matrix padded_matrix(void* data, DType dtype, std::int64_t rows, std::int64_t columns, std::int64_t batches) {
    // TMA is fastest on rows that start on a cache line, but short rows would be mostly padding.
    const int multiple =
        bytes_of(dtype, columns) >= kernel::swizzle_bytes ? kernel::swizzle_bytes : kernel::vector_bytes;
    const auto pitch = kernel::round_up<std::int64_t>(columns, multiple * 8 / size_in_bits(dtype));
    return {data, dtype, rows, columns, pitch, 1, batches, rows * pitch};
}

std::int64_t padded_bytes(const Matrix& padded) {
    return bytes_of(padded.dtype, padded.batches * padded.rows * padded.row_stride);
}

bool is_column_major(const Matrix& matrix) {
    return matrix.columns == 1 ||
           (matrix.row_stride != 0 && std::abs(matrix.row_stride) < std::abs(matrix.column_stride));
}

OperandPath::OperandPath(const Matrix& operand, const OperandNeeds& needs) {
    if (!needs.converted && needs.allows_k_major && needs.can_load(operand)) {
        return;
    }
    repacked = needs.converted || !needs.allows_mn_major || !needs.can_load(transposed(operand));
    // Where it may, a copy keeps the order of the axes, so that it reads as well as writes neighbours.
    const bool along_mn =
        !repacked || !needs.allows_k_major || (needs.allows_mn_major && is_column_major(operand));
    major = along_mn ? kernel::Major::mn : kernel::Major::k;
}

Matrix OperandPath::as_stored(const Matrix& operand) const {
    return major == kernel::Major::k ? operand : transposed(operand);
}

} // namespace tilework::detail::gpu
