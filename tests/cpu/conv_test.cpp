// Convolutions on every kernel of every instruction set.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <omp.h>

#include <algorithm>
#include <limits>
#include <random>

#include "backend/cpu/scratch.hpp"
#include "cpu/conv_job.hpp"
#include "cpu/job.hpp"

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
    std::minstd_rand random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
    for (int index = 0; index < 1000 && !HasFailure(); ++index) {
        ConvForm form = random_form(random);
        form.first = form.second = types[random() % (form.direction == backward_weight ? 5 : 7)];
        if (tilework::is_integer(form.first)) {
            form.second = types[5 + random() % 2];
        }
        ConvJob job(form);
        if (random() % 2 == 0) {
            job.add_epilogue();
        }
        job.expect_exact();
    }
}

TEST(LargeConvolutions, CrossBlocksAndPiecesOfEveryKindOfWord) {
    for (const Direction direction : directions) {
        for (const Arrangement arrangement : {channels_first, channels_last}) {
            for (const DType dtype : {DType::f32, DType::f64, DType::bf16, DType::u8}) {
                if (direction != backward_weight || !tilework::is_integer(dtype)) {
                    ConvJob({.direction = direction,
                             .first = dtype,
                             .images = 1,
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
    EXPECT_THAT(last, testing::IsSupersetOf(
                          {"cpu_portable_conv_packed_4x8", "cpu_portable_conv_transposed_packed_4x8",
                           "cpu_portable_conv_transposed_dot_4x3", "cpu_portable_conv_direct_groups",
                           "cpu_portable_conv_direct_pixels"}));
    EXPECT_THAT(kernels({.filters = 3, .x = channels_first}), Contains("cpu_portable_conv_streamed_4x8"));
}

TEST(Convolutions, RunOnEveryInstructionSet) {
    std::set<std::string> kernels = ConvJob({.first = DType::bf16}).expect_exact();
    kernels.merge(ConvJob({.first = DType::i8}).expect_exact());
    for (const detail::cpu::InstructionSet& set : sets_under_test()) {
        if (set.present) {
            EXPECT_THAT(kernels,
                        Contains(testing::StartsWith("cpu_" + std::string(set.name) + "_conv_packed")));
        }
    }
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
        EXPECT_THAT(job.portable_plan(), Contains(HasSubstr("slices, which are added in order")));
    }
}

TEST(Convolutions, ChooseTheDirectKernelsOnlyForNarrowGroups) {
    for (const Direction direction : directions) {
        const auto kernel = [&](std::int64_t groups, std::int64_t channels, Arrangement arrangement) {
            return ConvJob({.direction = direction,
                            .groups = groups,
                            .images = 1,
                            .channels = channels,
                            .filters = channels,
                            .pixels = {1, 24, 32},
                            .x = arrangement})
                .portable_plan()
                .front();
        };
        EXPECT_EQ(kernel(32, 1, channels_last), "cpu_portable_conv_direct_groups");
        EXPECT_THAT(kernel(32, 1, channels_first), HasSubstr("direct"));
        EXPECT_THAT(kernel(1, 48, channels_last), HasSubstr("packed"));
        EXPECT_THAT(kernel(1, 48, channels_first), HasSubstr("packed"));
    }
    const ConvJob to_rgb({.direction = backward_data,
                          .channels = 3,
                          .filters = 32,
                          .pixels = {1, 48, 64},
                          .x = channels_first});
    EXPECT_EQ(to_rgb.portable_plan().front(), "cpu_portable_conv_direct_pixels");
}

TEST(Convolutions, NoteWhatIsSlower) {
    const auto plan = [](ConvForm form) {
        form.channels = form.filters = 24;
        return ConvJob(form).portable_plan();
    };
    EXPECT_THAT(plan({}), testing::ElementsAre("cpu_portable_conv_packed_4x8",
                                               "the windows are gathered as they are packed"));
    EXPECT_THAT(plan({.x = reversed_with_gaps, .w = channels_last}), Contains(HasSubstr("copied singly")));
    EXPECT_THAT(plan({.w = channels_first}), Contains("w is copied an element at a time"));
    EXPECT_THAT(plan({.y = reversed_with_gaps}), Contains("the output is written an element at a time"));
    EXPECT_THAT(plan({.first = DType::f16}), Contains("f16 is widened to f32"));
    EXPECT_THAT(plan({.direction = backward_data, .geometry = {.stride = {1, 2, 2}}}),
                Contains(HasSubstr("4 phases")));
}

TEST(Convolutions, KeepAnInfinityFromTheWeightsThatDoNotMeetIt) {
    // The lanes past the last window would reach the last column with the first tap.
    for (const std::int64_t width : {7, 18}) {
        const ConvJob job({.direction = backward_weight,
                           .channels = 1,
                           .filters = 1,
                           .pixels = {1, 4, width},
                           .geometry = {},
                           .x = channels_first});
        ConvJob::fill(job.problem.y, 1);
        ConvJob::fill(slice(job.problem.x, Grid::width, width - 1, 1),
                      std::numeric_limits<double>::infinity());
        EXPECT_THAT(job.expect_exact(), Contains("cpu_portable_conv_direct_pixels"));
    }
}

TEST(Convolutions, SumBytesExactlyPastWhatF32Holds) {
    for (const std::int64_t taps : {258, 259}) {
        const ConvJob job({.first = DType::u8,
                           .groups = 3,
                           .channels = 1,
                           .filters = 1,
                           .pixels = {1, 1, 270},
                           .taps = {1, 1, taps},
                           .geometry = {}});
        ConvJob::fill(job.problem.x, 255);
        ConvJob::fill(job.problem.w, 255);
        EXPECT_THAT(job.expect_exact(), Contains("cpu_portable_conv_direct_groups"));
    }
}

TEST(LargeConvolutions, CrossPatchesAndBlocksOfGroups) {
    for (const Direction direction : directions) {
        for (const Arrangement arrangement : {channels_first, channels_last}) {
            for (const ConvForm& form : {ConvForm{.direction = direction,
                                                  .groups = 171,
                                                  .channels = 1,
                                                  .filters = 1,
                                                  .pixels = {1, 21, 23},
                                                  .x = arrangement},
                                         ConvForm{.direction = direction,
                                                  .groups = 9,
                                                  .images = 1,
                                                  .channels = 2,
                                                  .filters = 2,
                                                  .pixels = {1, 90, 101},
                                                  .geometry = {{1, 2, 1}, {1, 1, 30}, {0, 1, 30}},
                                                  .x = arrangement},
                                         ConvForm{.direction = direction,
                                                  .images = 1,
                                                  .channels = 2,
                                                  .filters = 1,
                                                  .pixels = {1, 2, 40'000},
                                                  .taps = {1, 1, 3},
                                                  .geometry = {.padding = {0, 0, 2}},
                                                  .x = arrangement}}) {
                EXPECT_THAT(ConvJob(form).expect_exact(),
                            testing::IsSupersetOf(
                                {"cpu_portable_conv_direct_groups", "cpu_portable_conv_direct_pixels"}));
            }
        }
    }
}

TEST(LargeConvolutions, TouchFarLessScratchThanTheUnfoldedInput) {
    // Unfolded, x would take 50 MiB.
    constexpr std::size_t offered = std::size_t{24} << 20;
    constexpr std::size_t allowed = std::size_t{12} << 20;
    constexpr std::byte mark{0x5a};
    const int usual = omp_get_max_threads();
    omp_set_num_threads(1);
    for (const Direction direction : {forward, backward_weight}) {
        const ConvJob job({.direction = direction,
                           .images = 1,
                           .channels = 8,
                           .filters = 2,
                           .pixels = {1, 128, 160},
                           .taps = {1, 9, 9},
                           .geometry = {.padding = {0, 4, 4}}});
        const std::span scratch(detail::cpu::thread_scratch(offered), offered);
        std::ranges::fill(scratch, mark);
        job.on_every_kernel([&](const std::string& kernel, const ConvJob::Run& run) {
            run();
            ASSERT_EQ(detail::cpu::thread_scratch(1), scratch.data()) << kernel;
        });
        EXPECT_LT(std::ranges::count(scratch.first(allowed), mark), allowed);
        EXPECT_EQ(std::ranges::count(scratch.subspan(allowed), mark), offered - allowed);
    }
    omp_set_num_threads(usual);
}

TEST(LargeConvolutions, GiveTheSameBitsOnAnyNumberOfThreads) {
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
