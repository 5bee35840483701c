// Chooses block sizes from the cache, and slices of K from the shape.
#include "backend/cpu/gemm/blocking.hpp"

#include <algorithm>

#include "backend/cpu/processor.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;
using kernel::round_up;

/// Rows of B that are streamed side by side. Rows a power of two apart share a set of the first-level cache,
/// which has at least this many ways.
constexpr std::int64_t streamed_depth = 8;
/// What is converted just before its use must stay in a first-level cache of 32 KiB, beside the other factor.
constexpr std::int64_t converted_bytes = std::int64_t{24} << 10;

/// The most whole `unit`s in `limit`, but at least one.
std::int64_t whole_units(std::int64_t limit, std::int64_t unit) {
    return std::max<std::int64_t>(limit / unit, 1) * unit;
}

/// Slices are for products whose output gives threads too little to share, or would cut the rows of a
/// streamed B into short runs. A single thread pays for their sums too, so those stay small beside the
/// factors.
std::int64_t count_slices(const Multiplier& multiplier, const Workload& workload, Variant variant) {
    constexpr std::int64_t most_slices = 32;
    constexpr std::int64_t factor_elements_per_sum = 32;
    constexpr std::int64_t longest_sliced_side = 1024;
    constexpr std::int64_t least_depth = 4096;
    constexpr std::int64_t least_streamed_depth = 256;
    const std::int64_t m = workload.m();
    const std::int64_t n = workload.n();
    const std::int64_t k = workload.k() / multiplier.word_depth;
    const bool streamed = variant.method == Method::streamed;
    if (!workload.plain || (!streamed && std::max(m, n) > longest_sliced_side)) {
        return 1;
    }
    // A slice's sums have the shape of D, with rows padded to whole cache lines.
    const std::int64_t line = multiplier.line_words();
    const std::int64_t sums = variant.transposed ? n * round_up(m, line) : m * round_up(n, line);
    return std::min({most_slices / workload.matrices, k / (streamed ? least_streamed_depth : least_depth),
                     k / divide_up(sums * factor_elements_per_sum, std::max(m, n)),
                     most_buffer_bytes / multiplier.word_bytes / sums / workload.matrices});
}

/// Whether a micro-kernel can read the factor where it lies. One of f32 widens 16-bit floats of B as it loads
/// them.
bool is_ready(const Multiplier& multiplier, const Factor& factor, bool widens) {
    const DType dtype = factor.matrix.dtype;
    return multiplier.word_depth == 1 && factor.scales.values.data == nullptr && !factor.is_gathered() &&
           (dtype == multiplier.accumulator ||
            (widens && multiplier.accumulator == DType::f32 && size_in_bits(dtype) == 16));
}

/// Blocks and slices are whole multiples of this many words.
std::int64_t depth_unit(const Blocking& blocking) {
    return blocking.narrow_dot ? least_scale_depth : blocking.multiplier->line_words();
}

/// The largest block of B, with its depth in words.
struct BlockShape {
    std::int64_t depth = 0;
    std::int64_t columns = 0;
};

