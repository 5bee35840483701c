// Says which variants and multipliers apply to a problem.
#include "backend/cpu/gemm/variants.hpp"

#include <algorithm>
#include <bit>

#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

/// Beyond this many rows of A, packing B costs less than reading it in place.
constexpr std::int64_t most_thin_rows = 32;

/// A, or B transposed.
Factor as_factor(const Matrix& matrix, const std::optional<BlockScales>& scales, const Gatherer* gatherer) {
    if (!scales) {
        return {.matrix = matrix, .gathered = {gatherer}};
    }
    const auto shift = [](int extent) { return std::countr_zero(static_cast<unsigned>(extent)); };
    return {matrix, 0, {scales->values, shift(scales->extent), shift(scales->depth)}};
}

bool fits_bf16(DType dtype) {
    return dtype == DType::bf16 || size_in_bits(dtype) <= 8;
}

WordType byte_word_type(DType a, DType b) {
    if (a == DType::i8) {
        return b == DType::i8 ? WordType::i8_i8 : WordType::i8_u8;
    }
    return b == DType::i8 ? WordType::u8_i8 : WordType::u8_u8;
}

} // namespace

Factors factors(const GemmProblem& problem, std::int64_t batch, const Views& views) {
    return {one_of_batch(as_factor(problem.a, problem.scale_a, views.a), batch),
            transposed(one_of_batch(as_factor(transposed(problem.b), problem.scale_b, views.b), batch))};
}

Factors oriented(const Factors& factors, Variant variant) {
    return variant.transposed ? Factors{transposed(factors.b), transposed(factors.a)} : factors;
}

Workload workload(const GemmProblem& problem, Variant variant, std::int64_t rows, std::int64_t matrices,
                  const Views& views) {
    Factors both = factors(problem, 0, views);
    both.a.matrix.rows = rows;
    both.b.matrix.columns = problem.n();
    const bool shares_k = problem.cuts(Groups::Axis::k);
    return {.factors = oriented(both, variant),
            .matrices = matrices,
            .products = (problem.gated ? 2.0 : 1.0) / static_cast<double>(shares_k ? matrices : 1),
            .plain = matrices == 1 && !problem.gated && !problem.groups};
}

Workload typical_workload(const GemmProblem& problem, Variant variant, const Views& views) {
    if (!problem.cuts(Groups::Axis::m)) {
        return workload(problem, variant, problem.m(), problem.batches(), views);
    }
    const auto groups = std::clamp<std::int64_t>(problem.m(), 1, problem.batches());
    return workload(problem, variant, kernel::divide_up(problem.m(), groups), groups);
}

bool suits(const Multiplier& multiplier, const GemmProblem& problem, Variant variant) {
    const DType a = (variant.transposed ? problem.b : problem.a).dtype;
    const DType b = (variant.transposed ? problem.a : problem.b).dtype;
    if (multiplier.accumulator != problem.accumulator()) {
        return false;
    }
    if (multiplier.word_type == WordType::bf16) {
        // A scaled element would have to be rounded.
        return fits_bf16(a) && fits_bf16(b) && !problem.scale_a && !problem.scale_b;
    }
    return multiplier.word_depth < 4 || multiplier.word_type == byte_word_type(a, b);
}

const MicroKernel& micro_kernel(const Multiplier& multiplier, Method method) {
    if (method == Method::packed) {
        return multiplier.packed;
    }
    return method == Method::streamed ? multiplier.streamed : multiplier.dot;
}

bool has_contiguous_rows(const Matrix& matrix) {
    return matrix.column_stride == 1 || matrix.columns <= 1;
}

std::string_view refusal(const Workload& workload, Method method) {
    const Matrix& b = workload.factors.b.matrix;
    if (method == Method::packed) {
        return {};
    }
    if (workload.m() > most_thin_rows) {
        return "the product is not thin that way round";
    }
    if (workload.k() == 0) {
        return "there is no factor to read in place when k is 0";
    }
    if (method == Method::streamed) {
        // Groups of one row on average may still have more.
        const bool contiguous = workload.plain ? has_contiguous_rows(b) : b.column_stride == 1;
        return contiguous ? "" : "the large factor is not contiguous across k";
    }
    return has_contiguous_rows(transposed(b)) ? "" : "the large factor is not contiguous along k";
}

} // namespace tilework::detail::cpu
