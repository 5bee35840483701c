// The shapes and the data that a recipe stands for.
#include "conv/recipe.hpp"

#include <cmath>

namespace tilework::test {
namespace {

/// SplitMix64's finaliser.
std::uint64_t mixed(std::uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

} // namespace

const char* name(Direction direction) {
    return std::array{"forward", "data", "weight"}.at(static_cast<std::size_t>(direction));
}

Dimensions Recipe::x_shape() const {
    Dimensions shape = {n, c};
    for (const std::int64_t extent : pixels) {
        shape.push_back(extent);
    }
    return shape;
}

Dimensions Recipe::w_shape() const {
    Dimensions shape = transposed ? Dimensions{c, k / groups} : Dimensions{k, c / groups};
    for (int axis = 0; axis < axes(); ++axis) {
        shape.push_back(along(taps, axis));
    }
    return shape;
}

Dimensions Recipe::y_shape() const {
    Dimensions shape = {n, k};
    for (int axis = 0; axis < axes(); ++axis) {
        const std::int64_t step = along(stride, axis);
        const std::int64_t window = along(dilation, axis) * (along(taps, axis) - 1) + 1;
        const std::int64_t zeros =
            along(padding, axis) + along(padding_after.size() == 0 ? padding : padding_after, axis);
        shape.push_back(transposed ? (pixels[axis] - 1) * step - zeros + window + along(output_padding, axis)
                                   : (pixels[axis] + zeros - window + step) / step);
    }
    return shape;
}

ConvOptions Recipe::geometry() const {
    return {.stride = stride,
            .padding = padding,
            .dilation = dilation,
            .groups = groups,
            .padding_after = padding_after,
            .transposed = transposed,
            .output_padding = output_padding};
}

std::ostream& operator<<(std::ostream& out, const Recipe& recipe) {
    out << name(recipe.direction) << (recipe.transposed ? " of a transposed" : " of a") << " convolution, "
        << name(recipe.type) << " to " << name(recipe.output_type()) << ", " << recipe.groups << " groups"
        << "\n  x " << to_string(recipe.x_shape()) << ": " << recipe.x << "\n  w "
        << to_string(recipe.w_shape()) << ": " << recipe.w << "\n  y " << to_string(recipe.y_shape()) << ": "
        << recipe.y << "\n  stride " << to_string(recipe.stride) << ", dilation "
        << to_string(recipe.dilation) << ", padding " << to_string(recipe.padding);
    if (recipe.padding_after.size() > 0) {
        out << " and " << to_string(recipe.padding_after);
    }
    if (recipe.transposed) {
        out << ", output padding " << to_string(recipe.output_padding);
    }
    if (recipe.finish != Finish::none) {
        out << "\n  "
            << std::array{"", "bias and relu", "residual", "in place"}.at(
                   static_cast<std::size_t>(recipe.finish))
            << ", operand " << recipe.operand;
    }
    return out;
}

GuardedTensor::Fill seeded(DType dtype, Data data, std::uint64_t seed) {
    return [=](std::int64_t element) {
        const std::uint64_t bits = mixed(mixed(seed) + static_cast<std::uint64_t>(element));
        if (is_integer(dtype)) {
            return static_cast<double>(bits % 256) - (dtype == DType::u8 ? 0 : 128);
        }
        if (data != Data::reals) {
            return static_cast<double>(bits % 7) - 3;
        }
        // Some matrix instructions flush subnormal inputs, so none is that small.
        const double value = static_cast<double>(bits >> 11) * 0x1p-52 - 1;
        return std::abs(value) < 0x1p-10 ? 0.5 : value;
    };
}

} // namespace tilework::test
