// The description of a seeded call of a convolution or of one of its gradients.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "conv/guarded_tensor.hpp"
#include "tilework/conv.hpp"

namespace tilework::test {

/// A call's inputs, `first` and `second`, are x and w, or dy and w, or dy and x.
enum class Direction : std::uint8_t { forward, backward_data, backward_weight };

inline constexpr std::array directions = {Direction::forward, Direction::backward_data,
                                          Direction::backward_weight};

const char* name(Direction direction);

enum class Data : std::uint8_t {
    /// Small enough that every sum is exact, or all of an integer type's range.
    integers,
    /// Within ±1, with every digit in use.
    reals,
    /// Integers, but that input starts with a NaN, ends with an infinity, and has another between.
    specials_in_first,
    specials_in_second,
};

/// A GPU compiles a kernel for each, so they are few.
enum class Finish : std::uint8_t {
    none,
    /// The gradient of w takes no bias, so it has only the relu.
    bias_relu,
    /// acc / 2 + operand.
    residual,
    /// The same with the output as the operand.
    in_place,
};

inline constexpr Layout planar{.channels_last = false};
/// Pixels still start on 16 bytes.
inline constexpr Layout pitched{.pitch = 16};
/// The pixels have no one stride.
inline constexpr Layout cropped{.crop = 2};
inline constexpr Layout planar_cropped{.channels_last = false, .pitch = 3, .crop = 1};
inline constexpr Layout misaligned{.pitch = 1, .offset = 1};
inline constexpr Layout shifted{.offset = 2};
inline constexpr Layout stepped{.step = 2};
inline constexpr Layout mirrored{.reversed = "hw"};
inline constexpr Layout backwards{.reversed = "ncdhw"};

struct Recipe {
    Direction direction = Direction::forward;
    DType type = DType::f16;
    /// Of the second input and of the output, where they are not the usual ones for `type`.
    std::optional<DType> second_type = std::nullopt;
    std::optional<DType> output = std::nullopt;
    Precision precision = Precision::f32;
    Data data = Data::integers;

    std::int64_t n = 2;
    /// x's channels and y's, of all groups together.
    std::int64_t c = 64;
    std::int64_t k = 64;
    std::int64_t groups = 1;
    /// x's. Their number is that of the axes.
    Dimensions pixels = {9, 11};
    /// Each of these has one value for all axes, or one for each.
    Dimensions taps = {3};
    Dimensions stride = {1};
    Dimensions dilation = {1};
    Dimensions padding = {1};
    Dimensions padding_after = {};
    bool transposed = false;
    Dimensions output_padding = {0};
    /// x and y lack their first axis, so n must be 1.
    bool unbatched = false;

    Layout x = {};
    Layout w = {};
    Layout y = {};
    Finish finish = Finish::none;
    Layout operand = {};

    /// A part of a GPU kernel's name. The CPU ignores it.
    std::string kernel = {};
    /// The geometry is outside what TMA can load, so Hopper may multiply with mma.sync.
    bool past_tma = false;

    [[nodiscard]] int axes() const { return pixels.size(); }
    [[nodiscard]] DType output_type() const { return output.value_or(is_integer(type) ? DType::i32 : type); }
    /// By the definitions in PyTorch's manual. An axis of y that does not fit is less than 1.
    [[nodiscard]] Dimensions x_shape() const;
    [[nodiscard]] Dimensions w_shape() const;
    [[nodiscard]] Dimensions y_shape() const;
    [[nodiscard]] ConvOptions geometry() const;
};

/// The value of a per-axis option.
inline std::int64_t along(const Dimensions& values, int axis) {
    return values[values.size() == 1 ? 0 : axis];
}

std::ostream& operator<<(std::ostream& out, const Recipe& recipe);

/// The values of a tensor. Each `seed` gives others.
GuardedTensor::Fill seeded(DType dtype, Data data, std::uint64_t seed);

} // namespace tilework::test
