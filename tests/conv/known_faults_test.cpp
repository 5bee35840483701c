// Inputs that broke other libraries, with values worked out without the reference.
#include <gmock/gmock.h>

#include "conv/cases.hpp"
#include "support/far_rows.hpp"

namespace tilework::test {
namespace {

using enum DType;
using testing::ElementsAre;

double one(std::int64_t /*element*/) {
    return 1;
}

using KnownFaults = CaseTest;

TEST_P(KnownFaults, OneChannelDoesNotHideTheLayout) {
    const GuardedTensor x(device(), f16, {1, 1, 4, 4}, planar, one);
    const GuardedTensor w(device(), f16, {2, 1, 3, 3}, {}, one);
    for (const Layout& layout : {planar, Layout{}}) {
        const GuardedTensor y(device(), f16, {1, 2, 4, 4}, layout);
        conv(x.tensor(), w.tensor(), y.tensor(), {.padding = {1}});
        EXPECT_THAT(y.values(), testing::ElementsAreArray({4, 4, 6, 6, 6, 6, 4, 4, 6, 6, 9, 9, 9, 9, 6, 6,
                                                           6, 6, 9, 9, 9, 9, 6, 6, 4, 4, 6, 6, 6, 6, 4, 4}));
    }
}

TEST_P(KnownFaults, DilationSpreadsTheTaps) {
    const GuardedTensor x(device(), f16, {1, 1, 8}, {},
                          [](std::int64_t pixel) { return static_cast<double>(pixel); });
    const GuardedTensor w(device(), f16, {1, 1, 3}, {}, one);
    const GuardedTensor y(device(), f16, {1, 1, 4});
    conv(x.tensor(), w.tensor(), y.tensor(), {.dilation = {2}});
    EXPECT_THAT(y.values(), ElementsAre(6, 9, 12, 15));
}

TEST_P(KnownFaults, GapsBetweenTheOutputsRowsStay) {
    const GuardedTensor x(device(), f16, {1, 1, 4, 6}, {}, one);
    const GuardedTensor w(device(), f16, {1, 1, 1, 3}, {}, one);
    const GuardedTensor rows(device(), f16, {1, 1, 4, 8}, {}, [](std::int64_t) { return -7; });
    conv(x.tensor(), w.tensor(), {rows.tensor().data(), f16, {1, 1, 4, 4}, {32, 1, 8, 1}, device()});
    const std::vector<double> found = rows.values();
    for (std::size_t element = 0; element < found.size(); ++element) {
        EXPECT_EQ(found[element], element % 8 < 4 ? 3 : -7) << element;
    }
}

TEST_P(KnownFaults, OffsetsPast32BitsReachTheirImages) {
    const FarRows memory(device(), f16);
    const auto images_at = [&](const Tensor& rows) {
        return Tensor(rows.data(), f16, {FarRows::rows, 8, 2}, {FarRows::pitch, 1, 8}, device());
    };
    const Tensor x = images_at(
        memory.fill(0, [](std::int64_t image, std::int64_t) { return static_cast<double>(image + 1); }));
    const Tensor y = images_at(memory.fill(64, all(not_a_number)));
    const GuardedTensor w(device(), f16, {8, 8, 3}, {}, one);
    conv(x, w.tensor(), y, {.padding = {1}});
    synchronize(device());
    for (std::int64_t element = 0; element < FarRows::rows * FarRows::columns; ++element) {
        const std::int64_t image = element / FarRows::columns;
        ASSERT_EQ(memory.at(64, image, element % FarRows::columns), 16 * (image + 1)) << element;
    }

    // 16 × (1 + 4 + 9 + 16 + 25) for each pixel that a tap joins to another.
    const GuardedTensor dw(device(), f16, {8, 8, 3});
    conv_backward_weight(y, x, dw.tensor(), {.padding = {1}});
    const std::vector<double> found = dw.values();
    for (std::size_t element = 0; element < found.size(); ++element) {
        ASSERT_EQ(found[element], element / 8 % 3 == 1 ? 1760 : 880) << element;
    }
}

TEST_P(KnownFaults, F32IsNotRoundedToTf32Unasked) {
    const GuardedTensor x(device(), f32, {1, 1, 2}, {}, [](std::int64_t) { return 1024.5; });
    const GuardedTensor w(device(), f32, {1, 1, 2}, {}, one);
    const GuardedTensor y(device(), f32, {1, 1, 1});
    conv(x.tensor(), w.tensor(), y.tensor());
    EXPECT_THAT(y.values(), ElementsAre(2049));
}

const std::vector<Case> plain = {{"plain", {}, full("sm_90a")}};

TW_ON_HARDWARE(KnownFaults, plain);
TW_ON_DEVICES(full_emu, KnownFaults, emulated(plain, false));

using RdnaApus = CaseTest;

TEST_P(RdnaApus, AreNotLeftOut) {
    expect_right({.data = Data::reals});
    EXPECT_THAT(Call(device(), {}).plan().instruction(), testing::StartsWith("wmma"));
}

TW_ON_NAMED_EMULATORS(RdnaApus,
                      by_default_on({full("gfx1150"), quick("gfx1151"), full("gfx1152"), full("gfx1153")},
                                    {{"f16_3x3", {}}}));

} // namespace
} // namespace tilework::test
