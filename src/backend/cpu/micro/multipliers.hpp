// Instantiates the packing and the micro-kernels for one multiplying instruction.
//
// An instruction is a type with the vectors of its set, a register tile, a name, `step_cycles` and
// `multiply_add(a, b, sums)`. If its words hold several elements, `A` and `B` are their types. Instructions
// that differ only in those name one `Packing`, so that it is compiled once.
#pragma once

#include "backend/cpu/micro/dot.hpp"
#include "backend/cpu/micro/outer.hpp"
#include "backend/cpu/micro/pack_words.hpp"

namespace tilework::detail::cpu {

/// All but the micro-kernels, for sums of T and elements of A and B.
template <class Isa, class T, class A, class B>
constexpr Multiplier describe_multiplier(WordType word_type, const char* instruction, double step_cycles) {
    constexpr int usual_depth = 320;
    return {
        .word_type = word_type,
        .accumulator = dtype_of<T>,
        .instruction = instruction,
        .word_bytes = sizeof(T),
        .word_depth = word_depth<A>,
        .lanes = lanes<Isa, T>,
        .granule = granule<Isa>(),
        .step_cycles = step_cycles,
        .usual_depth = usual_depth,
        .packed = {Isa::tile_rows, Isa::tile_vectors * lanes<Isa, T>},
        .streamed = {Isa::tile_rows, Isa::tile_vectors * lanes<Isa, T>},
        .dot = {dot_rows, dot_columns<Isa>(dot_rows)},
        .pack_a = pack_rows<Isa, A, false>,
        .pack_columns = pack_rows<Isa, B, true>,
        .pack_panels = pack_panels<Isa, B>,
    };
}

template <class Isa, class T, class A = T, class B = A, class Packing = Isa>
consteval Multiplier make_multiplier(WordType word_type) {
    static_assert((Isa::tile_rows + 1) * Isa::tile_vectors + 1 <= Isa::registers,
                  "the tile, a row of B and an element of A must fit in registers; shrink the tile");
    Multiplier multiplier =
        describe_multiplier<Packing, T, A, B>(word_type, Isa::instruction, Isa::step_cycles);
    multiplier.packed.multiply = multiply_packed<Isa, T>;
    multiplier.dot.multiply = multiply_dot<Isa, T>;
    if constexpr (is_same<T, A>) {
        multiplier.streamed.multiply = multiply_streamed<Isa, T>;
    } else {
        // Words are made of several rows of B, so even a streamed B is packed, a few rows at a time.
        multiplier.streamed = multiplier.packed;
    }
    return multiplier;
}

/// Multiplies by a B whose bytes were moved by 128 in packing, and takes back what that added: each row of A
/// times a column of what zero became. Sums wrap, so this is exact.
template <class Isa, auto Multiply>
void multiply_moved(const Strip& strip) {
    Multiply(strip);
    constexpr int width = lanes<Isa, u32>;
    const auto moved_zeros = broadcast<Isa, u32>(0x80808080);
    const std::int64_t columns = strip.b.columns;
    for (std::int64_t row = 0; row < strip.rows; ++row) {
        const u32* const a = static_cast<const u32*>(strip.a.data) + row * strip.a.stride;
        Vector<Isa, u32> added{};
        for (std::int64_t word = 0; word < strip.b.rows; word += width) {
            added = Isa::multiply_add(load<Isa, u32>(a + word), moved_zeros, added);
        }
        const u32 excess = sum_lanes<u32, width>(added);
        u32* const sums = static_cast<u32*>(strip.sums.data) + row * strip.sums.stride;
        for (std::int64_t column = 0; column < columns; ++column) {
            sums[column] -= excess;
        }
    }
}

template <class A, class B>
inline constexpr WordType byte_word_type =
    is_same<A, i8> ? (is_same<B, i8> ? WordType::i8_i8 : WordType::i8_u8)
                   : (is_same<B, i8> ? WordType::u8_i8 : WordType::u8_u8);

/// For bytes of `Isa::A` times bytes of B, though the instruction takes only `Isa::B`.
template <class Isa, class B>
consteval Multiplier make_byte_multiplier() {
    using A = typename Isa::A;
    Multiplier multiplier =
        make_multiplier<Isa, u32, A, typename Isa::B, typename Isa::Packing>(byte_word_type<A, B>);
    if constexpr (!is_same<B, typename Isa::B>) {
        multiplier.packed.multiply = multiply_moved<Isa, multiply_packed<Isa, u32>>;
        multiplier.streamed = multiplier.packed;
        multiplier.dot.multiply = multiply_moved<Isa, multiply_dot<Isa, u32>>;
    }
    return multiplier;
}

template <template <class A> class Isa>
inline constexpr Multiplier byte_multipliers[] = {
    make_byte_multiplier<Isa<i8>, i8>(), make_byte_multiplier<Isa<i8>, u8>(),
    make_byte_multiplier<Isa<u8>, i8>(), make_byte_multiplier<Isa<u8>, u8>()};

/// Pairs of i16 with ordinary multiplications, for a set that has no instruction for them.
template <class Vectors>
struct PlainPairs : Vectors {
    using A = i16;
    static constexpr const char* instruction = "128-bit integer multiply and add";
    static constexpr double step_cycles = 2;
    static constexpr int tile_rows = 4;
    static constexpr int tile_vectors = 2;

    template <class V>
    static TW_INLINE V multiply_add(V a, V b, V sums) {
        const auto high = [](V words) { return as<Vectors, i32>(words) >> 16; };
        return sums + as<Vectors, u32>(high(a) * high(b) + high(a << 16) * high(b << 16));
    }
};

} // namespace tilework::detail::cpu
