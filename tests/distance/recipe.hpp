// The description of a seeded call for distances or neighbours, and the data that it stands for.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>

#include "support/guarded_matrix.hpp"
#include "tilework/distance.hpp"

namespace tilework::test {

/// Metrics of distributions get the magnitudes of these.
enum class Data : std::uint8_t {
    /// Within ±1, or all of an integer type's range, with some zeros and some equal elements.
    ordinary,
    /// Small enough that every sum is exact.
    integers,
    /// Ordinary, but some rows are zero and some hold a NaN or an infinity.
    specials,
    /// Three clusters, whose rows differ from their centre in any number of digits from all to none.
    near_duplicates,
    /// So far from the origin that only the last few digits differ.
    far,
    /// Norms and distances at both ends of the range that the error bound is stated for.
    range_ends,
    /// Rows of the type's subnormals, rows of its smallest normal numbers, and rows of both.
    subnormals,
    /// Every rounding of a sum goes the same way.
    constant_rows,
    /// The first product is so large that adding any other changes nothing.
    one_huge,
    /// Rows near either end of an integer type.
    extremes,
    /// Each row of y is nearer to every x than the one before.
    nearing,
    /// y has four different rows, or one.
    ties,
    all_equal,
    /// All but a few rows of y are zero wherever x is not.
    orthogonal,
};

struct Filtering {
    /// Those that end in `rows` are matrices.
    enum class Kind : std::uint8_t { none, bitset, bitmap, bitmap_rows, mask, mask_rows };

    Kind kind = Kind::none;
    /// About this share of the rows may be found.
    double share = 0.5;
    /// What holds the bits.
    DType word = DType::u8;
};

inline constexpr Placement column_major{.column_major = true};
inline constexpr Placement strided{.padding = 3, .step = 2};
inline constexpr Placement reversed{.step = -1, .line_step = -1};
inline constexpr Placement misaligned{.aligned_pitch = false, .padding = 1, .offset = 1};

struct Recipe {
    Metric metric = Metric::euclidean;
    DType type = DType::f16;
    Data data = Data::ordinary;
    std::int64_t m = 70;
    std::int64_t n = 139;
    std::int64_t k = 48;
    /// 0 for pairwise distances.
    std::int64_t neighbours = 0;
    Filtering filter = {};
    double p = 3;
    Precision precision = Precision::tf32x3;
    /// A search gives f64 distances, whatever its rows are.
    bool wide = false;
    /// y is the very tensor x, so n must be m.
    bool y_is_x = false;
    Placement x = {};
    Placement y = {};
    Placement outputs = {};
    /// A part of a kernel's name. Of these the CPU has only "direct", and it ignores the others.
    std::string kernel = {};
    /// The rows of x repeat after this many, and their filters with them, which keeps the reference of a
    /// large call cheap. It is a prime, so a tile in the wrong place still meets other values.
    std::int64_t distinct_rows = 211;

    [[nodiscard]] DType output_type() const { return wide || type == DType::f64 ? DType::f64 : DType::f32; }
    [[nodiscard]] double x_at(std::int64_t row, std::int64_t column) const;
    [[nodiscard]] double y_at(std::int64_t row, std::int64_t column) const;
    [[nodiscard]] bool may_find(std::int64_t query, std::int64_t row) const;
};

std::ostream& operator<<(std::ostream& out, const Recipe& recipe);

} // namespace tilework::test
