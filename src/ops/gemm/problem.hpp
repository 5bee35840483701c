// A GEMM call, checked and reduced to matrices.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/matrix.hpp"
#include "core/program.hpp"
#include "tilework/gemm.hpp"
#include "tilework/kernel/metric/formula.hpp"

namespace tilework::detail {

struct Window;

/// FP8 or e2m1. Any two of these make a pair of inputs.
constexpr bool is_small_float(DType dtype) {
    return is_fp8(dtype) || dtype == DType::e2m1;
}

/// Factors of A, or of B transposed, that change along K. Element (i, k) is multiplied by
/// `values(i / extent, k / depth)`. Other scales are part of the epilogue.
struct BlockScales {
    /// f16, bf16, f32, f64 or e8m0.
    Matrix values;
    /// 1 or 128.
    int extent = 1;
    /// A power of two, at least 32.
    int depth = 0;
};

/// Confines matrix g of the batch to the range from `ends[g - 1]`, or 0, to `ends[g]` of one axis. Along M,
/// all groups share A and D, whose batch strides are 0, and rows after the last group count as its own with a
/// product of 0. Along K they share A and B.
struct Groups {
    enum class Axis : std::uint8_t { m, k };

    Axis axis = Axis::m;
    /// One row of i32, with a column for each group. In host memory they have been checked to ascend within
    /// the axis. A GPU must clamp them, so that no value leads outside a tensor.
    Matrix ends;
};

/// d (m×n) = epilogue(a (m×k) × b (k×n)) for each matrix of a batch, with these guarantees:
/// - a and b are one of these pairs, in either order:
///   one type of f16, bf16, f32 and f64; two of i8 and u8; two of the FP8 types and e2m1;
///   f16 or bf16 with i8, u8, i4, e2m1 or an FP8 type.
/// - Outputs are f64, f32, f16, bf16, FP8, i8, u8 or i32. If the epilogue is in f64, they are f64, f32 or
///   i32. FP8 and integers saturate. Operands have any type of whole bytes.
/// - All matrices, scales included, have the same `batches`, at least 1.
/// - d's elements are closer along a row than along a column, and n = 1 only if m ≤ 1. A call that is the
///   other way round is transposed as a whole. Gated and grouped problems are exempt.
/// - Every pointer is aligned to its element.
/// - Outputs overlap nothing, except that an operand may be exactly d.
/// k may be 0. So may m and n, but then no kernel is run.
struct GemmProblem {
    Matrix a;
    Matrix b;
    Matrix d;
    Program epilogue;
    /// Where the matrices are.
    Device memory;
    /// Never with f32 or f64 inputs, nor with groups along K.
    std::optional<BlockScales> scale_a = std::nullopt;
    std::optional<BlockScales> scale_b = std::nullopt;
    /// With groups, the only reduction among the sinks is amax.
    std::optional<Groups> groups = std::nullopt;
    /// b, and with it scale_b, has 2n columns. Columns j and n + j are the two accumulators of output column
    /// j.
    bool gated = false;
    /// The least that the caller accepts for f32 inputs; `f32` for all others.
    Precision precision = Precision::f32;
    /// FP8 sums need not be promoted to f32 every 128 of K. False for other inputs.
    bool fast_accumulation = false;

    // Only the distances set these, for a plain problem of their own.

    /// What takes the place of multiplying and adding. Any other makes its totals in the epilogue's type.
    kernel::Pairing pairing = kernel::Pairing::product;
    /// Of `powered_difference`.
    double exponent = 2;
    /// Products over short blocks of K are made apart and then added, which tightens the bound on their
    /// error.
    bool sums_in_blocks = false;
    /// No instruction may be used that takes subnormal f16 inputs as 0.
    bool keeps_subnormals = false;

    /// Only convolutions set this, for the back end that runs them. One factor is then only a shape, and its
    /// elements are the windows of images.
    std::shared_ptr<const Window> window = nullptr;

    [[nodiscard]] std::int64_t m() const { return d.rows; }
    [[nodiscard]] std::int64_t n() const { return d.columns; }
    [[nodiscard]] std::int64_t k() const { return a.columns; }
    [[nodiscard]] std::int64_t batches() const { return d.batches; }
    [[nodiscard]] bool cuts(Groups::Axis axis) const { return groups && groups->axis == axis; }

    /// The type of the sums along K: i32, which wraps, for integers without block scales; f64 for f64; else
    /// f32.
    [[nodiscard]] DType accumulator() const;
};

/// dᵀ = bᵀ × aᵀ. `groups` and `gated` are left as they are, so they then refer to the other axis.
GemmProblem transposed(GemmProblem problem);

} // namespace tilework::detail
