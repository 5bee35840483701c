// Batches, groups, gates and sinks, on every kernel.
#include <gtest/gtest.h>
#include <omp.h>

#include <cmath>

#include "cpu/job.hpp"

namespace tilework::cpu_test {
namespace {

using enum DType;
using enum detail::Sink::Kind;
using Axis = detail::Groups::Axis;
using detail::Operation;

/// With 4-bit types, odd offsets start inside a byte.
const std::vector<std::pair<DType, DType>> pairs = {{f32, f32}, {bf16, bf16}, {i8, u8}, {e2m1, e2m1}};

TEST(Batches, RunEachMatrix) {
    for (const auto& [a, b] : pairs) {
        for (const Order order :
             {Order::rows, Order::columns, Order::reversed_with_gaps, Order::batch_innermost}) {
            Job({a, b, 9, 21, 40, order, order, 3}).expect_exact();
        }
        Job many({a, b, 2, 3, 4, Order::rows, Order::rows, 501});
        many.problem.a.batch_stride = 0;
        many.apply(Operation::add, 0, many.operand(f16));
        many.expect_exact();
    }
}

TEST(Groups, AlongMMayBeEmptyUnevenAndEndEarly) {
    for (const auto& [a, b] : pairs) {
        for (const Order order : {Order::rows, Order::columns}) {
            for (const auto& ends : {std::vector{0, 17, 17, 18, 101}, {1, 2, 3, 70, 70}, {0, 0, 0, 0, 0}}) {
                Job job({a, b, 101, 21, 50, order, order, 5});
                job.set_output(f32, order);
                job.group(Axis::m, ends);
                job.expect_exact();
                job.add_sink(amax, job.apply(Operation::add, 0, job.operand(bf16)), f32);
                job.expect_exact();
            }
        }
    }
}

TEST(Groups, AlongMMayOutnumberTheRows) {
    for (const Order order : {Order::rows, Order::columns}) {
        Job job({f32, f32, 4, 21, 50, order, order, 6});
        job.group(Axis::m, {0, 0, 3, 3, 4, 4});
        job.expect_exact();
    }
}

TEST(Groups, AlongKMayBeEmptyAndOdd) {
    for (const auto& [a, b] : pairs) {
        for (const Order a_order : {Order::rows, Order::columns}) {
            for (const Order b_order : {Order::rows, Order::columns}) {
                Job job({a, b, 13, 21, 1500, a_order, b_order, 4});
                job.group(Axis::k, {17, 17, 18, 1491});
                job.expect_exact();
            }
        }
    }
}

TEST(Groups, KeepTheirBlockScales) {
    Job job({e4m3, e4m3, 200, 21, 70, Order::columns, Order::columns, 3});
    job.scale_a(f32, 128, 32);
    job.scale_b(f32, 1, 64);
    job.group(Axis::m, {3, 133, 200});
    job.expect_exact();
}

TEST(Gates, PairTheHalvesOfB) {
    for (const auto& [a, b] : pairs) {
        for (const Order order : {Order::rows, Order::columns}) {
            for (const auto& [m, n, k] : {std::array{37, 71, 50}, {3, 21, 2700}, {40, 1, 9}}) {
                Job job({a, b, m, n, k, Order::rows, order, 2, true});
                job.set_output(f32, order);
                job.add_sink(store, 1, bf16);
                job.expect_exact();
            }
        }
    }
}

TEST(Gates, MaySplitABlockOfScales) {
    for (const Order order : {Order::rows, Order::columns}) {
        Job job({bf16, i4, 5, 99, 70, Order::rows, order, 1, true});
        job.scale_b(f16, 128, 32);
        job.expect_exact();
    }
}

void add_every_reduction(Job& job, int step, bool continues) {
    job.add_sink(amax, step, f32, continues);
    job.add_sink(row_sums, step, f64, continues);
    job.add_sink(column_sums, step, f32, continues);
    job.add_sink(column_sums, step, f64, continues, true);
}

TEST(Sinks, ReduceOnlyWhatIsInsideTheOutput) {
    // The last has slices of K.
    for (const auto& [m, n, k, batches] : {std::array{150, 171, 40, 2}, {1, 1100, 9, 3}, {5, 21, 8300, 1}}) {
        for (const DType dtype : {bf16, f64}) {
            Job job({dtype, dtype, m, n, k, Order::rows, Order::columns, batches});
            // This makes something of the zeros that pad a row.
            const int shifted = job.apply(Operation::subtract, 0, job.constant(100));
            add_every_reduction(job, shifted, false);
            add_every_reduction(job, 0, true);
            job.add_sink(store, shifted, f32);
            job.expect_exact();
        }
    }
}

TEST(Sinks, PassNanOnToAmax) {
    Job job({f32, f32, 70, 90, 300});
    set(job.a.matrix, 0, 33, 0, -NAN);
    job.add_sink(amax, 0, f32, true);
    job.on_every_kernel([&](const std::string& kernel, const auto& run) {
        run();
        EXPECT_TRUE(std::isnan(get(job.problem.epilogue.sinks[0].matrix, 0, 0, 0))) << kernel;
    });
}

TEST(Sinks, GiveTheSameBitsWithAnyNumberOfThreads) {
    const int usual_threads = omp_get_max_threads();
    for (const auto& [m, n, k] : {std::array{150, 171, 90}, {5, 600, 8300}}) {
        Job job({f32, f32, m, n, k});
        add_every_reduction(job, job.apply(Operation::multiply, 0, job.constant(0.1)), false);
        job.on_every_kernel([&](const std::string& kernel, const auto& run) {
            const auto run_with = [&](int threads) {
                omp_set_num_threads(threads);
                run();
                return job.output_bytes();
            };
            EXPECT_TRUE(run_with(1) == run_with(3)) << kernel;
        });
    }
    omp_set_num_threads(usual_threads);
}

} // namespace
} // namespace tilework::cpu_test
