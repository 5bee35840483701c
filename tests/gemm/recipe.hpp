// The description of a seeded GEMM call, from which a test makes both the call and its reference.
#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "gemm/formulas.hpp"
#include "support/guarded_matrix.hpp"
#include "tilework/gemm.hpp"

namespace tilework::test {

enum class Data : std::uint8_t {
    /// Small enough that every sum is exact, so the result must be too.
    integers,
    /// Operands are within ±1, and the accumulator has a variance of about 1. Integers and e2m1 take their
    /// whole range, which only a scale brings down.
    reals,
};

struct Scaling {
    /// `vector` and `lines` have a value for each row of A, or column of B or D; only `lines` has both axes.
    enum class Kind : std::uint8_t { none, number, tensor, vector, lines, blocks };

    Kind kind = Kind::none;
    DType type = DType::f32;
    /// A block's size along K, and across it.
    int depth = 0;
    int extent = 1;
    /// For B, of the transpose.
    Placement placement = {};

    explicit operator bool() const { return kind != Kind::none; }
    [[nodiscard]] bool has_blocks() const { return kind == Kind::blocks; }
};

inline constexpr Scaling by_number{Scaling::Kind::number};
inline constexpr Scaling per_tensor{Scaling::Kind::tensor};
inline constexpr Scaling by_vector{Scaling::Kind::vector};
inline constexpr Scaling per_line{Scaling::Kind::lines};

constexpr Scaling per_block(int depth, DType type = DType::f32, const Placement& placement = {}) {
    return {Scaling::Kind::blocks, type, depth, 1, placement};
}

inline constexpr Scaling per_square{Scaling::Kind::blocks, DType::f32, 128, 128};
inline constexpr Scaling microscaled = per_block(32, DType::e8m0);

inline constexpr Placement by_columns{.column_major = true};

struct Groups {
    enum class Axis : std::uint8_t { none, m, n, k };

    Axis axis = Axis::none;
    /// What follows the last end is NaN in the inputs.
    std::vector<std::int64_t> ends = {};
    /// So is every group of an odd index.
    bool odd_ones_are_nan = false;
};

/// The outputs besides D.
struct Sinks {
    std::optional<Placement> preactivation = std::nullopt;
    bool amax = false;
    bool row_sums = false;
    bool column_sums = false;
    /// The whole batch has one vector of column sums.
    bool across_batch = false;
    /// Of the reductions.
    DType type = DType::f32;
};

struct Recipe {
    std::int64_t m = 0;
    /// D's columns. If gated, B has twice as many.
    std::int64_t n = 0;
    std::int64_t k = 0;
    DType input = DType::f16;
    /// B's type, if it is not A's.
    std::optional<DType> weights = std::nullopt;
    /// Both default to the wider input's type, or to f32 if that has under 16 bits.
    std::optional<DType> output = std::nullopt;
    std::optional<DType> operand_type = std::nullopt;
    Placement a = {};
    Placement b = {};
    Placement d = {};
    /// Rows and columns are placed like a matrix of one row.
    Placement operands = {};
    std::string formula = "identity";
    /// In place of the formula.
    std::optional<Shorthands> shorthands = std::nullopt;
    Data data = Data::integers;
    unsigned seed = 1;

    Precision precision = Precision::f32;
    bool fast_accumulation = false;
    /// A scale has the batch axes of its matrix, and with groups along K a matrix for each group.
    Scaling scale_a = {};
    Scaling scale_b = {};
    Scaling scale_d = {};
    bool gated = false;
    Sinks sinks = {};

    /// Leading axes. Groups set those of A and B.
    Dimensions a_batch = {};
    Dimensions b_batch = {};
    Dimensions operand_batch = {};
    Groups groups = {};

    [[nodiscard]] DType b_type() const { return weights.value_or(input); }
    [[nodiscard]] DType usual_type() const;
    [[nodiscard]] std::int64_t b_columns() const { return gated ? 2 * n : n; }
    /// What all leading axes broadcast to, or the number of groups.
    [[nodiscard]] Dimensions batch() const;
    /// A's rows repeat after this many, and their block scales with them, which keeps the reference of a
    /// large product cheap. It is a prime, so a tile in the wrong place still meets other values.
    [[nodiscard]] std::int64_t distinct_rows() const { return scale_a.extent == 1 ? 211 : 100'003; }
};

std::ostream& operator<<(std::ostream& out, const Recipe& recipe);

Recipe with_shape(std::int64_t m, std::int64_t n, std::int64_t k, Recipe recipe);

/// Odd on every axis, and more than one tile or block of 128.
Recipe ragged(const Recipe& recipe);

/// Lines of every type end on 16 bytes, so that none needs repacking, but no axis fills its last tile.
Recipe aligned(const Recipe& recipe);

/// Whether A and B are column-major, named as in BLAS.
struct Layout {
    std::string name;
    Placement a;
    Placement b;
};

std::vector<Layout> layouts();

} // namespace tilework::test
