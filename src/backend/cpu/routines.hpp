// The contract between the loops, which are compiled once, and the vector code of each instruction set.
//
// Micro-kernels multiply words. A word is as wide as a sum, and holds one, two or four elements that follow
// each other along K.
#pragma once

#include <cstdint>
#include <span>

#include "backend/cpu/gemm/factor.hpp"
#include "core/program.hpp"

namespace tilework::detail::cpu {

inline constexpr int cache_line_bytes = 64;
/// Block scales change along K only at multiples of this, and `narrow_dot` takes blocks that start at one.
inline constexpr int least_scale_depth = 32;
inline constexpr int deepest_narrow_dot = 6144;

/// Rows of adjacent words or sums, which the stride counts.
struct Rows {
    void* data = nullptr;
    std::int64_t stride = 0;
};

/// Rows of memory, in any type, that the packed micro-kernel fetches into the cache while it multiplies.
struct Upcoming {
    const char* data = nullptr;
    std::int64_t rows = 0;
    std::int64_t stride_bytes = 0;
    /// The bytes of a row that become one cache line of words.
    std::int64_t run_bytes = 0;
    /// The panels share out the rows, so that requests to memory come at an even pace.
    std::int64_t rows_per_panel = 0;
};

/// sums = partial + a × b, for as many rows as one register tile has, or fewer.
/// `partial` and `sums` may be the same memory. Their rows are padded to whole vectors.
struct Strip {
    std::int64_t rows = 0;
    Rows a;
    /// Gives the depth, in words, and the number of columns too.
    Matrix b;
    /// Words from one panel of a packed b to the next. A panel is as wide as the register tile.
    std::int64_t panel_stride = 0;
    /// Null in the first block of K.
    Rows partial;
    Rows sums;
    /// The next strip of A, or what it will be packed from.
    Upcoming next_a;
    /// For `narrow_dot`: b again, with its scales.
    const Factor* narrow_b = nullptr;
    /// For the pairing that takes powers.
    double exponent = 2;
};

struct MicroKernel {
    /// The register tile.
    int rows = 0;
    int columns = 0;
    /// Null if the instruction does not suit this method.
    void (*multiply)(const Strip& strip) = nullptr;
};

/// What the words of A and B hold. Other types are widened to these, always exactly.
enum class WordType : std::uint8_t { f64, f32, bf16, i16, i8_i8, i8_u8, u8_i8, u8_u8 };

/// The packing and the micro-kernels for one multiplying instruction.
struct Multiplier {
    WordType word_type = WordType::f32;
    DType accumulator = DType::f32;
    const char* instruction = nullptr;
    int word_bytes = 0;
    /// The elements in a word.
    int word_depth = 1;
    int lanes = 0;
    /// The instruction takes this many rows and words of K at once, so buffers are padded to multiples of it.
    int granule = 1;
    /// For the cost model: cycles to multiply one word of A by one vector of B.
    double step_cycles = 0;
    /// Words of K in a block: deep enough to make loading and storing partial sums negligible.
    int usual_depth = 0;

    /// Outer products with a b that `pack_panels` wrote.
    MicroKernel packed;
    /// Outer products with a b whose rows are contiguous and hold whole vectors.
    MicroKernel streamed;
    /// Dot products with a b whose columns are contiguous.
    MicroKernel dot;
    /// The same for a b of 8 or 4 bits, with or without scales. Only f32 has it.
    MicroKernel narrow_dot = {};

    /// Each converts a factor of any strides to words, applies its scales, and pads rows to whole vectors
    /// with zeros. `pack_columns` takes B transposed, for the dot products.
    void (*pack_a)(const Factor& a, Rows to) = nullptr;
    void (*pack_columns)(const Factor& b_transposed, Rows to) = nullptr;
    void (*pack_panels)(const Factor& b, void* to, std::int64_t panel_stride) = nullptr;

    /// If not null, a thread calls these before and after it uses the micro-kernels.
    void (*acquire)() = nullptr;
    void (*release)() = nullptr;

    [[nodiscard]] std::int64_t line_words() const { return cache_line_bytes / word_bytes; }

    /// The words that hold `depth` elements of K.
    [[nodiscard]] std::int64_t words(std::int64_t depth) const {
        const std::int64_t unit = std::int64_t{word_depth} * granule;
        return (depth + unit - 1) / unit * granule;
    }
};

/// Enough sums to hide the latency of each, and the taps of the commonest filter.
inline constexpr int stencil_rows = 9;

/// For each filter, sums[row] = Σ inputs[row_offsets[row] + term_offsets[term]] × weights[term]. Each of
/// these is `width` adjacent elements, in whole vectors. Row offsets and sums are padded to a multiple of
/// `stencil_rows`.
struct Stencil {
    std::int64_t filters = 0;
    std::int64_t rows = 0;
    std::int64_t terms = 0;
    std::int64_t width = 0;
    const void* inputs = nullptr;
    const std::int64_t* row_offsets = nullptr;
    const std::int64_t* term_offsets = nullptr;
    const void* weights = nullptr;
    void* sums = nullptr;
    /// From one filter to the next.
    std::int64_t weights_stride = 0;
    std::int64_t sums_stride = 0;
};

/// The vector code that works lane by lane, in one type. In i32 it only loads, adds and stores i32.
struct Arithmetic {
    DType dtype = DType::f32;
    int element_bytes = 0;
    int lanes = 0;

    /// Converts a matrix of any type and strides, and pads its rows to whole vectors with zeros.
    void (*load)(const Matrix& from, Rows to) = nullptr;
    /// result = operation(x, y) on `count` elements, a multiple of `lanes`. `result` may be an input.
    void (*apply)(Operation operation, const void* x, const void* y, void* result,
                  std::int64_t count) = nullptr;
    /// Rounds to the type of `to`.
    void (*store)(Rows from, const Matrix& to) = nullptr;
    /// Joins the values into `totals`, which has one element, or one for each row or column.
    void (*reduce)(Sink::Kind kind, Rows values, std::int64_t rows, std::int64_t columns,
                   void* totals) = nullptr;
    void (*apply_stencil)(const Stencil& stencil) = nullptr;
    /// Both take `count` scores, a multiple of `lanes`. The second makes each exp(score − base), and sums
    /// them.
    double (*find_peak)(const void* scores, std::int64_t count) = nullptr;
    double (*weigh_scores)(void* scores, std::int64_t count, double base) = nullptr;
};

struct DistanceRoutines;

struct RoutineTable {
    std::span<const Multiplier> multipliers;
    /// Empty in a set that only adds instructions to another.
    std::span<const Arithmetic> arithmetic = {};
    const DistanceRoutines* distances = nullptr;
};

#define TILEWORK_DECLARE_ROUTINES(set)                                                                       \
    namespace set {                                                                                          \
    extern const RoutineTable routines;                                                                      \
    }

TILEWORK_DECLARE_ROUTINES(amx)
TILEWORK_DECLARE_ROUTINES(avx512_bf16)
TILEWORK_DECLARE_ROUTINES(avx512_vnni)
TILEWORK_DECLARE_ROUTINES(avx512)
TILEWORK_DECLARE_ROUTINES(avx_vnni)
TILEWORK_DECLARE_ROUTINES(avx2)
TILEWORK_DECLARE_ROUTINES(neon_dot)
TILEWORK_DECLARE_ROUTINES(neon)
TILEWORK_DECLARE_ROUTINES(portable)
#undef TILEWORK_DECLARE_ROUTINES

} // namespace tilework::detail::cpu
