// What netlib's testers leave out: unread arguments, overlap, misalignment and the order of the checks.
#include <cstddef>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include <gmock/gmock.h>

namespace {
std::vector<std::string> reports;
}

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {
void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*, const double*,
            const int*, const double*, const int*, const double*, double*, const int*);
void cblas_dgemm(int, int, int, int, int, int, double, const double*, int, const double*, int, double,
                 double*, int);

void xerbla_(const char* name, const int* position, std::size_t length) {
    reports.push_back(std::string(name, length) + std::to_string(*position));
}

void cblas_xerbla(int position, const char* name, const char* /*format*/, ...) {
    reports.push_back(std::string(name) + " " + std::to_string(position));
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

namespace {

using testing::Each;
using testing::ElementsAre;
using Matrix = std::vector<double>;

constexpr double poison = std::numeric_limits<double>::quiet_NaN();
constexpr int row_major = 101;
constexpr int column_major = 102;
constexpr int as_is = 111;

void fortran(const char* letters, int m, int n, int k, double alpha, const double* a, int lda,
             const double* b, int ldb, double beta, double* c, int ldc) {
    dgemm_(letters, letters + 1, &m, &n, &k, &alpha, a, &lda, b, &ldb, &beta, c, &ldc);
}

/// Square matrices of small integers, so that every result is exact.
class Blas : public testing::TestWithParam<int> {
protected:
    [[nodiscard]] Matrix filled(double value) const { return Matrix(elements, value); }

    [[nodiscard]] Matrix integers(std::size_t step) const {
        Matrix values(elements);
        for (std::size_t index = 0; index < elements; ++index) {
            values[index] = static_cast<double>(index * step % 7) - 3;
        }
        return values;
    }

    [[nodiscard]] Matrix expected(double beta, const Matrix& c) const {
        Matrix result(elements);
        const auto extent = static_cast<std::size_t>(size);
        for (std::size_t index = 0; index < elements; ++index) {
            result[index] = beta * c[index];
            for (std::size_t k = 0; k < extent; ++k) {
                result[index] += 2 * a[index % extent + k * extent] * b[k + index / extent * extent];
            }
        }
        return result;
    }

    void multiply(double alpha, const double* left, const double* right, double beta, double* c) const {
        fortran("nn", size, size, size, alpha, left, size, right, size, beta, c, size);
    }

    void SetUp() override { reports.clear(); }
    void TearDown() override { EXPECT_THAT(reports, ElementsAre()); }

    int size = GetParam();
    std::size_t elements = static_cast<std::size_t>(size) * static_cast<std::size_t>(size);
    Matrix a = integers(3);
    Matrix b = integers(5);
};

TEST_P(Blas, ABetaOfZeroNeverReadsC) {
    Matrix c = filled(poison);
    multiply(2, a.data(), b.data(), 0, c.data());
    EXPECT_EQ(c, expected(0, a));
}

TEST_P(Blas, AnAlphaOfZeroNeverReadsTheFactors) {
    Matrix c = filled(2);
    multiply(0, filled(poison).data(), nullptr, 3, c.data());
    EXPECT_THAT(c, Each(6));
    c = filled(poison);
    multiply(0, nullptr, nullptr, 0, c.data());
    EXPECT_THAT(c, Each(0));
}

TEST_P(Blas, ADepthOfZeroOnlyScalesC) {
    Matrix c = filled(2);
    fortran("NN", size, size, 0, poison, nullptr, size, nullptr, 1, 3, c.data(), size);
    EXPECT_THAT(c, Each(6));
}

TEST_P(Blas, QuickReturnsTouchNothing) {
    multiply(0, nullptr, nullptr, 1, nullptr);
    fortran("NN", 0, size, size, 1, nullptr, 1, nullptr, size, 0, nullptr, 1);
    fortran("NN", size, 0, size, 1, nullptr, size, nullptr, size, 0, nullptr, size);
    fortran("NN", size, size, 0, 1, nullptr, size, nullptr, 1, 1, nullptr, size);
}

TEST_P(Blas, CMayBeAFactor) {
    Matrix c = a;
    multiply(2, c.data(), b.data(), 3, c.data());
    EXPECT_EQ(c, expected(3, a));
    c = b;
    multiply(2, a.data(), c.data(), 0, c.data());
    EXPECT_EQ(c, expected(0, b));
}

TEST_P(Blas, ElementsMayBeMisaligned) {
    constexpr std::size_t shift = 4;
    const std::size_t bytes = elements * sizeof(double);
    std::vector<std::byte> memory(shift + 2 * bytes);
    std::byte* const left = memory.data() + shift;
    std::memcpy(left, a.data(), bytes);
    std::memcpy(left + bytes, b.data(), bytes);
    multiply(2, reinterpret_cast<double*>(left), b.data(), 3, reinterpret_cast<double*>(left + bytes));
    Matrix c(elements);
    std::memcpy(c.data(), left + bytes, bytes);
    EXPECT_EQ(c, expected(3, b));
}

// One size for the plain loop and one for the kernels.
INSTANTIATE_TEST_SUITE_P(Sizes, Blas, testing::Values(3, 67));

TEST(BlasErrors, TheFirstWrongArgumentReachesTheProgramsHandler) {
    reports.clear();
    double c = 5;
    fortran("??", -1, -1, -1, 1, nullptr, 0, nullptr, 0, 0, &c, 0);
    fortran("c?", -1, -1, -1, 1, nullptr, 0, nullptr, 0, 0, &c, 0);
    fortran("ct", -1, -1, -1, 1, nullptr, 0, nullptr, 0, 0, &c, 0);
    fortran("CT", 1, -1, -1, 1, nullptr, 0, nullptr, 0, 0, &c, 0);
    fortran("NN", 1, 1, -1, 1, nullptr, 0, nullptr, 0, 0, &c, 0);
    fortran("NN", 1, 1, 1, 1, nullptr, 0, nullptr, 0, 0, &c, 0);
    fortran("NN", 1, 1, 1, 1, nullptr, 1, nullptr, 0, 0, &c, 0);
    fortran("NN", 1, 1, 1, 1, nullptr, 1, nullptr, 1, 0, &c, 0);
    fortran("NN", 1, 1, 1, 1, nullptr, 1, nullptr, 1, 0, &c, 1);
    EXPECT_THAT(reports, ElementsAre("DGEMM 1", "DGEMM 2", "DGEMM 3", "DGEMM 4", "DGEMM 5", "DGEMM 8",
                                     "DGEMM 10", "DGEMM 13", "DGEMM 7"));
    EXPECT_EQ(c, 5);
}

TEST(BlasErrors, CblasCountsTheCallersArgumentsInEitherLayout) {
    for (const int layout : {row_major, column_major}) {
        reports.clear();
        double c = 5;
        const double x = 1;
        cblas_dgemm(0, as_is, as_is, 1, 1, 1, 1, &x, 1, &x, 1, 0, &c, 1);
        cblas_dgemm(layout, as_is, 0, 1, 1, 1, 1, &x, 1, &x, 1, 0, &c, 1);
        cblas_dgemm(layout, as_is, as_is, -1, 1, 1, 1, &x, 1, &x, 1, 0, &c, 1);
        cblas_dgemm(layout, as_is, as_is, 1, 1, 1, 1, &x, 0, &x, 1, 0, &c, 1);
        cblas_dgemm(layout, as_is, as_is, 1, 1, 1, 1, &x, 1, nullptr, 1, 0, &c, 1);
        EXPECT_THAT(reports, ElementsAre("cblas_dgemm 1", "cblas_dgemm 3", "cblas_dgemm 4", "cblas_dgemm 9",
                                         "cblas_dgemm 10"));
        EXPECT_EQ(c, 5);
    }
}

} // namespace
