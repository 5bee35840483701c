// The kernels of convolutions compile for Hopper without spilling registers or serialising wgmma.
#include <gmock/gmock.h>

#include "support/nvrtc.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

/// Of 3×3 filters, or 3×3×3, with a padding of 1.
struct Layer {
    std::string name;
    int axes = 2;
    /// Of a group, on both sides.
    std::int64_t channels = 64;
    std::int64_t groups = 1;
    bool is_planar = false;
    bool of_weights = false;
    bool has_residual = false;
};

void PrintTo(const Layer& layer, std::ostream* out) {
    *out << layer.name;
}

Plan plan_of(const Layer& layer, const std::string& kernel = "") {
    const auto tensor = [&](std::int64_t items, std::int64_t channels, std::int64_t side) {
        Dimensions shape = {items, channels};
        for (int axis = 0; axis < layer.axes; ++axis) {
            shape.push_back(side);
        }
        Dimensions strides = Tensor(nullptr, DType::f16, shape).strides();
        for (int axis = 1; axis < shape.size() && !layer.is_planar; ++axis) {
            strides[axis] = axis == 1 ? 1 : strides[axis] * channels;
        }
        return Tensor(nullptr, DType::f16, shape, strides, {});
    };
    const Tensor images = tensor(8, layer.groups * layer.channels, 12);
    const Tensor filters = tensor(layer.groups * layer.channels, layer.channels, 3);
    const ConvOptions options{.padding = {1},
                              .groups = layer.groups,
                              .epilogue = layer.has_residual ? gelu(acc) + images : acc,
                              .target = "sm_90a",
                              .kernel = kernel};
    return layer.of_weights ? plan_conv_backward_weight(images, images, filters, options)
                            : plan_conv(images, filters, images, options);
}

void expect_clean(const Plan& plan) {
    for (const CompiledKernel& launch : plan.compile()) {
        EXPECT_TRUE(is_clean(launch.compiler_log)) << plan.kernel() << ", " << launch.entry;
        EXPECT_LE(launch.shared_memory_bytes, hopper().shared_memory_bytes) << plan.kernel();
    }
}

class EveryWindowTile : public NeedsNvrtc, public testing::WithParamInterface<Layer> {};

// The quick run takes the shapes with the fewest registers to spare.
TEST_P(EveryWindowTile, CompilesCleanly) {
    const Plan chosen = plan_of(GetParam());
    std::vector<RejectedKernel> kernels = chosen.rejected();
    kernels.push_back({chosen.kernel(), "", true});
    int compiled = 0;
    for (const auto& [name, reason, applicable] : kernels) {
        if (applicable && name.ends_with("cluster1x1_split1") &&
            (is_set_to("TILEWORK_FULL_TESTS", "1") ||
             testing::Value(name, testing::ContainsRegex("128x256|192x1")))) {
            expect_clean(plan_of(GetParam(), name));
            ++compiled;
        }
    }
    EXPECT_GE(compiled, 1);
}

// Three axes and the narrowest box ask the most of the producer, and folded rows of the consumers.
INSTANTIATE_TEST_SUITE_P(
    Hopper, EveryWindowTile,
    testing::Values(Layer{.name = "planar", .axes = 3, .channels = 16, .is_planar = true},
                    Layer{.name = "planar_residual", .is_planar = true, .has_residual = true},
                    Layer{.name = "weights", .axes = 3, .channels = 16, .of_weights = true}),
    testing::PrintToStringParamName());

using NarrowGroups = NeedsNvrtc;

TEST_F(NarrowGroups, DoNotSpill) {
    for (const bool of_weights : {false, true}) {
        for (const auto& [channels, is_planar] : {std::pair(1, false), {1, true}, {8, false}}) {
            const Plan plan = plan_of({.name = "",
                                       .channels = channels,
                                       .groups = 32,
                                       .is_planar = is_planar,
                                       .of_weights = of_weights});
            EXPECT_EQ(plan.kernel(), "depthwise_fma");
            expect_clean(plan);
        }
    }
}

} // namespace
} // namespace tilework::test
