// Reads the inputs of matrix instructions, by other means than the kernels' own conversions.
#pragma once

#include <cstdint>
#include <span>

namespace tilework::detail::emu {

enum class Format : std::uint8_t { f16, bf16, e4m3, e5m2, e4m3fnuz, e5m2fnuz, e2m1, i8, u8, tf32, f32, f64 };

constexpr int width_of(Format format) {
    switch (format) {
    case Format::f64:
        return 64;
    case Format::f32:
    case Format::tf32:
        return 32;
    case Format::f16:
    case Format::bf16:
        return 16;
    case Format::e2m1:
        return 4;
    default:
        return 8;
    }
}

constexpr bool is_integer(Format format) {
    return format == Format::i8 || format == Format::u8;
}

/// Products are summed in f64, in i32 for integers, or else in f32.
constexpr int sum_width_of(Format input) {
    return input == Format::f64 ? 64 : 32;
}

/// The value of each code of a format of at most 16 bits.
const float* values_of(Format format);

/// The element that starts at `bit` of some registers. Of a tf32, the low 13 bits do not count.
double read_element(Format format, std::span<const std::uint32_t> registers, int bit);

/// Adds to a sum of products of `input`, with one rounding. An integer sum wraps.
void add_to_sum(Format input, void* sum, double addend);

} // namespace tilework::detail::emu
