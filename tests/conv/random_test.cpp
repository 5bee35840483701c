// Seeded random geometries. Those of one test have one type, direction, epilogue and number of axes, so that
// a GPU compiles few kernels for them.
#include <random>

#include "conv/cases.hpp"

namespace tilework::test {
namespace {

class Dice {
public:
    explicit Dice(std::string_view name) : seed_(name.begin(), name.end()), bits_(seed_) {}

    std::int64_t from(std::int64_t low, std::int64_t high) {
        return low + static_cast<std::int64_t>(bits_() % static_cast<std::uint64_t>(high - low + 1));
    }
    bool once_in(int times) { return from(1, times) == 1; }
    template <class Value>
    Value among(std::initializer_list<Value> values) {
        return values.begin()[from(0, std::ssize(values) - 1)];
    }

private:
    std::seed_seq seed_;
    std::mt19937_64 bits_;
};

Recipe with_any_geometry(Recipe recipe, Dice& dice) {
    const int axes = recipe.axes();
    recipe.transposed = dice.once_in(4);
    const std::int64_t longest = std::array{90, 14, 6}.at(axes - 1) / (recipe.transposed ? 2 : 1);
    const bool is_strided = dice.once_in(2);
    const bool is_dilated = dice.once_in(3);
    const auto per_axis = [&](std::int64_t low, std::int64_t high) {
        Dimensions values;
        for (int axis = 0; axis < axes; ++axis) {
            values.push_back(dice.from(low, high));
        }
        return values;
    };
    recipe.n = dice.from(1, 3);
    do {
        recipe.pixels = per_axis(1, longest);
        recipe.taps = per_axis(1, std::array{7, 4, 3}.at(axes - 1));
        recipe.stride = per_axis(1, is_strided ? 5 - axes : 1);
        recipe.dilation = per_axis(1, is_dilated ? 3 : 1);
        recipe.padding = per_axis(0, 4 - axes);
        recipe.padding_after = dice.once_in(2) ? per_axis(0, 4 - axes) : Dimensions{};
        recipe.output_padding = per_axis(0, 0);
        for (int axis = 0; recipe.transposed && axis < axes; ++axis) {
            recipe.output_padding[axis] =
                dice.from(0, std::max(recipe.stride[axis], recipe.dilation[axis]) - 1);
        }
    } while (std::ranges::min(recipe.y_shape()) < 1);
    return recipe;
}

Recipe with_any_channels_and_layouts(Recipe recipe, Dice& dice) {
    const bool is_depthwise = recipe.groups == recipe.c;
    recipe.groups = is_depthwise ? dice.among({2, 7, 16, 33, 72}) : dice.among({1, 1, 1, 2, 3});
    const auto channels = [&] {
        return is_depthwise ? dice.among({1, 1, 1, 2, 4, 8})
                            : dice.among({1, 3, 8, 13, 16, 24, 32, 64, 70, 96});
    };
    recipe.c = recipe.groups * channels();
    recipe.k = dice.once_in(3) ? recipe.c : recipe.groups * channels();
    for (Layout* layout : {&recipe.x, &recipe.w, &recipe.y, &recipe.operand}) {
        *layout = dice.once_in(2)
                      ? Layout{}
                      : dice.among({planar, planar, planar, pitched, cropped, planar_cropped, misaligned,
                                    stepped, mirrored, backwards, Layout{.broadcast = "h"}});
    }
    return recipe;
}

using Random = CaseTest;

TEST_P(Random, GeometriesMatchTheReference) {
    Dice dice(variant().name);
    const int rounds = on_emulator() ? 12 : on_cpu() ? 40 : 60;
    for (int round = 0; round < rounds && !HasFailure(); ++round) {
        SCOPED_TRACE(round);
        const Recipe recipe = with_any_geometry(variant().recipe, dice);
        expect_right(on_emulator() ? recipe : with_any_channels_and_layouts(recipe, dice));
    }
}

const std::vector<Case> sweeps = in_each_direction({
    {"f16", {}, full("sm_90a")},
    {"f16_on_fragments", {.c = 24, .k = 40}, full("gfx1100")},
    {"f16_one_axis", {.pixels = {1}}, full("sm_90a")},
    {"f16_three_axes", {.c = 24, .k = 8, .pixels = {1, 1, 1}}, full("gfx1100")},
    {"f16_depthwise", {.groups = 64}, full("sm_90a")},
    {"bf16_bias", {.type = DType::bf16, .finish = Finish::bias_relu}},
    {"f32_residual", {.type = DType::f32, .finish = Finish::residual}},
    {"f32_depthwise_in_place", {.type = DType::f32, .groups = 64, .finish = Finish::in_place}},
    {"bytes", {.type = DType::u8, .second_type = DType::i8}},
});

TW_ON_HARDWARE(Random, sweeps);
TW_ON_NAMED_EMULATORS(Random, sweeps);

} // namespace
} // namespace tilework::test
