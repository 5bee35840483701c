// Tabulates the narrow formats from the definitions of IEEE 754, the OCP and AMD.
#include "backend/emu/formats.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

namespace tilework::detail::emu {
namespace {

/// A sign, an exponent and a fraction, with every code finite.
std::vector<float> finite_values(int exponent_bits, int fraction_bits, int bias) {
    const int magnitudes = 1 << (exponent_bits + fraction_bits);
    const int one = 1 << fraction_bits;
    std::vector<float> values(2 * static_cast<std::size_t>(magnitudes));
    for (int code = 0; code < magnitudes; ++code) {
        const int exponent = code / one;
        const int significand = exponent == 0 ? 2 * code : one + code % one;
        values[code] = std::ldexp(static_cast<float>(significand), exponent - bias - fraction_bits);
        values[magnitudes + code] = -values[code];
    }
    return values;
}

std::vector<float> ieee_values(int exponent_bits, int fraction_bits) {
    std::vector<float> values = finite_values(exponent_bits, fraction_bits, (1 << (exponent_bits - 1)) - 1);
    const std::size_t magnitudes = values.size() / 2;
    const std::size_t infinity = magnitudes - (1U << fraction_bits);
    for (std::size_t code = infinity; code < magnitudes; ++code) {
        values[code] = code == infinity ? INFINITY : NAN;
        values[magnitudes + code] = -values[code];
    }
    return values;
}

std::vector<float> with_nans(std::vector<float> values, std::initializer_list<int> codes) {
    for (const int code : codes) {
        values[code] = NAN;
    }
    return values;
}

std::vector<float> byte_values(bool is_signed) {
    std::vector<float> values(256);
    for (int code = 0; code < 256; ++code) {
        values[code] = static_cast<float>(is_signed && code >= 128 ? code - 256 : code);
    }
    return values;
}

template <class T, class Change>
void update(void* place, Change change) {
    T value;
    std::memcpy(&value, place, sizeof(T));
    value = static_cast<T>(change(value));
    std::memcpy(place, &value, sizeof(T));
}

} // namespace

const float* values_of(Format format) {
    // In the order of the enum.
    static const std::array tables = {
        ieee_values(5, 10),
        ieee_values(8, 7),
        with_nans(finite_values(4, 3, 7), {0x7f, 0xff}),
        ieee_values(5, 2),
        with_nans(finite_values(4, 3, 8), {0x80}),
        with_nans(finite_values(5, 2, 16), {0x80}),
        finite_values(2, 1, 1),
        byte_values(true),
        byte_values(false),
    };
    return tables.at(static_cast<std::size_t>(format)).data();
}

double read_element(Format format, std::span<const std::uint32_t> registers, int bit) {
    const std::uint32_t word = registers[bit / 32];
    switch (format) {
    case Format::f64:
        return std::bit_cast<double>(std::uint64_t{registers[bit / 32 + 1]} << 32 | word);
    case Format::f32:
        return std::bit_cast<float>(word);
    case Format::tf32:
        return std::bit_cast<float>(word >> 13 << 13);
    default:
        return values_of(format)[word >> (bit % 32) & ((1U << width_of(format)) - 1)];
    }
}

void add_to_sum(Format input, void* sum, double addend) {
    if (is_integer(input)) {
        update<std::uint32_t>(sum,
                              [&](std::uint32_t old) { return old + static_cast<std::int64_t>(addend); });
    } else if (input == Format::f64) {
        update<double>(sum, [&](double old) { return old + addend; });
    } else {
        update<float>(sum, [&](float old) { return old + addend; });
    }
}

} // namespace tilework::detail::emu
