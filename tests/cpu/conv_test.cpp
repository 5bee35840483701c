// Convolutions on every kernel of every instruction set.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <omp.h>

#include <random>

#include "cpu/conv_job.hpp"

namespace tilework::cpu_test {
namespace {

using detail::Direction;
using detail::Grid;
using testing::Contains;
using testing::HasSubstr;
using enum Arrangement;
using enum Direction;

constexpr std::array directions = {forward, backward_data, backward_weight};

/// Small, with every geometry and arrangement.
ConvForm random_form(std::minstd_rand& random) {
    const auto up_to = [&](std::int64_t most) { return static_cast<std::int64_t>(random() % most) + 1; };
    const auto arrangement = [&] {
        return static_cast<Arrangement>(up_to(2) == 1 ? up_to(2) - 1 : up_to(5) - 1);
    };
    ConvForm form{.direction = directions[random() % 3],
                  .images = up_to(3),
                  .x = arrangement(),
                  .w = arrangement(),
                  .y = arrangement()};
    form.groups = up_to(2) == 1 ? 1 : up_to(up_to(19));
    form.channels = up_to(up_to(form.groups > 1 ? 4 : 20));
    form.filters = up_to(up_to(form.groups > 1 ? 4 : 20));
    const std::int64_t axes = up_to(3);
    for (std::int64_t axis = 0; axis < 3; ++axis) {
        const bool used = axis >= 3 - axes;
        form.pixels[axis] = used ? up_to(axes == 1 ? 40 : axes == 2 ? 11 : 5) : 1;
        form.taps[axis] = used ? up_to(axes == 3 ? 3 : 5) : 1;
        form.geometry.stride[axis] = used ? up_to(up_to(4)) : 1;
        form.geometry.dilation[axis] = used ? up_to(up_to(3)) : 1;
        form.geometry.padding[axis] = used ? up_to(up_to(5)) - 1 : 0;
    }
    return form;
}

TEST(Convolutions, AreExactInEveryGeometryArrangementAndType) {
    constexpr std::array types = {DType::f32,  DType::f32, DType::f64, DType::f16,
                                  DType::bf16, DType::i8,  DType::u8};
    std::minstd_rand random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (int index = 0; index < 1000 && !HasFailure(); ++index) {
        ConvForm form = random_form(random);
        form.first = form.second = types[random() % (form.direction == backward_weight ? 5 : 7)];
        if (is_integer(form.first)) {
            form.second = types[5 + random() % 2];
        }
        ConvJob job(form);
        if (random() % 2 == 0) {
            job.add_epilogue();
        }
        job.expect_exact();
    }
}

TEST(Convolutions, CrossBlocksAndPiecesOfEveryKindOfWord) {
    for (const Direction direction : directions) {
        for (const Arrangement arrangement : {channels_first, channels_last}) {
            for (const DType dtype : {DType::f32, DType::f64, DType::bf16, DType::u8}) {
                if (direction != backward_weight || !is_integer(dtype)) {
                    ConvJob({.direction = direction,
                             .first = dtype,
                             .channels = 131,
                             .filters = 9,
                             .pixels = {1, 13, 17},
                             .x = arrangement})
                        .expect_exact();
                }
            }
            ConvJob({.direction = direction,
                     .images = 1,
                     .channels = 70,
                     .filters = 200,
                     .pixels = {1, 5, 7},
                     .x = arrangement})
                .expect_exact();
        }
    }
}

TEST(Convolutions, HaveEveryVariant) {
    const auto kernels = [](const ConvForm& form) { return ConvJob(form).expect_exact(); };
    const auto last = kernels({.channels = 20, .filters = 3});
    EXPECT_THAT(last, testing::IsSupersetOf({"cpu_portable_conv_packed_4x8",
                                             "cpu_portable_conv_transposed_packed_4x8",
                                             "cpu_portable_conv_transposed_dot_4x3"}));
    EXPECT_THAT(kernels({.filters = 3, .x = channels_first}), Contains("cpu_portable_conv_streamed_4x8"));
    EXPECT_THAT(kernels({.first = DType::bf16}), Contains("cpu_tile_model_conv_packed_32x32"));
    EXPECT_THAT(kernels({.first = DType::i8}), Contains("cpu_byte_model_conv_packed_2x8"));
}

TEST(Convolutions, ReadBroadcastInputs) {
    for (const Direction direction : directions) {
        for (std::size_t axis = 0; axis < Grid::rank; ++axis) {
            ConvJob job({.direction = direction,
                         .groups = 3,
                         .channels = 2,
                         .filters = 2,
                         .pixels = {3, 4, 5},
                         .taps = {2, 3, 3}});
            for (Grid* const grid : {&job.problem.x, &job.problem.w, &job.problem.y}) {
                grid->strides[axis] *= grid == &job.problem.output() ? 1 : 0;
            }
            job.expect_exact();
        }
    }
}

TEST(Convolutions, FinishSumsOfZeroForEmptyInputs) {
    for (const std::int64_t groups : {1, 9}) {
        for (const ConvForm& form :
             {ConvForm{.groups = groups, .channels = 0, .filters = 1},
              ConvForm{.groups = groups, .channels = 1, .filters = 1, .pixels = {1, 0, 4}},
              ConvForm{.direction = backward_data, .groups = groups, .channels = 1, .filters = 0},
              ConvForm{.direction = backward_weight,
                       .groups = groups,
                       .images = 0,
                       .channels = 1,
                       .filters = 1}}) {
            ConvJob job(form);
            job.expect_exact();
            job.add_epilogue();
            job.expect_exact();
        }
    }
}

TEST(Convolutions, AddSlicesOfPixelsForTheWeights) {
    for (const std::int64_t groups : {1, 2}) {
        ConvJob job({.direction = backward_weight,
                     .groups = groups,
                     .images = 3,
                     .channels = 2,
                     .filters = 3,
                     .pixels = {1, 60, 70},
                     .w = channels_first});
        job.add_epilogue();
        job.expect_exact();
    }
}

TEST(Convolutions, GiveTheSameBitsOnAnyNumberOfThreads) {
    const int usual = omp_get_max_threads();
    for (const Direction direction : directions) {
        for (const ConvForm& form :
             {ConvForm{.direction = direction, .channels = 3, .filters = 8, .pixels = {1, 70, 70}},
              ConvForm{.direction = direction, .channels = 40, .filters = 24, .x = channels_first},
              ConvForm{.direction = direction,
                       .groups = 12,
                       .channels = 1,
                       .filters = 1,
                       .pixels = {1, 50, 50}}}) {
            const ConvJob job(form);
            job.fill_with_fractions();
            job.on_every_kernel([&](const std::string& kernel, const ConvJob::Run& run) {
                omp_set_num_threads(1);
                const auto serial = run();
                omp_set_num_threads(5);
                EXPECT_TRUE(run() == serial) << kernel;
            });
        }
    }
    omp_set_num_threads(usual);
}

} // namespace
} // namespace tilework::cpu_test
