// Numbers packed in 32-bit words, as instructions take them, and their widening to other types.
#pragma once

#include "tilework/kernel/isa/arithmetic.hpp"
#include "tilework/kernel/isa/primitives.hpp"

namespace tilework::kernel {

inline constexpr int word_bits = 32;

/// `count` numbers, the first in the lowest bits.
template <class T, int count>
using Packed = Vector<u32, divide_up(count* bits_of<T>, word_bits)>;

template <int count, int words>
TW_DEVICE Vector<u32, count> slice(const Vector<u32, words>& all, int first) {
    Vector<u32, count> part;
    TW_UNROLL
    for (int i = 0; i < count; ++i) {
        part.values[i] = all.values[first + i];
    }
    return part;
}

template <class T, int words>
TW_DEVICE T element_of(const Vector<u32, words>& packed, int index) {
    constexpr int bits = bits_of<T>;
    if constexpr (bits >= word_bits) {
        return bit_cast<T>(slice<bits / word_bits>(packed, index * bits / word_bits));
    } else {
        const u32 shifted = packed.values[index * bits / word_bits] >> (index * bits % word_bits);
        return bit_cast<T>(static_cast<Choose<bits == 16, u16, u8>>(shifted));
    }
}

/// Matrix instructions drop the 13 bits that tf32 lacks, so adding half of its last place makes them round to
/// nearest, with ties away from zero. Unlike an integer addition, this one keeps infinities and NaNs.
TW_DEVICE u32 rounded_for_tf32(u32 bits) {
    constexpr u32 sign_and_exponent = 0xff800000;
    return bit_cast<u32>(
        isa::multiply_add(bit_cast<f32>(bits & sign_and_exponent), 0x1p-11F, bit_cast<f32>(bits)));
}

/// The four e2m1 in the low half of `codes`, as e4m3 of either flavour.
template <class To>
TW_DEVICE u32 e2m1_as_bytes(u32 codes) {
    // The bytes, from the lowest, are 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
    constexpr u64 magnitudes = is_same<To, e4m3> ? 0x4c4844403c383000 : 0x54504c4844403800;
    u32 bytes = 0;
    TW_UNROLL
    for (int i = 0; i < 4; ++i) {
        const u32 code = codes >> (4 * i) & 15;
        // FNUZ has NaN in the place of -0.
        const u32 sign = code > 8 ? 0x80 : 0;
        bytes |= (static_cast<u8>(magnitudes >> (code % 8 * 8)) | sign) << (8 * i);
    }
    return bytes;
}

/// The same numbers in a type that holds them all exactly, or f32 rounded for tf32. They fill whole words.
template <class To, class From, int count>
TW_DEVICE Packed<To, count> transform(const Packed<From, count>& from) {
    if constexpr (is_same<To, From>) {
        return from;
    } else {
        // What becomes one word of the result.
        constexpr int given_bits = word_bits / bits_of<To> * bits_of<From>;
        constexpr int parts = word_bits / given_bits;
        Packed<To, count> to;
        TW_UNROLL
        for (int i = 0; i < count * bits_of<To> / word_bits; ++i) {
            if constexpr (is_same<To, tf32>) {
                to.values[i] = rounded_for_tf32(element_of<u32>(from, i));
            } else if constexpr (is_same<To, i32>) {
                to.values[i] = static_cast<u32>(i32{element_of<From>(from, i)});
            } else if constexpr (is_same<To, f32>) {
                to.values[i] = bit_cast<u32>(to_f32(element_of<From>(from, i)));
            } else if constexpr ((is_same<To, e4m3> || is_same<To, e4m3fnuz>) && is_same<From, e2m1>) {
                to.values[i] = e2m1_as_bytes<To>(from.values[i / parts] >> (i % parts * given_bits));
            } else {
                static_assert(sizeof(To) == 2 && sizeof(From) == 1, "nothing widens this type to that one");
                to.values[i] = widen_pair<To, From>(from.values[i / parts], i % parts);
            }
        }
        return to;
    }
}

} // namespace tilework::kernel
