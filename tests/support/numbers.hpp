// The number types, written from their definitions and not with the library's bit tricks.
#pragma once

#include <cstdint>
#include <limits>

#include "tilework/dtype.hpp"

namespace tilework::test {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

int bits_of(DType dtype);

/// The ends of the finite range.
double lowest(DType dtype);
double largest(DType dtype);

/// The gap between 1 and the next number.
double epsilon(DType dtype);

double smallest_normal(DType dtype);

/// The gap between the type's numbers around `value`: one ulp.
double spacing(DType dtype, double value);

/// The nearest number of the type, ties to even. Integers and types of up to 8 bits saturate, and those
/// without a NaN give 0 for it.
double rounded(DType dtype, double value);

/// The bits of `rounded(dtype, value)`, except that e5m2 keeps its infinities.
std::uint64_t encode(DType dtype, double value);

double decode(DType dtype, std::uint64_t bits);

} // namespace tilework::test
