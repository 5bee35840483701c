// The variants of the CPU's GEMM, and the factors as each sees them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "backend/cpu/routines.hpp"
#include "ops/gemm/problem.hpp"

namespace tilework::detail::cpu {

/// Which micro-kernel runs. The two for thin shapes read B where it lies or, if it must be converted first, a
/// piece at a time that stays in the first-level cache.
enum class Method : std::uint8_t { packed, streamed, dot };

struct Variant {
    Method method = Method::packed;
    /// Computes Dᵀ = Bᵀ × Aᵀ. In the loops, A and B are the factors after that exchange.
    bool transposed = false;
};

inline constexpr std::array<Variant, 6> variants = {{
    {Method::packed, false},
    {Method::streamed, false},
    {Method::dot, false},
    {Method::packed, true},
    {Method::streamed, true},
    {Method::dot, true},
}};

struct Folds;

/// For an operator whose tensors are not matrices, so that the problem has only their shapes. Each is null
/// where the problem's own matrices serve.
struct Views {
    const Gatherer* a = nullptr;
    const Gatherer* b = nullptr;
    const Folds* folds = nullptr;
};

struct Factors {
    Factor a;
    Factor b;
};

/// Those of one matrix of the batch.
Factors factors(const GemmProblem& problem, std::int64_t batch, const Views& views = {});

Factors oriented(const Factors& factors, Variant variant);

/// What a call multiplies, as so many products of one shape.
struct Workload {
    /// Oriented.
    Factors factors;
    /// The outputs, which threads can share out.
    std::int64_t matrices = 1;
    /// The work for each of them, in products of the factors: 2 if gated, and a fraction for groups along K.
    double products = 1;
    /// It is a single product with one accumulator, or a batch that may be cut into slices like one.
    bool plain = true;
    /// Both factors are packed, for a FactorMap.
    bool mapped = false;
    /// The most words of K that one lane of a sum may take in a block; 0 for any number.
    std::int64_t longest_chain = 0;

    [[nodiscard]] std::int64_t m() const { return factors.a.matrix.rows; }
    [[nodiscard]] std::int64_t n() const { return factors.b.matrix.columns; }
    [[nodiscard]] std::int64_t k() const { return factors.a.matrix.columns; }
};

/// As if D were `matrices` matrices of `rows` rows.
Workload workload(const GemmProblem& problem, Variant variant, std::int64_t rows, std::int64_t matrices,
                  const Views& views = {});

/// A plan serves any offsets, so it takes groups to be equal.
Workload typical_workload(const GemmProblem& problem, Variant variant, const Views& views = {});

/// Whether the multiplier's words hold the problem's factors exactly, and its sums have the right type.
bool suits(const Multiplier& multiplier, const GemmProblem& problem, Variant variant);

const MicroKernel& micro_kernel(const Multiplier& multiplier, Method method);

bool has_contiguous_rows(const Matrix& matrix);

/// Why the method cannot multiply the factors; empty if it can.
std::string_view refusal(const Workload& workload, Method method);

} // namespace tilework::detail::cpu
