// Encodes tensor maps.
#include "backend/gpu/tensor_map.hpp"

#include <algorithm>

#include "backend/gpu/operand_path.hpp"

namespace tilework::detail::gpu {
namespace {

/// The third axis is the batch. 4-bit numbers are described as the bytes that hold them.
TensorDescription describe(const Matrix& matrix, kernel::Coordinate box) {
    const int element = std::max(size_in_bits(matrix.dtype) / 8, 1);
    const auto bytes = [&](std::int64_t elements) {
        return static_cast<std::uint64_t>(bytes_of(matrix.dtype, elements));
    };
    // A single row or matrix has no stride, but the driver checks one.
    const std::uint64_t pitch =
        matrix.row_stride != 0
            ? bytes(matrix.row_stride)
            : kernel::round_up<std::uint64_t>(bytes(matrix.columns), kernel::tma_alignment);
    const bool layered = matrix.batch_stride != 0 && matrix.batches > 1;
    return {.data = matrix.data,
            .element_bytes = element,
            .rank = 3,
            .extents = {bytes(matrix.columns) / element, static_cast<std::uint64_t>(matrix.rows),
                        static_cast<std::uint64_t>(layered ? matrix.batches : 1)},
            .strides = {pitch, layered ? bytes(matrix.batch_stride) : pitch},
            .box = {static_cast<std::uint32_t>(bytes(box.column) / element),
                    static_cast<std::uint32_t>(box.row), 1}};
}

} // namespace

bool is_addressable(const Matrix& matrix) {
    const auto in_range = [&](std::int64_t stride) {
        return stride >= 0 && bytes_of(matrix.dtype, stride) < tma_stride_limit_bytes;
    };
    return has_aligned_rows(matrix) && in_range(matrix.batch_stride) &&
           (matrix.rows == 1 || (matrix.row_stride >= matrix.columns && in_range(matrix.row_stride)));
}

bool is_storable(const Matrix& matrix) {
    return is_addressable(matrix) && has_whole_vectors(matrix) && matrix.dtype != DType::f64;
}

kernel::TmaOperand tma_operand(const Runtime& runtime, const Matrix& stored, const TmaLoading& loading) {
    const bool along_k = loading.major == kernel::Major::k;
    const int box_rows = (along_k ? loading.tile_extent : loading.depth) / loading.sharers;
    const int box_columns = std::min(loading.depth, kernel::swizzle_bytes * 8 / size_in_bits(stored.dtype));
    const auto extent = static_cast<int>(along_k ? stored.rows : stored.columns);
    const int edge_rows = along_k ? extent % box_rows : 0;
    const auto map_with = [&](int rows) {
        TensorDescription tensor = describe(stored, {rows, box_columns});
        tensor.rounds_to_tf32 = loading.rounds_to_tf32;
        // A line that leaves first might be gone before its turn.
        tensor.reads_ahead = !loading.is_read_once;
        tensor.extents[2] = loading.cuts_k ? tensor.extents[1] + 1 : tensor.extents[2];
        return runtime.tensor_map(tensor);
    };
    const kernel::TensorMap map = map_with(box_rows);
    return {.map = map,
            .edge_map = edge_rows == 0 ? map : map_with(edge_rows),
            .box_rows = box_rows,
            .edge_rows = edge_rows,
            .extent = extent,
            .batch_mask = stored.batch_stride == 0 ? 0 : -1,
            .is_read_once = loading.is_read_once};
}

kernel::TensorMap store_map(const Runtime& runtime, const Matrix& matrix, kernel::Coordinate box) {
    return runtime.tensor_map(describe(matrix, box));
}

} // namespace tilework::detail::gpu
