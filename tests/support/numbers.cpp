// Rounding, encoding and decoding for integers and for any IEEE-like binary format.
#include "support/numbers.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace tilework::test {
namespace {

/// Which codes of a format are not finite numbers.
enum class Specials : std::uint8_t {
    /// The highest exponent holds the infinities and the NaNs.
    ieee,
    /// A magnitude of all ones is NaN.
    highest_is_nan,
    /// The code of -0 is the only NaN.
    negative_zero_is_nan,
    none,
};

struct Format {
    int exponent_bits;
    int fraction_bits;
    int bias;
    Specials specials = Specials::ieee;

    [[nodiscard]] int lowest_exponent() const { return 1 - bias; }
    [[nodiscard]] std::uint64_t sign_bit() const {
        return std::uint64_t{1} << (exponent_bits + fraction_bits);
    }
    [[nodiscard]] std::uint64_t implicit_bit() const { return std::uint64_t{1} << fraction_bits; }
    [[nodiscard]] std::uint64_t infinity_bits() const { return sign_bit() - implicit_bit(); }
    [[nodiscard]] std::uint64_t largest_bits() const {
        return specials == Specials::ieee ? infinity_bits() - 1
                                          : sign_bit() - (specials == Specials::highest_is_nan ? 2 : 1);
    }
    [[nodiscard]] int highest_exponent() const {
        return static_cast<int>(largest_bits() >> fraction_bits) - bias;
    }

    /// Subnormals and zero share the lowest normal exponent.
    [[nodiscard]] int exponent(double value) const {
        return value == 0 ? lowest_exponent()
                          : std::clamp(std::ilogb(value), lowest_exponent(), highest_exponent());
    }
};

Format format_of(DType dtype) {
    switch (dtype) {
    case DType::f64:
        return {11, 52, 1023};
    case DType::f32:
        return {8, 23, 127};
    case DType::f16:
        return {5, 10, 15};
    case DType::bf16:
        return {8, 7, 127};
    case DType::e4m3:
        return {4, 3, 7, Specials::highest_is_nan};
    case DType::e5m2:
        return {5, 2, 15};
    case DType::e4m3fnuz:
        return {4, 3, 8, Specials::negative_zero_is_nan};
    case DType::e5m2fnuz:
        return {5, 2, 16, Specials::negative_zero_is_nan};
    case DType::e2m1:
        return {2, 1, 1, Specials::none};
    default:
        throw std::logic_error("this type has no sign, exponent and fraction");
    }
}

/// e8m0 is a biased exponent and nothing else.
constexpr int e8m0_bias = 127;
constexpr std::uint64_t e8m0_nan = 255;

} // namespace

int bits_of(DType dtype) {
    switch (dtype) {
    case DType::i4:
        return 4;
    case DType::i8:
    case DType::u8:
    case DType::e8m0:
        return 8;
    case DType::i32:
        return 32;
    case DType::i64:
        return 64;
    default:
        return 1 + format_of(dtype).exponent_bits + format_of(dtype).fraction_bits;
    }
}

double lowest(DType dtype) {
    return dtype == DType::u8 ? 0 : -largest(dtype) - (is_integer(dtype) ? 1 : 0);
}

double largest(DType dtype) {
    if (is_integer(dtype)) {
        return std::ldexp(1.0, bits_of(dtype) - (dtype == DType::u8 ? 0 : 1)) - 1;
    }
    return decode(dtype, format_of(dtype).largest_bits());
}

double epsilon(DType dtype) {
    return spacing(dtype, 1);
}

double smallest_normal(DType dtype) {
    return std::ldexp(1.0, format_of(dtype).lowest_exponent());
}

double spacing(DType dtype, double value) {
    if (is_integer(dtype)) {
        return 1;
    }
    const Format format = format_of(dtype);
    return std::ldexp(1.0, format.exponent(value) - format.fraction_bits);
}

double rounded(DType dtype, double value) {
    if (std::isnan(value)) {
        return is_integer(dtype) || format_of(dtype).specials == Specials::none ? 0 : value;
    }
    if (is_integer(dtype) || bits_of(dtype) <= 8) {
        value = std::clamp(value, lowest(dtype), largest(dtype));
    }
    const double step = spacing(dtype, value);
    const double nearest = std::nearbyint(value / step) * step;
    const bool overflows = !is_integer(dtype) && std::ilogb(nearest) > format_of(dtype).highest_exponent();
    return overflows ? value * infinity : nearest;
}

std::uint64_t encode(DType dtype, double value) {
    if (is_integer(dtype)) {
        const auto twos_complement = static_cast<std::uint64_t>(std::llround(rounded(dtype, value)));
        return twos_complement & (~std::uint64_t{0} >> (64 - bits_of(dtype)));
    }
    if (dtype == DType::e8m0) {
        return std::isnan(value) ? e8m0_nan : std::llround(std::log2(value)) + e8m0_bias;
    }
    const Format format = format_of(dtype);
    const std::uint64_t sign = std::signbit(value) ? format.sign_bit() : 0;
    const bool is_ieee = format.specials == Specials::ieee;
    const bool has_one_zero = format.specials == Specials::negative_zero_is_nan;
    const double magnitude = std::abs(is_ieee && std::isinf(value) ? value : rounded(dtype, value));
    if (!std::isfinite(magnitude)) {
        if (!is_ieee) {
            return has_one_zero ? format.sign_bit() : sign | (format.sign_bit() - 1);
        }
        return sign | format.infinity_bits() | (std::isnan(magnitude) ? format.implicit_bit() / 2 : 0);
    }
    if (has_one_zero && magnitude == 0) {
        return 0;
    }
    // A normal number's implicit bit carries into the exponent field, which a subnormal leaves at 0.
    const int exponent = format.exponent(magnitude);
    const auto significand =
        static_cast<std::uint64_t>(std::ldexp(magnitude, format.fraction_bits - exponent));
    const auto binade = static_cast<std::uint64_t>(exponent - format.lowest_exponent());
    return sign | (binade * format.implicit_bit() + significand);
}

double decode(DType dtype, std::uint64_t bits) {
    if (dtype == DType::i64) {
        return static_cast<double>(static_cast<std::int64_t>(bits));
    }
    if (is_integer(dtype)) {
        const auto value = static_cast<double>(bits);
        return value > largest(dtype) ? value - std::ldexp(1.0, bits_of(dtype)) : value;
    }
    if (dtype == DType::e8m0) {
        return bits == e8m0_nan ? not_a_number : std::ldexp(1.0, static_cast<int>(bits) - e8m0_bias);
    }
    const Format format = format_of(dtype);
    const double sign = (bits & format.sign_bit()) != 0 ? -1 : 1;
    const std::uint64_t magnitude = bits & (format.sign_bit() - 1);
    if (magnitude > format.largest_bits()) {
        return magnitude == format.infinity_bits() ? sign * infinity : not_a_number;
    }
    if (format.specials == Specials::negative_zero_is_nan && bits == format.sign_bit()) {
        return not_a_number;
    }
    const std::uint64_t binade = std::max<std::uint64_t>(magnitude >> format.fraction_bits, 1) - 1;
    const auto significand = static_cast<double>(magnitude - binade * format.implicit_bit());
    return sign * std::ldexp(significand,
                             static_cast<int>(binade) + format.lowest_exponent() - format.fraction_bits);
}

} // namespace tilework::test
