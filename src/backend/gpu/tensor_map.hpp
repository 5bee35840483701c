// Describes matrices to TMA.
#pragma once

#include <cstdint>

#include "backend/gpu/runtime.hpp"
#include "core/matrix.hpp"
#include "tilework/kernel/loop/hopper_shape.hpp"

namespace tilework::detail::gpu {

inline constexpr std::int64_t tma_stride_limit_bytes = std::int64_t{1} << 40;

/// TMA needs aligned rows that ascend without overlap.
bool is_addressable(const Matrix& matrix);

/// TMA clips a store to whole 16-byte chunks only, and would write past the end of a row that ends within
/// one.
bool is_storable(const Matrix& matrix);

/// How the Hopper mainloop loads an operand.
struct TmaLoading {
    kernel::Major major;
    int tile_extent;
    /// The blocks that load a box each of every tile.
    int sharers;
    /// Of a stage.
    int depth;
    bool rounds_to_tf32 = false;
    /// Groups cut K, so each row of the stored matrix starts a layer.
    bool cuts_k = false;
    bool is_read_once = false;
};

kernel::TmaOperand tma_operand(const Runtime& runtime, const Matrix& stored, const TmaLoading& loading);

/// The box is swizzled by its width in bytes, which is from 16 to 128.
kernel::TensorMap store_map(const Runtime& runtime, const Matrix& matrix, kernel::Coordinate box);

} // namespace tilework::detail::gpu