BlockShape choose_block(const Blocking& blocking, const Workload& workload) {
    const Multiplier& multiplier = *blocking.multiplier;
    const Method method = blocking.variant.method;
    const MicroKernel& micro = micro_kernel(multiplier, method);
    const auto even_depth = [&](std::int64_t limit) {
        const std::int64_t chained = workload.longest_chain * (method == Method::dot ? multiplier.lanes : 1);
        return even_part(multiplier.words(blocking.slice_depth),
                         chained > 0 ? std::min(limit, chained) : limit, depth_unit(blocking));
    };
    const std::int64_t cache_words =
        std::min(caches().level2_bytes, most_buffer_bytes) / multiplier.word_bytes;
    // The strips of A and the sums pass through the rest of the cache, and would evict a larger block.
    const std::int64_t block_words = cache_words / 3;
    const std::int64_t converted_words = converted_bytes / multiplier.word_bytes;
    const std::int64_t rows = workload.m();
    const bool one_strip = rows <= micro.rows;

    if (method == Method::packed) {
        // A narrow B leaves room for deeper blocks, and A is then read in longer runs.
        const std::int64_t room = block_words / round_up<std::int64_t>(workload.n(), micro.columns);
        const std::int64_t deepest =
            blocking.must_pack_a ? std::min(room, converted_words / micro.rows) : room;
        const std::int64_t depth = even_depth(std::max<std::int64_t>(multiplier.usual_depth, deepest));
        return {depth, whole_units(block_words / depth, micro.columns)};
    }
    if (method == Method::streamed && blocking.packs_b) {
        return {2 * streamed_depth, whole_units(converted_words / (2 * streamed_depth), micro.columns)};
    }
    if (method == Method::streamed) {
        // With more rows of A, the traffic of the sums outweighs conflicts in the cache.
        return {one_strip ? streamed_depth : 2 * streamed_depth,
                whole_units(cache_words / (streamed_depth + rows), micro.columns)};
    }
    if (blocking.narrow_dot) {
        // A strip of A is read again for every column, so it must stay in the first-level cache.
        const std::int64_t depth = even_depth(deepest_narrow_dot / std::min<std::int64_t>(rows, micro.rows));
        return {depth, whole_units(block_words / depth, micro.columns)};
    }
    // Short columns come many at a time, or starting each block would take longer than its sums.
    const auto at_least = [&](std::int64_t columns, std::int64_t depth) {
        return BlockShape{depth, std::max(columns, whole_units(converted_words / 2 / depth, micro.columns))};
    };
    if (blocking.packs_b) {
        const std::int64_t columns = std::int64_t{2} * micro.columns;
        return at_least(columns, even_depth(converted_words / columns));
    }
    // Here it is A that stays in the cache. If it has several strips, so do a few columns of B.
    const std::int64_t cached_columns = one_strip ? 0 : 4 * micro.columns;
    const std::int64_t depth = even_depth(block_words / (rows + cached_columns));
    return one_strip ? BlockShape{depth, whole_units(widest_tile, micro.columns)}
                     : at_least(cached_columns, depth);
}

} // namespace

std::int64_t even_part(std::int64_t total, std::int64_t limit, std::int64_t unit) {
    const std::int64_t size = std::max<std::int64_t>(total, 1);
    return round_up(divide_up(size, divide_up(size, whole_units(limit, unit))), unit);
}

Blocking choose_blocking(const Multiplier& multiplier, std::span<const Arithmetic> arithmetic,
                         const Workload& workload, Variant variant) {
    const auto& [a, b] = workload.factors;
    const std::int64_t k = workload.k();
    const bool narrow_dot = variant.method == Method::dot && multiplier.narrow_dot.multiply != nullptr &&
                            size_in_bits(b.matrix.dtype) <= 8 && !workload.mapped;
    Blocking blocking{
        .multiplier = &multiplier,
        .arithmetic = arithmetic,
        .variant = variant,
        .must_pack_a =
            workload.mapped || !is_ready(multiplier, a, false) || !has_contiguous_rows(a.matrix) || k == 0,
        .packs_b = workload.mapped || variant.method == Method::packed ||
                   !(narrow_dot || is_ready(multiplier, b, true)),
        .narrow_dot = narrow_dot,
        .slice_depth = k,
    };
    if (const std::int64_t slices = count_slices(multiplier, workload, variant); slices > 1) {
        blocking.slice_depth = round_up(divide_up(k, slices), depth_unit(blocking) * multiplier.word_depth);
        blocking.slices = divide_up(k, blocking.slice_depth);
    }
    const BlockShape shape = choose_block(blocking, workload);
    blocking.depth = shape.depth * multiplier.word_depth;
    blocking.columns = shape.columns;
    return blocking;
}

const Arithmetic& find_arithmetic(std::span<const Arithmetic> arithmetic, DType dtype) {
    return *std::ranges::find(arithmetic, dtype, &Arithmetic::dtype);
}

std::int64_t block_columns(const Blocking& blocking, std::int64_t tile_columns) {
    return even_part(tile_columns, blocking.columns,
                     micro_kernel(*blocking.multiplier, blocking.variant.method).columns);
}

bool packs_a(const Blocking& blocking, std::int64_t tile_columns) {
    // A packed strip takes fewer pages and cache sets, which pays for the copy once it serves several blocks.
    return blocking.must_pack_a ||
           (blocking.variant.method == Method::packed && tile_columns > blocking.columns);
}

} // namespace tilework::detail::cpu
