// Every kernel of every instruction set that this processor has, against exact results.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "backend/cpu/processor.hpp"
#include "cpu/product.hpp"

namespace tilework::cpu_test {
namespace {

class Kernels : public testing::TestWithParam<DType> {};

INSTANTIATE_TEST_SUITE_P(Cpu, Kernels, testing::Values(DType::f32, DType::f64, DType::f16, DType::bf16),
                         [](const auto& test) { return std::string(name(test.param)); });

void expect_exact_from_every_kernel(const Product& product, Layout d_layout = Layout::rows) {
    const HostMatrix expected = product.expected(d_layout);
    for (const std::string& kernel : product.kernels(expected)) {
        const HostMatrix d = product.output(d_layout);
        const Plan plan = product.plan(d, {.kernel = kernel});
        ASSERT_EQ(plan.kernel(), kernel);
        plan.run();
        ASSERT_TRUE(d.bytes() == expected.bytes()) << kernel << " at " << product.shape;
    }
}

TEST_P(Kernels, CoverEveryEdgeOfTheRegisterTile) {
    for (std::int64_t m = 1; m <= 9; ++m) {
        for (const std::int64_t n : {1, 2, 3, 7, 8, 9, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 113}) {
            for (const Layout b_layout : {Layout::rows, Layout::columns}) {
                expect_exact_from_every_kernel({GetParam(), {m, n, 37}, Layout::rows, b_layout});
            }
        }
    }
}

TEST_P(Kernels, CoverEveryTailOfK) {
    for (std::int64_t k = 0; k <= 34; ++k) {
        for (const Layout layout : {Layout::rows, Layout::columns}) {
            expect_exact_from_every_kernel({GetParam(), {19, 21, k}, layout, layout});
        }
    }
}

TEST_P(Kernels, TakeAnyStrides) {
    const auto layouts = {Layout::rows, Layout::columns, Layout::reversed_with_gaps,
                          Layout::one_row_repeated};
    for (const Layout a_layout : layouts) {
        for (const Layout b_layout : layouts) {
            const Product product(GetParam(), {29, 83, 50}, a_layout, b_layout);
            for (const Layout d_layout : {Layout::rows, Layout::columns, Layout::reversed_with_gaps}) {
                expect_exact_from_every_kernel(product, d_layout);
            }
        }
    }
}

TEST_P(Kernels, CrossTheBoundariesOfBlocksAndTiles) {
    // No block holds this many elements, whatever the machine.
    const std::int64_t beyond_cache = detail::cpu::caches().level2_bytes / 4;
    for (const Shape shape : {Shape{7, beyond_cache / 200, 801}, Shape{5, 3, beyond_cache + 1},
                              Shape{2, beyond_cache / 8 + 3, 19}, Shape{1100, 1030, 3}, Shape{70, 150, 1100},
                              Shape{9, 530, 8300}, Shape{300, 3, 8300}}) {
        expect_exact_from_every_kernel({GetParam(), shape, Layout::rows, Layout::columns});
        expect_exact_from_every_kernel({GetParam(), shape, Layout::columns, Layout::rows});
    }
}

void expect_exact_when_output_is_operand(const Product& product) {
    const Shape& shape = product.shape;
    HostMatrix bias(DType::f32, 1, shape.n);
    HostMatrix scale(DType::bf16, shape.m, 1);
    bias.fill(Values::integers, 3);
    scale.fill(Values::integers, 4);

    constexpr unsigned seed_of_d = 5;
    HostMatrix before = product.output();
    before.fill(Values::integers, seed_of_d);
    HostMatrix expected = product.output();
    for (std::int64_t row = 0; row < shape.m; ++row) {
        for (std::int64_t column = 0; column < shape.n; ++column) {
            const double scaled = product.sum(row, column) * scale.at(row, 0) + bias.at(0, column);
            expected.set(row, column, std::abs(scaled) + 0.5 * before.at(row, column));
        }
    }
    for (const std::string& kernel : product.kernels(before)) {
        HostMatrix d = product.output();
        d.fill(Values::integers, seed_of_d);
        const Expression epilogue = abs(acc * scale.tensor() + bias.tensor()) + 0.5 * Expression(d.tensor());
        product.plan(d, {.epilogue = epilogue, .kernel = kernel}).run();
        EXPECT_TRUE(d.bytes() == expected.bytes()) << kernel << " at " << shape;
    }
}

TEST_P(Kernels, KeepPartialSumsOutOfAnOutputThatIsAlsoAnOperand) {
    // The first has several blocks of K, and the second has slices too.
    for (const Shape shape : {Shape{23, 150, 2500}, Shape{7, 40, 8300}}) {
        for (const Layout b_layout : {Layout::rows, Layout::columns}) {
            expect_exact_when_output_is_operand({GetParam(), shape, Layout::rows, b_layout});
        }
    }
}

TEST_P(Kernels, ReadNothingPastTheEndOfAFactor) {
    const std::int64_t page = sysconf(_SC_PAGESIZE);
    auto* const memory =
        static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    ASSERT_EQ(mprotect(memory + page, page, PROT_NONE), 0);
    constexpr std::int64_t size = 19;
    const Tensor zeros(memory + page - size * size * size_in_bytes(GetParam()), GetParam(), {size, size});
    for (const Layout a_layout : {Layout::rows, Layout::columns}) {
        for (const Layout b_layout : {Layout::rows, Layout::columns}) {
            const Product like(GetParam(), {size, size, size}, a_layout, b_layout);
            for (const std::string& kernel : like.kernels(like.output())) {
                const HostMatrix d = like.output();
                gemm(a_layout == Layout::rows ? zeros : zeros.transposed(),
                     b_layout == Layout::rows ? zeros : zeros.transposed(), d.tensor(), {.kernel = kernel});
                EXPECT_EQ(d.at(size - 1, size - 1), 0) << kernel;
            }
        }
    }
    munmap(memory, 2 * page);
}

TEST(Offsets, ReachPastFourGibibytes) {
    // Only the pages that are touched take memory.
    constexpr std::int64_t size = 20;
    constexpr std::int64_t stride = (std::int64_t{1} << 28) + 16;
    constexpr std::size_t bytes = size * stride * sizeof(float);
    void* const memory =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        GTEST_SKIP() << "the system does not overcommit memory";
    }
    auto* const values = static_cast<float*>(memory);
    for (std::int64_t row = 0; row < size; ++row) {
        std::fill_n(values + row * stride, size, static_cast<float>(row));
    }
    const Tensor a(values, DType::f32, {size, size}, {stride, 1}, Device{});
    const Tensor d(values + size, DType::f32, {size, size}, {stride, 1}, Device{});
    float& corner = values[(size - 1) * stride + 2 * size - 1];
    for (const Layout layout : {Layout::rows, Layout::columns}) {
        const Product like(DType::f32, {size, size, size}, Layout::rows, layout);
        for (const std::string& kernel : like.kernels(like.output())) {
            corner = 0;
            gemm(a, layout == Layout::rows ? a : a.transposed(), d, {.kernel = kernel});
            EXPECT_EQ(corner, (size - 1) * (size - 1) * (layout == Layout::rows ? size / 2 : size)) << kernel;
        }
    }
    munmap(memory, bytes);
}

} // namespace
} // namespace tilework::cpu_test
