// Converts a run of elements, of any type and stride, to the type that words hold.
//
// This is the only code that is compiled for each of the small types. The rest calls it through a pointer.
#pragma once

#include "backend/cpu/micro/vector.hpp"

namespace tilework::detail::cpu {

/// The offset and the stride count elements.
struct Run {
    const void* data = nullptr;
    std::int64_t offset = 0;
    std::int64_t stride = 0;
    std::int64_t count = 0;
};

template <class Input>
TW_INLINE Input element_at(const void* data, std::int64_t offset) {
    if constexpr (kernel::bits_of<Input> == 4) {
        return {static_cast<u8>(static_cast<const u8*>(data)[offset >> 1] >> (offset & 1) * 4)};
    } else {
        return static_cast<const Input*>(data)[offset];
    }
}

/// A vector's worth of 4-bit codes, each extended with its top bit.
template <class Isa>
TW_INLINE Vector<Isa, i32> load_nibbles(const u8* from) {
    constexpr int width = lanes<Isa, u32>;
    kernel::Choose<(width > 8), std::uint64_t, u32> bits = 0;
    __builtin_memcpy(&bits, from, width / 2);
    const auto repeated = as<Isa, u32>(broadcast<Isa>(bits));
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) __attribute__((always_inline)) {
        const auto words = width > 8 ? __builtin_shufflevector(repeated, repeated, Lane / 8 ...) : repeated;
        return as<Isa, i32>(words << Vector<Isa, u32>{(28 - Lane % 8 * 4)...}) >> 28;
    }(std::make_integer_sequence<int, width>{});
}

/// `Minifloat::value` on a vector of codes that are extended with their signs. No f32 on the way is
/// subnormal, for those are slow and a thread may be set to flush them.
template <class Isa, int Width, int FractionBits, int Bias, kernel::Specials Kind>
TW_INLINE Vector<Isa, f32> decode(kernel::Minifloat<Width, FractionBits, Bias, Kind> type,
                                  Vector<Isa, i32> codes) {
    using enum kernel::Specials;
    constexpr i32 sign = decltype(type)::sign;
    constexpr i32 largest = decltype(type)::largest;
    constexpr i32 infinity = 0x7f800000;
    const Vector<Isa, i32> magnitude = codes & (sign - 1);
    const auto normal = as<Isa, f32>((magnitude << (23 - FractionBits)) + ((127 - Bias) << 23));
    // This is the value of a subnormal code, and lies below `normal` for no other.
    const auto subnormal = normal * 2 - kernel::bit_cast<f32>((128 - Bias) << 23);
    auto bits = as<Isa, i32>(subnormal < normal ? subnormal : normal);
    // A comparison that holds sets all bits, which is a NaN.
    if constexpr (Kind == no_negative_zero) {
        bits |= codes == -sign;
    } else if constexpr (Kind != none) {
        bits |= magnitude > largest;
        if constexpr (Kind == ieee) {
            bits = magnitude == largest + 1 ? broadcast<Isa>(infinity) : bits;
        }
    }
    return as<Isa, f32>(bits | (codes & INT32_MIN));
}

/// A vector's worth of adjacent elements, which start on a byte.
template <class Isa, class Input>
TW_INLINE Vector<Isa, f32> load_widened(const Input* from) {
    if constexpr (is_same<Input, kernel::i4>) {
        return __builtin_convertvector(load_nibbles<Isa>(&from->bits), Vector<Isa, f32>);
    } else if constexpr (is_same<Input, kernel::e2m1>) {
        return decode<Isa>(Input{}, load_nibbles<Isa>(&from->bits));
    } else if constexpr (kernel::is_fp8<Input>) {
        return decode<Isa>(Input{}, load<Isa, i32>(reinterpret_cast<const i8*>(from)));
    } else {
        return load<Isa, f32>(from);
    }
}

/// Exact for the types that a word takes. A byte of the other signedness is moved by 128 into range.
template <class Element, class Input>
TW_INLINE Element to_element(Input x) {
    if constexpr (is_same<Element, Input> || is_same<Element, i16>) {
        return x;
    } else if constexpr (sizeof(Element) == 1) {
        return static_cast<Element>(x ^ 0x80);
    } else if constexpr (is_same<Element, bf16>) {
        return {static_cast<u16>(kernel::bit_cast<u32>(kernel::to_f32(x)) >> 16)};
    } else {
        return kernel::cast<Element>(x);
    }
}

/// Converts the whole vectors of `count` adjacent elements, and returns how many elements those are.
template <class Isa, class Element, class Input>
TW_INLINE std::int64_t convert_vectors(const Input* __restrict from, std::int64_t count,
                                       Element* __restrict to) {
    constexpr bool through_f32 = is_same<Element, f32> || (is_same<Element, bf16> && !is_same<Input, bf16>);
    constexpr int width = through_f32 ? lanes<Isa, f32> : lanes<Isa, Element>;
    const std::int64_t whole = count / width * width;
    if constexpr (through_f32) {
        for (std::int64_t start = 0; start < whole; start += width) {
            const auto values = load_widened<Isa>(from);
            from += kernel::bits_of<Input> == 4 ? width / 2 : width;
            if constexpr (is_same<Element, f32>) {
                store(to + start, values);
            } else {
                using Halves = typename VectorOf<u16, width>::Type;
                store(to + start, __builtin_convertvector(as<Isa, u32>(values) >> 16, Halves));
            }
        }
    } else if constexpr (is_same<Element, Input>) {
        for (std::int64_t start = 0; start < whole; start += width) {
            store(to + start, load<Isa, u8>(reinterpret_cast<const u8*>(from + start)));
        }
    } else {
        for (std::int64_t index = 0; index < whole; ++index) {
            to[index] = to_element<Element>(from[index]);
        }
    }
    return whole;
}

template <class Isa, class Element, class Input>
void convert_run(const Run& run, Element* to) {
    constexpr int per_unit = kernel::bits_of<Input> == 4 ? 2 : 1;
    const auto [data, offset, stride, count] = run;
    std::int64_t done = 0;
    if (stride == 1 && count > 1) {
        if (offset % per_unit != 0) {
            to[done++] = to_element<Element>(element_at<Input>(data, offset));
        }
        const Input* const from = static_cast<const Input*>(data) + (offset + done) / per_unit;
        done += convert_vectors<Isa>(from, count - done, to + done);
    }
    TW_NO_UNROLL
    for (; done < count; ++done) {
        to[done] = to_element<Element>(element_at<Input>(data, offset + done * stride));
        // Or the compiler would build a second vector loop, for a remainder.
        asm("");
    }
}

template <class Element>
using RunConverter = void (*)(const Run& run, Element* to);

template <class Isa, class Element>
RunConverter<Element> find_converter(DType dtype) {
    RunConverter<Element> converter = nullptr;
    const auto take = [&]<class Input>(Input) { converter = convert_run<Isa, Element, Input>; };
    with_type<i8, u8>(dtype, take);
    if constexpr (is_same<Element, f64>) {
        with_fp8_type(dtype, take);
        with_type<kernel::e8m0>(dtype, take);
    } else if constexpr (is_same<Element, f32> || is_same<Element, bf16>) {
        with_fp8_type(dtype, take);
        with_type<bf16, kernel::e2m1, kernel::i4>(dtype, take);
    }
    if constexpr (is_same<Element, f32>) {
        with_type<f16, f32, f64, kernel::e8m0>(dtype, take);
    }
    return converter;
}

} // namespace tilework::detail::cpu
