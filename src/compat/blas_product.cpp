// Sends a BLAS product to tilework's kernels, and computes what they would be slow at or refuse.
#include "compat/blas_product.hpp"

#include <array>
#include <atomic>
#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "tilework/error.hpp"
#include "tilework/gemm.hpp"

namespace tilework::blas {
namespace {

/// Up to here a plain loop is done before a kernel has been looked up.
constexpr std::int64_t tiny_multiplications = 512;

enum class Route : std::uint8_t { kernel, copies, tiny, no_product, fallback };

const bool logs = [] {
    const char* setting = std::getenv("TILEWORK_LOG");
    return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
}();

std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Route::fallback) + 1> calls;

[[gnu::destructor]] void log_calls() {
    const auto by = [](Route route) { return calls[static_cast<std::size_t>(route)].load(); };
    if (logs) {
        std::ignore = std::fprintf(stderr,
                                   "tilework: blas calls: kernel %" PRIu64 ", copies %" PRIu64
                                   ", tiny %" PRIu64 ", no product %" PRIu64 ", fallback %" PRIu64 "\n",
                                   by(Route::kernel), by(Route::copies), by(Route::tiny),
                                   by(Route::no_product), by(Route::fallback));
    }
}

/// Fortran's COMMON blocks and work arrays can misalign elements, so they are moved as bytes.
template <class Real>
struct View {
    const void* data;
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t row_stride;
    std::int64_t column_stride;

    [[nodiscard]] Real get(std::int64_t row, std::int64_t column) const {
        Real value;
        std::memcpy(&value, address(row, column), sizeof value);
        return value;
    }

    void set(std::int64_t row, std::int64_t column, Real value) const {
        std::memcpy(address(row, column), &value, sizeof value);
    }

    [[nodiscard]] Tensor transposed_tensor() const {
        const DType dtype = std::is_same_v<Real, float> ? DType::f32 : DType::f64;
        return {data, dtype, {columns, rows}, {column_stride, row_stride}, Device{}};
    }

    /// Calls `visit(row, column)` down each column in turn.
    void for_each(const auto& visit) const {
        for (std::int64_t column = 0; column < columns; ++column) {
            for (std::int64_t row = 0; row < rows; ++row) {
                visit(row, column);
            }
        }
    }

    void assign(const View& source) const {
        for_each([&](std::int64_t row, std::int64_t column) { set(row, column, source.get(row, column)); });
    }

    /// A dense matrix of this shape in other memory.
    [[nodiscard]] View at(Real* memory) const { return {memory, rows, columns, 1, rows}; }

    [[nodiscard]] std::int64_t elements() const { return rows * columns; }

private:
    [[nodiscard]] std::byte* address(std::int64_t row, std::int64_t column) const {
        return static_cast<std::byte*>(const_cast<void*>(data)) +
               (row * row_stride + column * column_stride) * std::int64_t{sizeof(Real)};
    }
};

template <class Real>
View<Real> view(const Real* data, int rows, int columns, int leading, bool transposed) {
    return {data, rows, columns, transposed ? leading : 1, transposed ? 1 : leading};
}

template <class Real>
struct Matrices {
    Real alpha;
    Real beta;
    View<Real> a;
    View<Real> b;
    View<Real> c;

    void scale_c() const {
        c.for_each([&](std::int64_t row, std::int64_t column) {
            c.set(row, column, beta == 0 ? 0 : beta * c.get(row, column));
        });
    }

    void run_loop(const View<Real>& result) const {
        c.for_each([&](std::int64_t row, std::int64_t column) {
            Real sum = 0;
            for (std::int64_t step = 0; step < a.columns; ++step) {
                sum += a.get(row, step) * b.get(step, column);
            }
            result.set(row, column, beta == 0 ? alpha * sum : alpha * sum + beta * c.get(row, column));
        });
    }

    /// C is written last, since it may overlap A or B.
    void run_tiny() const {
        std::array<Real, tiny_multiplications> memory;
        const View<Real> result = c.at(memory.data());
        run_loop(result);
        c.assign(result);
    }

    /// As Cᵀ = Bᵀ Aᵀ, whose output is row-major.
    void run_kernel() const {
        const Tensor d = c.transposed_tensor();
        gemm(b.transposed_tensor(), a.transposed_tensor(), d, {.alpha = alpha, .beta = beta, .c = d});
    }

    void run_on_copies() const {
        std::vector<Real> memory(static_cast<std::size_t>(a.elements() + b.elements() + c.elements()));
        const Matrices copies{alpha, beta, a.at(memory.data()), b.at(memory.data() + a.elements()),
                              c.at(memory.data() + a.elements() + b.elements())};
        copies.a.assign(a);
        copies.b.assign(b);
        if (beta != 0) {
            copies.c.assign(c);
        }
        copies.run_kernel();
        c.assign(copies.c);
    }
};

void warn_once(const char* reason) {
    static std::atomic_flag warned;
    if (!warned.test_and_set()) {
        std::ignore =
            std::fprintf(stderr,
                         "tilework: a BLAS product runs as a slow loop, in which C must not overlap A "
                         "or B, because: %s\n",
                         reason);
    }
}

/// The kernels check and allocate before they write, so C is intact for each further attempt.
template <class Real>
Route multiply(const Matrices<Real>& matrices) {
    const std::int64_t outputs = matrices.c.elements();
    if (outputs <= tiny_multiplications && outputs * matrices.a.columns <= tiny_multiplications) {
        matrices.run_tiny();
        return Route::tiny;
    }
    try {
        try {
            matrices.run_kernel();
            return Route::kernel;
        } catch (const InvalidArgument&) {
            // C overlaps a factor, or a matrix is misaligned.
            matrices.run_on_copies();
            return Route::copies;
        }
    } catch (const std::exception& failure) {
        warn_once(failure.what());
    }
    matrices.run_loop(matrices.c);
    return Route::fallback;
}

} // namespace

template <class Real>
void compute(const Product<Real>& product) {
    const Matrices<Real> matrices{product.alpha, product.beta,
                                  view(product.a, product.m, product.k, product.lda, product.transpose_a),
                                  view(product.b, product.k, product.n, product.ldb, product.transpose_b),
                                  view(product.c, product.m, product.n, product.ldc, false)};
    Route route = Route::no_product;
    if (product.reads_factors()) {
        route = multiply(matrices);
    } else if (product.writes_c()) {
        matrices.scale_c();
    }
    // Threads would otherwise contend for the counters in every call.
    if (logs) {
        ++calls[static_cast<std::size_t>(route)];
    }
}

template void compute(const Product<float>&);
template void compute(const Product<double>&);

} // namespace tilework::blas
