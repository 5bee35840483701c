// One warp's product in the fragment mainloop: a grid of atoms, summed a step of K at a time.
#pragma once

#include "tilework/kernel/loop/fragment_multiply.hpp"
#include "tilework/kernel/loop/fragment_shape.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// `A` and `B` are the types of the fragments.
///
/// Where the instruction lacks u8, an unsigned x is multiplied as the signed x − 128, which is x with its top
/// bit flipped, and 128 times the other operand's sum along K is added at the end. A product with ones gives
/// that sum in the accumulator's own layout.
template <FragmentShape shape, class A, class B, Pairing pairing>
class WarpProduct {
    static constexpr Atom atom = shape.atom();
    static constexpr int atoms_down = shape.atoms().row;
    static constexpr int atoms_across = shape.atoms().column;
    static constexpr int atom_registers = atom.c.registers.size();
    static_assert(pairing == Pairing::product || shape.instruction == Instruction::fma,
                  "matrix instructions only multiply");

public:
    using Accumulator = Tile<SumOf<A>, shape.accumulator_layout()>;

    /// The operands for one step.
    struct Fragments {
        Packed<A, atom.a.registers.size()> a[atoms_down];
        Packed<B, atom.b.registers.size()> b[atoms_across];
        /// Only the scaled MFMA takes these.
        e8m0 a_scales[atoms_down];
        e8m0 b_scales[atoms_across];
    };

    TW_DEVICE void add(const Fragments& fragments, [[maybe_unused]] f64 exponent) {
        if constexpr (shape.instruction == Instruction::fma) {
            add_outer_product<pairing>(sum_.values, fragments.a, fragments.b,
                                       static_cast<SumOf<A>>(exponent));
        } else if constexpr (shape.instruction == Instruction::mfma_scaled) {
            static_assert(this_target.instructions.mx == shape.instruction,
                          "the target lacks the scaled MFMA");
            TW_UNROLL
            for (int i = 0; i < atoms_down * atoms_across; ++i) {
                const int row = i / atoms_across;
                const int column = i % atoms_across;
                scaled_mfma<A, B, atom.rows()>(&sum_.values[i * atom_registers], fragments.a[row],
                                               fragments.b[column], fragments.a_scales[row],
                                               fragments.b_scales[column]);
            }
        } else {
            TW_UNROLL
            for (int i = 0; i < atoms_down * atoms_across; ++i) {
                multiply(&sum_.values[i * atom_registers], flipped<flips_a>(fragments.a[i / atoms_across]),
                         flipped<flips_b>(fragments.b[i % atoms_across]));
            }
        }
        if constexpr (flips_a) {
            TW_UNROLL
            for (int j = 0; j < atoms_across; ++j) {
                multiply(column_sums_[j], ones(), flipped<flips_b>(fragments.b[j]));
            }
        }
        if constexpr (flips_b) {
            TW_UNROLL
            for (int i = 0; i < atoms_down; ++i) {
                multiply(row_sums_[i], flipped<flips_a>(fragments.a[i]), ones());
            }
        }
        ++steps_;
    }

    [[nodiscard]] TW_DEVICE Accumulator total() const {
        if constexpr (flips_a || flips_b) {
            constexpr u32 offset = 128;
            constexpr u32 of_each_step = flips_a && flips_b ? offset * offset * atom.depth() : 0;
            Accumulator corrected;
            TW_UNROLL
            for (int i = 0; i < Accumulator::size; ++i) {
                const int which = i / atom_registers;
                const auto column = static_cast<u32>(column_sums_[which % atoms_across][i % atom_registers]);
                const auto row = static_cast<u32>(row_sums_[which / atoms_across][i % atom_registers]);
                corrected.values[i] = static_cast<i32>(static_cast<u32>(sum_.values[i]) +
                                                       offset * (column + row) + of_each_step * steps_);
            }
            return corrected;
        } else {
            return sum_;
        }
    }

private:
    static constexpr bool signed_only = takes_u8_as_i8(shape.instruction, is_same<A, B>);
    static constexpr bool flips_a = signed_only && is_same<A, u8>;
    static constexpr bool flips_b = signed_only && is_same<B, u8>;

    using Fragment = Packed<A, atom.a.registers.size()>;

    static TW_DEVICE void multiply(SumOf<A>* c, const Fragment& a, const Fragment& b) {
        multiply_atom<atom, Choose<flips_a, i8, A>, Choose<flips_b, i8, B>>(c, a, b);
    }

    template <bool flip>
    static TW_DEVICE Fragment flipped(Fragment fragment) {
        if constexpr (flip) {
            TW_UNROLL
            for (u32& word : fragment.values) {
                word ^= 0x80808080U;
            }
        }
        return fragment;
    }

    static TW_DEVICE Fragment ones() {
        Fragment fragment;
        TW_UNROLL
        for (u32& word : fragment.values) {
            word = 0x01010101U;
        }
        return fragment;
    }

    Accumulator sum_{};
    i32 column_sums_[atoms_across][atom_registers] = {};
    i32 row_sums_[atoms_down][atom_registers] = {};
    u32 steps_ = 0;
};

} // namespace tilework::kernel
