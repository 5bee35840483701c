// Lays out the tensors of a made-up call, and sizes their random numbers.
#include "commands/synthetic.hpp"

#include <algorithm>
#include <cmath>

#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {

std::size_t Synthetic::input_bytes() const {
    const Slot first = outputs().front();
    return first.offset + (reads_its_output() ? first.bytes() : 0);
}

Slot Synthetic::append(DType dtype, const Dimensions& shape) {
    return append(dtype, shape, dense_strides(dtype, shape));
}

Slot Synthetic::append(DType dtype, const Dimensions& shape, const Dimensions& strides) {
    // In floating point, which cannot overflow and is exact for every span that memory could hold.
    double span = 1;
    for (int axis = 0; axis < shape.size(); ++axis) {
        span += static_cast<double>(shape[axis] - 1) * static_cast<double>(strides[axis]);
    }
    if (span > 0x1p48) {
        throw InvalidArgument(text("a tensor of ", to_string(shape), " is too large with these strides"));
    }
    const bool is_empty = dense_bytes(dtype, shape) == 0;
    const Slot slot{dtype, shape, strides, bytes_, is_empty ? 0 : static_cast<std::int64_t>(span)};
    bytes_ += (slot.bytes() + Block::alignment - 1) / Block::alignment * Block::alignment;
    return slot;
}

double Synthetic::natural_deviation(DType dtype) {
    if (size_in_bits(dtype) < 8) {
        return 2;
    }
    return is_integer(dtype) ? 32 : 1;
}

Synthetic::Deviations Synthetic::deviations_for(DType a, DType b, std::int64_t k, int scales, DType output) {
    const double root_k = std::sqrt(static_cast<double>(std::max<std::int64_t>(k, 1)));
    const double of_a = natural_deviation(a);
    const double of_b = natural_deviation(b);
    const double unscaled = of_a * of_b * root_k;
    // The product is brought to 1, as a layer's is, by a scale or else by a B that has the range for it.
    if (scales > 0) {
        const double product = is_integer(output) ? natural_deviation(output) : 1;
        return {of_a, of_b, std::pow(product / unscaled, 1.0 / scales), product};
    }
    if (of_b == 1) {
        return {of_a, 1 / unscaled, 1, 1};
    }
    if (is_integer(a) && size_in_bits(output) == 8) {
        // An output that saturated everywhere would hide any error, and so would factors that round to 0.
        constexpr double least_deviation = 0.3;
        const double each = std::max(least_deviation, std::sqrt(natural_deviation(output) / root_k));
        return {each, each, 1, natural_deviation(output)};
    }
    return {of_a, of_b, 1, unscaled};
}

double Synthetic::operations_in_tiles(std::int64_t tile, std::int64_t count, std::int64_t m, std::int64_t n,
                                      std::int64_t k) {
    const auto whole = [&](std::int64_t extent) {
        const std::int64_t tiles = (extent + tile - 1) / tile;
        return static_cast<double>(tiles * tile);
    };
    return 2 * static_cast<double>(count) * whole(m) * whole(n) * whole(k);
}

} // namespace tilework::cli
