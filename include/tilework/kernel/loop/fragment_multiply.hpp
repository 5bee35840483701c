// Multiplies one atom with the instruction that it is for.
#pragma once

#include "tilework/kernel/isa/arithmetic.hpp"
#include "tilework/kernel/isa/device.hpp"
#include "tilework/kernel/metric/terms.hpp"
#include "tilework/kernel/tile/atom.hpp"
#include "tilework/kernel/tile/packed.hpp"

namespace tilework::kernel {

/// The table's best instruction for inputs of this type.
template <class T>
TW_INLINE constexpr Instruction best_instruction(const Target& target) {
    const Instructions& best = target.instructions;
    if constexpr (is_fp8<T>) {
        const Fp8 flavour = is_same<T, e4m3> || is_same<T, e5m2> ? Fp8::ocp : Fp8::fnuz;
        return target.fp8 == flavour ? best.fp8 : Instruction::none;
    } else if constexpr (is_integer<T>) {
        return best.i8;
    } else if constexpr (sizeof(T) == 2) {
        return is_same<T, f16> ? best.f16 : best.bf16;
    } else if constexpr (sizeof(T) == 4) {
        return is_same<T, f32> ? best.f32 : best.tf32;
    } else {
        return is_same<T, f64> ? best.f64 : Instruction::none;
    }
}

template <class T>
TW_INLINE constexpr bool has_instruction(const Target& target, Instruction wanted) {
    Instruction instruction = best_instruction<T>(target);
    while (instruction != wanted && instruction != Instruction::none) {
        instruction = next_best(instruction);
    }
    return instruction != Instruction::none;
}

template <int row = 0>
TW_DEVICE void dot2_with_each_lane(f32* c, u32 a, u32 b) {
    if constexpr (row < 8) {
        c[row] = dot2_dpp8<row>(a, b, c[row]);
        dot2_with_each_lane<row + 1>(c, a, b);
    }
}

/// Eight columns of an atom.
template <class T>
TW_DEVICE void mma_sync_f64(T* c, const Vector<T, 2>& a, T b) {
    if constexpr (this_target.has_tall_f64_mma()) {
        mma_sync(c, a, b);
    } else {
        mma_sync(c, Vector<T, 1>{a.values[0]}, b);
        mma_sync(c + 2, Vector<T, 1>{a.values[1]}, b);
    }
}

/// c += a × b, or another pairing, for all of a warp's atoms of FMA. Each product shares an operand with the
/// one before, which NVIDIA's cores then take from a cache instead of a register bank.
template <Pairing pairing, class T, int words, int atoms_down, int atoms_across>
TW_DEVICE void add_outer_product(T* c, const Vector<u32, words> (&a)[atoms_down],
                                 const Vector<u32, words> (&b)[atoms_across], [[maybe_unused]] T exponent) {
    constexpr int run = words * sizeof(u32) / sizeof(T);
    constexpr int rows = atoms_down * run;
    T of_a[rows];
    TW_UNROLL
    for (int row = 0; row < rows; ++row) {
        of_a[row] = element_of<T>(a[row / run], row % run);
    }
    TW_UNROLL
    for (int column = 0; column < atoms_across * run; ++column) {
        const T of_b = element_of<T>(b[column / run], column % run);
        T* top = c + column / run * run * run + column % run;
        TW_UNROLL
        for (int i = 0; i < rows; ++i) {
            const int row = column % 2 == 0 ? i : rows - 1 - i;
            const int place = (row / run * atoms_across * run + row % run) * run;
            T& sum = top[place];
            if constexpr (is_integer<T>) {
                sum = static_cast<T>(static_cast<u32>(sum) + static_cast<u32>(of_a[row] * of_b));
            } else {
                sum = add_pair<pairing>(sum, of_a[row], of_b, exponent);
            }
        }
    }
}

/// The words of each operand that one instruction takes from a lane, for those of AMD's that an atom repeats.
template <class T>
TW_INLINE constexpr int words_of_one(Instruction instruction) {
    switch (instruction) {
    case Instruction::wmma_repeated:
        return 4 * sizeof(T);
    case Instruction::wmma:
        return 2 * sizeof(T);
    default:
        return greater(mfma_operand_words(instruction), 1);
    }
}

/// c += a × b, where `c` is a lane's registers of the atom's accumulator. FMA and the scaled
/// MFMA take other operands.
template <Atom atom, class A, class B, int words>
TW_DEVICE void multiply_atom(SumOf<A>* c, const Vector<u32, words>& a, const Vector<u32, words>& b) {
    using enum Instruction;
    constexpr Instruction instruction = atom.instruction;
    static_assert(has_instruction<A>(this_target, instruction) &&
                      has_instruction<B>(this_target, instruction),
                  "the target lacks this instruction for this type");
    if constexpr (instruction == mma_sync && is_same<A, f64>) {
        mma_sync_f64(c, bit_cast<Vector<A, 2>>(a), element_of<A>(b, 0));
        mma_sync_f64(c + 4, bit_cast<Vector<A, 2>>(a), element_of<A>(b, 1));
    } else if constexpr (instruction == mma_sync) {
        kernel::mma_sync<A, B>(c, a, slice<2>(b, 0));
        kernel::mma_sync<A, B>(c + 4, a, slice<2>(b, 2));
    } else {
        constexpr int step = words_of_one<A>(instruction);
        TW_UNROLL
        for (int i = 0; i < words; i += step) {
            if constexpr (instruction == dot2_dpp8) {
                dot2_with_each_lane(c, a.values[i], b.values[i]);
            } else if constexpr (instruction == dot2) {
                *c = kernel::dot2<A>(a.values[i], b.values[i], *c);
            } else if constexpr (instruction == dot4) {
                static_assert(is_same<A, B>, "dot4 takes one type");
                *c = kernel::dot4<A>(a.values[i], b.values[i], *c);
            } else if constexpr (instruction == wmma || instruction == wmma_repeated) {
                kernel::wmma<A, B>(c, slice<step>(a, i), slice<step>(b, i));
            } else {
                kernel::mfma<A, B, atom.rows()>(c, slice<step>(a, i), slice<step>(b, i));
            }
        }
    }
}

} // namespace tilework::kernel
