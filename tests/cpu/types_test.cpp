// Every pair of types, block scales and every output, on every kernel.
#include <gtest/gtest.h>

#include <cmath>

#include "cpu/job.hpp"

namespace tilework::cpu_test {
namespace {

using enum DType;
using detail::Operation;

/// One for each way that words are made.
const std::vector<std::pair<DType, DType>> word_pairs = {{f32, f32}, {f64, f64}, {bf16, bf16},
                                                         {i8, i8},   {u8, i8},   {bf16, i4}};

TEST(Types, MultiplyInEveryPairAndOrder) {
    std::vector<std::pair<DType, DType>> pairs = {{f32, f32},   {f64, f64},   {f16, f16},
                                                  {bf16, bf16}, {e4m3, e5m2}, {e5m2fnuz, e4m3fnuz},
                                                  {e2m1, e2m1}, {e2m1, e4m3}};
    for (const DType narrow : {i8, u8, i4, e2m1, e4m3, e5m2fnuz}) {
        pairs.insert(pairs.end(), {{bf16, narrow}, {narrow, f16}});
    }
    for (const auto& [a, b] : pairs) {
        for (const Order a_order : {Order::rows, Order::columns, Order::reversed_with_gaps}) {
            for (const Order b_order : {Order::rows, Order::columns, Order::reversed_with_gaps}) {
                Job({a, b, 19, 29, 75, a_order, b_order}).expect_exact();
            }
        }
    }
}

TEST(Types, SumBytesExactlyInEveryPairing) {
    for (const DType a : {i8, u8}) {
        for (const DType b : {i8, u8}) {
            for (const Order a_order : {Order::rows, Order::columns, Order::reversed_with_gaps}) {
                for (const Order b_order : {Order::rows, Order::columns}) {
                    const Job job({a, b, 19, 29, 203, a_order, b_order});
                    job.a.fill(1, true);
                    job.b.fill(2, true);
                    job.expect_exact();
                }
            }
        }
    }
}

TEST(Types, WrapSumsOfBytesAndNeverSaturate) {
    constexpr std::int64_t k = 140'000;
    for (const DType a : {i8, u8}) {
        for (const DType b : {i8, u8}) {
            const Job job({a, b, 2, 3, k});
            const auto extreme = [](DType dtype) { return dtype == u8 ? 255 : -128; };
            job.a.for_each([&](auto... at) { set(job.a.matrix, at..., extreme(a)); });
            job.b.for_each([&](auto... at) { set(job.b.matrix, at..., extreme(b)); });
            job.on_every_kernel([&](const std::string& kernel, const auto& run) {
                run();
                EXPECT_EQ(get(job.problem.d, 0, 1, 2), static_cast<std::int32_t>(k * extreme(a) * extreme(b)))
                    << kernel;
            });
        }
    }
}

TEST(Types, WidenEveryCode) {
    for (const DType dtype : {e4m3, e5m2, e4m3fnuz, e5m2fnuz, e2m1, i4, i8, u8}) {
        const Job job({bf16, dtype, 1, 256 * 8 / size_in_bits(dtype), 1, Order::rows, Order::rows});
        set(job.a.matrix, 0, 0, 0, 1);
        for (int code = 0; code < 256; ++code) {
            static_cast<unsigned char*>(job.b.matrix.data)[code] = code;
        }
        job.on_every_kernel([&](const std::string& kernel, const auto& run) {
            run();
            job.b.for_each([&](auto... at) {
                const double expected = get(job.b.matrix, at...);
                const double actual = get(job.problem.d, at...);
                ASSERT_TRUE(actual == expected || (std::isnan(actual) && std::isnan(expected)))
                    << kernel << " makes " << actual << " of " << name(dtype) << " " << expected;
            });
        });
    }
}

TEST(Words, CoverEveryTailOfK) {
    for (const auto& [a, b] : word_pairs) {
        for (const std::int64_t k : {0, 1, 2, 3, 4, 5, 31, 32, 33, 63, 64, 65, 67}) {
            for (const Order order : {Order::rows, Order::columns}) {
                Job({a, b, 5, 19, k, order, order}).expect_exact();
            }
        }
    }
}

TEST(Words, CoverEveryEdgeOfTheRegisterTile) {
    for (const auto& [a, b] : word_pairs) {
        for (const std::int64_t m : {1, 2, 3, 4, 5, 6, 16, 17, 32, 48}) {
            for (const std::int64_t n : {2, 16, 17, 32, 48, 65}) {
                Job({a, b, m, n, 20}).expect_exact();
            }
        }
    }
}

TEST(Words, CrossTheBoundariesOfBlocksAndSlices) {
    for (const auto& [a, b] : word_pairs) {
        for (const auto& [m, n, k] : {std::array{35, 70, 4300}, {3, 1100, 300}, {2, 5, 34'000}}) {
            Job({a, b, m, n, k, Order::rows, Order::columns}).expect_exact();
            Job({a, b, m, n, k, Order::columns, Order::rows}).expect_exact();
        }
    }
}

TEST(BlockScales, ApplyToEitherFactorInEveryOrder) {
    for (const Order order : {Order::rows, Order::columns, Order::reversed_with_gaps}) {
        Job blocks({e4m3, e4m3, 131, 140, 290, order, order});
        blocks.scale_a(f32, 1, 128);
        blocks.scale_b(f64, 128, 128);
        blocks.expect_exact();

        Job microscaled({e2m1, e4m3, 9, 27, 100, order, order, 2});
        microscaled.scale_a(e8m0, 1, 32);
        microscaled.scale_b(e8m0, 1, 32);
        microscaled.expect_exact();

        for (const auto& [a, b] : {std::pair(bf16, i4), std::pair(f16, f16), std::pair(i8, u8)}) {
            Job weights({a, b, 3, 21, 2300, Order::rows, order});
            weights.scale_b(a == f16 ? bf16 : f16, 1, 64);
            weights.expect_exact();
        }
    }
}

TEST(BlockScales, MayBeDeeperThanABlockOfKOrThanKItself) {
    for (const auto& [k, depth] : {std::pair(7000, 4096), std::pair(7000, 32), std::pair(1, 32)}) {
        Job job({bf16, i4, 6, 7, k, Order::rows, k == 1 ? Order::rows : Order::columns});
        job.scale_b(f32, 1, depth);
        job.expect_exact();
    }
}

TEST(Outputs, TakeEveryTypeAndSaturate) {
    for (const DType input : {f16, i8}) {
        for (const DType output : {f64, f32, f16, bf16, e4m3, e5m2, e4m3fnuz, e5m2fnuz, i8, u8, i32}) {
            for (const Order order : {Order::rows, Order::reversed_with_gaps}) {
                Job job({input});
                job.set_output(output, order);
                job.expect_exact();
                job.apply(Operation::multiply, 0, job.constant(4.25));
                job.expect_exact();
            }
        }
    }
}

TEST(Operands, TakeEveryTypeInEitherPrecisionWhateverTheAccumulator) {
    for (const DType input : {f32, f64, i8}) {
        for (const DType real : {f32, f64}) {
            Job job({input});
            int sum = 0;
            for (const DType dtype :
                 {f64, f32, f16, bf16, e4m3, e5m2, e4m3fnuz, e5m2fnuz, e8m0, i8, u8, i32}) {
                sum = job.apply(Operation::add, sum, job.operand(dtype, static_cast<Order>(sum / 2 % 3)));
            }
            // Only f64 keeps the product beside this.
            job.apply(Operation::add, sum, job.constant(1 << 30));
            job.set_output(i32);
            job.problem.epilogue.real = real;
            job.expect_exact();
        }
    }
}

TEST(EpilogueFunctions, AgreeWithTheStandardLibraryOnEveryInstructionSet) {
    using enum Operation;
    // Those of two arguments get 0.75 as the second.
    const std::pair<Operation, double (*)(double)> functions[] = {
        {negate, [](double x) { return -x; }},
        {divide, [](double x) { return x / 0.75; }},
        {min, [](double x) { return std::min(x, 0.75); }},
        {max, [](double x) { return std::max(x, 0.75); }},
        {abs, [](double x) { return std::abs(x); }},
        {exp, [](double x) { return std::exp(x); }},
        {log, [](double x) { return std::log(x); }},
        {sqrt, [](double x) { return std::sqrt(x); }},
        {rsqrt, [](double x) { return 1 / std::sqrt(x); }},
        {erf, [](double x) { return std::erf(x); }},
        {tanh, [](double x) { return std::tanh(x); }},
        {sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
        {silu, [](double x) { return x / (1 + std::exp(-x)); }},
        {gelu, [](double x) { return x / 2 * std::erfc(-x / std::sqrt(2)); }},
        {gelu_tanh,
         [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); }},
    };
    for (const auto& [dtype, bound] : {std::pair(f32, 2e-6), std::pair(f64, 1e-14)}) {
        for (const auto& function : functions) {
            const double tolerance = bound;
            Job job({dtype, dtype, 1, 45, 1});
            set(job.a.matrix, 0, 0, 0, 1);
            job.b.for_each([&](auto batch, auto row, auto column) {
                set(job.b.matrix, batch, row, column, static_cast<double>(column - 22) / 17 + 0.01);
            });
            job.apply(function.first, 0, job.constant(0.75));
            job.on_every_kernel([&](const std::string& kernel, const auto& run) {
                run();
                job.b.for_each([&](auto... at) {
                    const double expected = function.second(get(job.b.matrix, at...));
                    const double actual = get(job.problem.d, at...);
                    ASSERT_TRUE(std::isnan(expected) ? std::isnan(actual)
                                                     : std::abs(actual - expected) <= tolerance)
                        << info(function.first).name << " on " << kernel << " gives " << actual << " for "
                        << expected;
                });
            });
        }
    }
}

} // namespace
} // namespace tilework::cpu_test
