// The emulator's im2col mode refuses the maps that the driver does. tests/conv checks what it loads.
#include <gmock/gmock.h>

#include "backend/emu/instructions/instructions.hpp"
#include "support/refusal.hpp"

namespace tilework::test {
namespace {

TEST(EmulatedIm2col, RefusesTheMapsThatTheDriverDoes) {
    const auto map = [](auto change) {
        detail::gpu::WindowDescription images{.data = nullptr,
                                              .element_bytes = 2,
                                              .axes = 2,
                                              .extents = {64, 5, 5, 2},
                                              .lower = {-128, -1},
                                              .upper = {127, -1},
                                              .steps = {8, 1},
                                              .strides = {128, 640, 3200},
                                              .box_channels = 64,
                                              .box_pixels = 1024,
                                              .rounds_to_tf32 = false};
        change(images);
        return [=] { detail::emu::encode_tensor_map(images); };
    };
    EXPECT_NO_THROW(map([](auto&) {})());
    EXPECT_THAT(map([](auto& images) { images.lower[0] = -129; }), is_refused_with("a corner is -129"));
    EXPECT_THAT(map([](auto& images) { images.upper[0] = 128; }), is_refused_with("a corner is 128"));
    EXPECT_THAT(map([](auto& images) { images.upper[1] = -6; }), is_refused_with("bounding box is 0"));
    EXPECT_THAT(map([](auto& images) { images.steps[0] = 9; }), is_refused_with("a step is 9"));
    EXPECT_THAT(map([](auto& images) { images.strides[2] = 3208; }),
                is_refused_with("a stride in bytes is 3208"));
    EXPECT_THAT(map([](auto& images) { images.box_pixels = 1025; }), is_refused_with("in a box is 1025"));
}

} // namespace
} // namespace tilework::test
