// C = α op(A) op(B) + β C on column-major matrices, for arguments that have passed the reference's checks.
#pragma once

namespace tilework::blas {

template <class Real>
struct Product {
    bool transpose_a;
    bool transpose_b;
    int m;
    int n;
    int k;
    Real alpha;
    const Real* a;
    int lda;
    const Real* b;
    int ldb;
    Real beta;
    Real* c;
    int ldc;

    [[nodiscard]] bool reads_factors() const { return m > 0 && n > 0 && k > 0 && alpha != 0; }
    [[nodiscard]] bool writes_c() const { return reads_factors() || (m > 0 && n > 0 && beta != 1); }
};

/// Always computes C, and throws nothing: BLAS has no way to report a failure.
template <class Real>
void compute(const Product<Real>& product);

} // namespace tilework::blas
