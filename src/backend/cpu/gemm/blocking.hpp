// How a variant cuts a product into cache blocks.
#pragma once

#include <cstdint>
#include <span>

#include "backend/cpu/gemm/variants.hpp"

namespace tilework::detail::cpu {

/// The size aimed at, at most, for each buffer of a thread and for the sums of all slices.
inline constexpr std::int64_t most_buffer_bytes = std::int64_t{4} << 20;
/// Wide enough to make packing A again for the next tile negligible.
inline constexpr std::int64_t widest_tile = 1024;

/// The part of a configuration that does not depend on the number of threads. It alone fixes the order of
/// every sum along K.
struct Blocking {
    const Multiplier* multiplier = nullptr;
    std::span<const Arithmetic> arithmetic;
    Variant variant;
    /// A's type or strides are not those that the micro-kernel reads, or it has scales.
    bool must_pack_a = false;
    bool packs_b = false;
    /// The micro-kernel of that name stands in for `dot`.
    bool narrow_dot = false;
    /// The largest block of B, in elements.
    std::int64_t depth = 0;
    std::int64_t columns = 0;
    /// Parts of K that different threads may work on.
    std::int64_t slices = 1;
    std::int64_t slice_depth = 0;
};

/// The size of each of the fewest equal parts of `total` that are at most `limit`, in whole `unit`s.
std::int64_t even_part(std::int64_t total, std::int64_t limit, std::int64_t unit);

Blocking choose_blocking(const Multiplier& multiplier, std::span<const Arithmetic> arithmetic,
                         const Workload& workload, Variant variant);

const Arithmetic& find_arithmetic(std::span<const Arithmetic> arithmetic, DType dtype);

/// The width of the equal blocks that a tile of this width is cut into.
std::int64_t block_columns(const Blocking& blocking, std::int64_t tile_columns);

/// Whether A is packed for a tile of this width.
bool packs_a(const Blocking& blocking, std::int64_t tile_columns);

} // namespace tilework::detail::cpu
