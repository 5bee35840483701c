// The overlap tests on views of several axes, against a list of their bytes.
#include "core/footprint.hpp"

#include <algorithm>
#include <random>
#include <set>

#include <gtest/gtest.h>

namespace tilework::test {
namespace {

using detail::Footprint;

Tensor random_view(std::mt19937& random, DType dtype) {
    const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
    const bool is_packed = size_in_bits(dtype) < 8;
    Dimensions shape;
    Dimensions strides;
    for (int axes = between(0, 4); axes > 0; --axes) {
        shape.push_back(between(1, 4));
        strides.push_back(is_packed ? (axes == 1 ? 1 : 2 * between(-12, 12)) : between(-12, 12));
    }
    const std::intptr_t address = 4096 + 4 * between(0, 20);
    return {reinterpret_cast<const void*>(address), dtype, shape, strides, Device{}};
}

std::multiset<std::int64_t> bytes_in(const Tensor& view) {
    const int bits = size_in_bits(view.dtype());
    std::multiset<std::int64_t> bytes;
    for (std::int64_t position = 0; position < view.elements(); ++position) {
        std::int64_t bit = 8 * reinterpret_cast<std::intptr_t>(view.data());
        std::int64_t rest = position;
        for (int axis = 0; axis < view.rank(); rest /= view.shape()[axis++]) {
            bit += rest % view.shape()[axis] * view.strides()[axis] * bits;
        }
        for (int part = 0; part < bits; part += 8) {
            bytes.insert((bit + part) / 8);
        }
    }
    return bytes;
}

TEST(Footprints, AgreeWithAListOfTheBytes) {
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
    for (int round = 0; round < 20'000; ++round) {
        const Tensor x = random_view(random, round % 2 == 0 ? DType::f16 : DType::i8);
        const Tensor y = random_view(random, round % 3 == 0 ? DType::f32 : DType::i4);
        const auto of_x = bytes_in(x);
        const auto of_y = bytes_in(y);
        ASSERT_EQ(Footprint(x).overlaps_itself(), std::ranges::adjacent_find(of_x) != of_x.end()) << round;
        ASSERT_EQ(Footprint(x).overlaps(Footprint(y)),
                  std::ranges::any_of(of_x, [&](std::int64_t byte) { return of_y.contains(byte); }))
            << round;
        const detail::Span span = Footprint(y).span();
        ASSERT_EQ(reinterpret_cast<std::intptr_t>(y.data()) + span.offset, *of_y.begin()) << round;
        ASSERT_EQ(span.bytes, *of_y.rbegin() + 1 - *of_y.begin()) << round;
    }
}

} // namespace
} // namespace tilework::test
