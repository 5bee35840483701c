// Converts between f64 and each type.
#include "core/elements.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "tilework/kernel/isa/small_numbers.hpp"

namespace tilework::detail {
namespace {

/// Calls `visit` with a value of the type that `dtype` names.
template <class Visit>
auto with_type(DType dtype, const Visit& visit) {
    switch (dtype) {
        // clang-format off
    case DType::f32: return visit(float{});
    case DType::f16: return visit(kernel::f16{});
    case DType::bf16: return visit(kernel::bf16{});
    case DType::e4m3: return visit(kernel::e4m3{});
    case DType::e5m2: return visit(kernel::e5m2{});
    case DType::e4m3fnuz: return visit(kernel::e4m3fnuz{});
    case DType::e5m2fnuz: return visit(kernel::e5m2fnuz{});
    case DType::e2m1: return visit(kernel::e2m1{});
    case DType::e8m0: return visit(kernel::e8m0{});
    case DType::i4: return visit(kernel::i4{});
    case DType::i8: return visit(kernel::i8{});
    case DType::u8: return visit(kernel::u8{});
    case DType::i32: return visit(kernel::i32{});
    case DType::i64: return visit(std::int64_t{});
    case DType::f64: break;
        // clang-format on
    }
    return visit(double{});
}

/// Truncates, and sets the last bit if that lost anything. Rounding this to 16 bits or fewer gives what
/// rounding `value` directly would; going through the nearest f32 could land on a tie and round twice.
float round_to_odd(double value) {
    const auto nearest = static_cast<float>(value);
    if (nearest == value || std::isnan(value)) {
        return nearest;
    }
    const std::uint32_t overshoot = std::abs(nearest) > std::abs(value) ? 1 : 0;
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshoot) | 1U);
}

kernel::e2m1 nearest_e2m1(double value) {
    // Between each two of 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
    constexpr std::array ties = {0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5.0};
    const double magnitude = std::abs(value);
    std::size_t code = 0;
    while (code < ties.size() && (magnitude > ties[code] || (magnitude == ties[code] && code % 2 != 0))) {
        ++code;
    }
    return {static_cast<kernel::u8>(code | (std::signbit(value) ? kernel::e2m1::sign : 0))};
}

kernel::e8m0 nearest_e8m0(double value) {
    constexpr int bias = 127;
    if (std::isnan(value) || value < 0) {
        return {std::numeric_limits<kernel::u8>::max()};
    }
    // The next power of two is nearer from 1.5 times a power on.
    const double exponent = std::clamp<double>(std::logb(value / 0.75), -bias, bias);
    return {static_cast<kernel::u8>(exponent + bias)};
}

template <class Element>
Element nearest(double value) {
    using kernel::is_same;
    if constexpr (is_same<Element, kernel::e2m1>) {
        return nearest_e2m1(value);
    } else if constexpr (is_same<Element, kernel::e8m0>) {
        return nearest_e8m0(value);
    } else if constexpr (is_same<Element, kernel::i4>) {
        return {static_cast<kernel::u8>(kernel::saturated<double>(value, -8, 7))};
    } else if constexpr (is_same<Element, std::int64_t>) {
        return std::isnan(value) ? 0 : std::llrint(std::clamp(value, -0x1p63, std::nextafter(0x1p63, 0)));
    } else if constexpr (sizeof(Element) >= sizeof(float)) {
        return kernel::cast<Element>(value);
    } else {
        return kernel::cast<Element>(round_to_odd(value));
    }
}

} // namespace

double load(const Tensor& tensor, std::int64_t offset) {
    return with_type(tensor.dtype(), [&]<class Element>(Element) {
        const auto* elements = static_cast<const Element*>(tensor.data());
        if constexpr (kernel::bits_of<Element> < 8) {
            return kernel::cast<double>(
                Element{static_cast<kernel::u8>(elements[offset / 2].bits >> (offset % 2 * 4))});
        } else if constexpr (kernel::is_same<Element, std::int64_t>) {
            return static_cast<double>(elements[offset]);
        } else {
            return kernel::cast<double>(elements[offset]);
        }
    });
}

void store(const Tensor& tensor, std::int64_t offset, double value) {
    with_type(tensor.dtype(), [&]<class Element>(Element) {
        auto* elements = static_cast<Element*>(tensor.data());
        if constexpr (kernel::bits_of<Element> < 8) {
            kernel::u8& pair = elements[offset / 2].bits;
            const unsigned code = nearest<Element>(value).bits & 0x0fU;
            pair = static_cast<kernel::u8>(offset % 2 == 0 ? (pair & 0xf0U) | code
                                                           : (pair & 0x0fU) | code << 4U);
        } else {
            elements[offset] = nearest<Element>(value);
        }
    });
}

} // namespace tilework::detail
