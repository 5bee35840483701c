// sgemm and dgemm in Fortran and CBLAS form, with the reference's checks in the reference's order.
#include <algorithm>
#include <optional>
#include <type_traits>
#include <utility>

#include "compat/blas_errors.hpp"
#include "compat/blas_product.hpp"
#include "tilework/export.hpp"

namespace tilework::blas {
namespace {

constexpr int cblas_row_major = 101;
constexpr int cblas_column_major = 102;
constexpr int cblas_no_transpose = 111;
constexpr int cblas_conjugate_transpose = 113;

template <class Real>
constexpr Routine routine =
    std::is_same_v<Real, float> ? Routine{"SGEMM ", "cblas_sgemm"} : Routine{"DGEMM ", "cblas_dgemm"};

/// Nothing for a letter that has no meaning.
std::optional<bool> transposes(char letter) {
    if (letter == 'N' || letter == 'n') {
        return false;
    }
    return letter == 'T' || letter == 't' || letter == 'C' || letter == 'c' ? std::optional(true)
                                                                            : std::nullopt;
}

std::optional<bool> transposes(int setting) {
    const bool known = setting >= cblas_no_transpose && setting <= cblas_conjugate_transpose;
    return known ? std::optional(setting != cblas_no_transpose) : std::nullopt;
}

template <class Real>
std::optional<Argument> first_wrong(const Product<Real>& product) {
    const std::pair<bool, Argument> checks[] = {
        {product.m < 0, Argument::m},
        {product.n < 0, Argument::n},
        {product.k < 0, Argument::k},
        {product.lda < std::max(1, product.transpose_a ? product.k : product.m), Argument::lda},
        {product.ldb < std::max(1, product.transpose_b ? product.n : product.k), Argument::ldb},
        {product.ldc < std::max(1, product.m), Argument::ldc},
        // The reference would crash on these.
        {product.a == nullptr && product.reads_factors(), Argument::a},
        {product.b == nullptr && product.reads_factors(), Argument::b},
        {product.c == nullptr && product.writes_c(), Argument::c},
    };
    for (const auto& [fails, argument] : checks) {
        if (fails) {
            return argument;
        }
    }
    return std::nullopt;
}

template <class Real>
void fortran_gemm(char letter_a, char letter_b, int m, int n, int k, Real alpha, const Real* a, int lda,
                  const Real* b, int ldb, Real beta, Real* c, int ldc) {
    const std::optional<bool> transpose_a = transposes(letter_a);
    const std::optional<bool> transpose_b = transposes(letter_b);
    if (!transpose_a || !transpose_b) {
        report_fortran(routine<Real>, transpose_a ? Argument::transpose_b : Argument::transpose_a);
        return;
    }
    const Product<Real> product{*transpose_a, *transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc};
    if (const auto wrong = first_wrong(product)) {
        report_fortran(routine<Real>, *wrong);
    } else {
        compute(product);
    }
}

template <class Real>
void cblas_gemm(int layout, int setting_a, int setting_b, int m, int n, int k, Real alpha, const Real* a,
                int lda, const Real* b, int ldb, Real beta, Real* c, int ldc) {
    if (layout != cblas_row_major && layout != cblas_column_major) {
        report_cblas_setting(routine<Real>, Argument::layout);
        return;
    }
    const std::optional<bool> transpose_a = transposes(setting_a);
    const std::optional<bool> transpose_b = transposes(setting_b);
    if (!transpose_a || !transpose_b) {
        report_cblas_setting(routine<Real>, transpose_a ? Argument::transpose_b : Argument::transpose_a);
        return;
    }
    // A row-major matrix is its transpose in column-major order, and Cᵀ = Bᵀ Aᵀ.
    const bool row_major = layout == cblas_row_major;
    const Product<Real> product =
        row_major ? Product<Real>{*transpose_b, *transpose_a, n, m, k, alpha, b, ldb, a, lda, beta, c, ldc}
                  : Product<Real>{*transpose_a, *transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc};
    if (const auto wrong = first_wrong(product)) {
        report_cblas(routine<Real>, *wrong, row_major);
    } else {
        compute(product);
    }
}

} // namespace

// Fortran also passes the lengths of the two strings, last. C callers often leave them out, so they are not
// read. NOLINTBEGIN(readability-identifier-naming)
extern "C" {

TILEWORK_API void sgemm_(const char* transpose_a, const char* transpose_b, const int* m, const int* n,
                         const int* k, const float* alpha, const float* a, const int* lda, const float* b,
                         const int* ldb, const float* beta, float* c, const int* ldc) {
    fortran_gemm(*transpose_a, *transpose_b, *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc);
}

TILEWORK_API void dgemm_(const char* transpose_a, const char* transpose_b, const int* m, const int* n,
                         const int* k, const double* alpha, const double* a, const int* lda, const double* b,
                         const int* ldb, const double* beta, double* c, const int* ldc) {
    fortran_gemm(*transpose_a, *transpose_b, *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc);
}

TILEWORK_API void cblas_sgemm(int layout, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                              const float* a, int lda, const float* b, int ldb, float beta, float* c,
                              int ldc) {
    cblas_gemm(layout, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

TILEWORK_API void cblas_dgemm(int layout, int transpose_a, int transpose_b, int m, int n, int k, double alpha,
                              const double* a, int lda, const double* b, int ldb, double beta, double* c,
                              int ldc) {
    cblas_gemm(layout, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
}
// NOLINTEND(readability-identifier-naming)

} // namespace tilework::blas
