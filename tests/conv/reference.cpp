// Visits each term of a convolution once. Directions differ only in which of its three factors is the sum.
#include "conv/reference.hpp"

#include <cmath>

namespace tilework::test {
namespace {

Dimensions pixels_of(const Dimensions& shape) {
    return Dimensions(std::span(shape.begin() + 2, shape.end()));
}

/// Each pixel of the `near` images has a window on the `far` ones. Near is y, or x if the convolution is
/// transposed. Either way, w's first axis is along the near channels.
class Terms {
public:
    explicit Terms(const Recipe& recipe)
        : recipe_(recipe), near_(recipe.transposed ? recipe.x_shape() : recipe.y_shape()),
          far_(recipe.transposed ? recipe.y_shape() : recipe.x_shape()), w_(recipe.w_shape()),
          near_pixels_(product_of(pixels_of(near_))), far_pixels_(product_of(pixels_of(far_))),
          taps_(product_of(pixels_of(w_))) {}

    /// Calls `visit` with the numbers of a near element, a far one and a weight.
    template <class Visit>
    void for_each(Visit visit) const {
        for (std::int64_t pixel = 0; pixel < near_pixels_; ++pixel) {
            for (std::int64_t tap = 0; tap < taps_; ++tap) {
                const std::int64_t under = pixel_under(pixel, tap);
                for (std::int64_t image = 0; under >= 0 && image < recipe_.n; ++image) {
                    across_channels((image * near_pixels_ + pixel) * near_[1],
                                    (image * far_pixels_ + under) * far_[1], tap, visit);
                }
            }
        }
    }

    [[nodiscard]] std::int64_t in_a_sum_of_weights() const { return recipe_.n * near_pixels_; }
    [[nodiscard]] std::int64_t taps() const { return taps_; }

private:
    template <class Visit>
    void across_channels(std::int64_t near, std::int64_t far, std::int64_t tap, Visit visit) const {
        const std::int64_t filters_in_group = w_[0] / recipe_.groups;
        const std::int64_t channels = w_[1];
        for (std::int64_t filter = 0; filter < w_[0]; ++filter) {
            const std::int64_t group = far + filter / filters_in_group * channels;
            const std::int64_t weights = (filter * taps_ + tap) * channels;
            for (std::int64_t channel = 0; channel < channels; ++channel) {
                visit(near + filter, group + channel, weights + channel);
            }
        }
    }

    /// -1 in the padding.
    [[nodiscard]] std::int64_t pixel_under(std::int64_t pixel, std::int64_t tap) const {
        std::int64_t under = 0;
        std::int64_t stride = 1;
        for (int axis = recipe_.axes() - 1; axis >= 0; --axis) {
            const std::int64_t place = pixel % near_[axis + 2] * along(recipe_.stride, axis) +
                                       tap % w_[axis + 2] * along(recipe_.dilation, axis) -
                                       along(recipe_.padding, axis);
            if (place < 0 || place >= far_[axis + 2]) {
                return -1;
            }
            under += place * stride;
            stride *= far_[axis + 2];
            pixel /= near_[axis + 2];
            tap /= w_[axis + 2];
        }
        return under;
    }

    const Recipe& recipe_;
    Dimensions near_;
    Dimensions far_;
    Dimensions w_;
    std::int64_t near_pixels_;
    std::int64_t far_pixels_;
    std::int64_t taps_;
};

} // namespace

Sums reference_sums(const Recipe& recipe, std::span<const double> first, std::span<const double> second) {
    const Terms terms(recipe);
    Sums sums;
    const auto start = [&](const Dimensions& shape, std::int64_t count) {
        const std::vector<double> zeros(product_of(shape));
        sums = {zeros, zeros, count};
    };
    const auto add = [&](std::int64_t element, double term) {
        sums.values[element] += term;
        sums.magnitudes[element] += std::abs(term);
    };
    using Index = std::int64_t;
    if (recipe.direction == Direction::backward_weight) {
        start(recipe.w_shape(), terms.in_a_sum_of_weights());
        const std::span of_near = recipe.transposed ? second : first;
        const std::span of_far = recipe.transposed ? first : second;
        terms.for_each(
            [&](Index near, Index far, Index weight) { add(weight, of_near[near] * of_far[far]); });
        return sums;
    }
    const bool is_forward = recipe.direction == Direction::forward;
    start(is_forward ? recipe.y_shape() : recipe.x_shape(),
          terms.taps() * (is_forward ? recipe.c : recipe.k) / recipe.groups);
    if (is_forward != recipe.transposed) {
        terms.for_each([&](Index near, Index far, Index weight) { add(near, first[far] * second[weight]); });
    } else {
        terms.for_each([&](Index near, Index far, Index weight) { add(far, first[near] * second[weight]); });
    }
    return sums;
}

} // namespace tilework::test
