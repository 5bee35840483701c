// A warp's two kinds of product in the fragment loop of attention.
#pragma once

#include "tilework/kernel/attention/warp_rows.hpp"
#include "tilework/kernel/loop/fragment_multiply.hpp"
#include "tilework/kernel/loop/fragment_stage.hpp"

namespace tilework::kernel {

/// `rows` positions in shared memory, with the columns as K. With Major::mn the positions are K instead.
template <AttentionShape shape, class T, int rows, Major major = Major::k>
using HeadStage = OperandStage<
    T,
    FragmentShape{shape.instruction, 2, shape.lanes, 0, 0, major == Major::k ? shape.pitch(qk) : rows, {}, 0},
    major == Major::k ? rows : shape.pitch(qk), major, Swizzle{}>;

template <AttentionShape shape, class T>
class FragmentProducts {
    static constexpr RowAtom atom = shape.atom();
    static constexpr int rows = atom.rows();
    static constexpr int columns = atom.columns();
    static constexpr int depth = atom.depth();
    static constexpr int atoms_down = shape.rows / shape.warps / rows;
    static constexpr int atom_registers = atom.sums.registers.size();
    using RowOperand = Packed<T, atom.of_rows.registers.size()>;

    static_assert(shape.lanes == wave_size, "make the shape for the target that is being compiled for");
    static_assert(atoms_down >= 1 && shape.block % depth == 0, "make a warp's tile whole atoms");

public:
    using Weights = Tile<f32, shape.layout(shape.block)>;

    /// The warp's rows of the resident, times the stream's block transposed.
    template <Side side>
    static TW_DEVICE Weights score(SharedAddress resident, int warp, SharedAddress stream) {
        constexpr int atoms_across = shape.block / columns;
        Weights scores{};
        const auto step = [&](int k) {
            RowOperand own[atoms_down];
            TW_UNROLL
            for (int i = 0; i < atoms_down; ++i) {
                own[i] = HeadStage<shape, T, shape.rows>{resident}.template read<T, atom.of_rows>(
                    warp * atoms_down * rows, {i * rows, k});
            }
            TW_UNROLL
            for (int j = 0; j < atoms_across; ++j) {
                const auto other = HeadStage<shape, T, shape.block>{stream}.template read<T, atom.of_columns>(
                    0, {j * columns, k});
                TW_UNROLL
                for (int i = 0; i < atoms_down; ++i) {
                    multiply<atom.of_columns>(&scores.values[(i * atoms_across + j) * atom_registers], own[i],
                                              other);
                }
            }
        };
        constexpr int end = shape.depths[side];
        // Without a matrix instruction, the steps are too many and too long to unroll.
        if constexpr (rows == wave_size) {
            TW_NO_UNROLL
            for (int k = 0; k < end; k += depth) {
                step(k);
            }
        } else {
            TW_UNROLL
            for (int k = 0; k < end; k += depth) {
                step(k);
            }
        }
        return scores;
    }

    /// Adds the weights times the stream's columns that belong to the part.
    template <Layout layout>
    static TW_DEVICE void add(Tile<f32, layout>& sums, const Weights& weights, SharedAddress stream,
                              int part) {
        constexpr int atoms_across = layout.shape().column / columns;
        constexpr int steps = shape.block / depth;
        const auto pairs = packed<T>(weights);
        TW_UNROLL
        for (int step = 0; step < steps; ++step) {
            RowOperand own[atoms_down];
            TW_UNROLL
            for (int i = 0; i < atoms_down; ++i) {
                own[i] = as_operand(&pairs.words[(i * steps + step) * words_in_step]);
            }
            TW_UNROLL
            for (int j = 0; j < atoms_across; ++j) {
                const auto other =
                    HeadStage<shape, T, shape.block, Major::mn>{stream}.template read<T, atom.after_sums>(
                        shape.parts > 1 ? part * atoms_across * columns : 0, {j * columns, step * depth});
                TW_UNROLL
                for (int i = 0; i < atoms_down; ++i) {
                    multiply<atom.after_sums>(&sums.values[(i * atoms_across + j) * atom_registers], own[i],
                                              other);
                }
            }
        }
    }

private:
    static constexpr int words_in_step = depth / columns * atom_registers / 2;

    static TW_DEVICE RowOperand as_operand(const u32* words) {
        RowOperand operand;
        TW_UNROLL
        for (int i = 0; i < words_in_step; ++i) {
            if constexpr (shape.instruction == Instruction::wmma_repeated) {
                constexpr int half = wave_size / 2;
                const u32 others = exchange_word(words[i], half);
                operand.values[i] = lane_index() < half ? words[i] : others;
                operand.values[i + words_in_step] = lane_index() < half ? others : words[i];
            } else {
                operand.values[i] = words[i];
            }
        }
        return operand;
    }

    /// `other` has the layout.
    template <Layout layout, int words>
    static TW_DEVICE void multiply(f32* sums, const RowOperand& own, const Vector<u32, words>& other) {
        if constexpr (shape.instruction == Instruction::fma) {
            constexpr bool runs_along_k = layout.run_length() > 1;
            TW_UNROLL
            for (int i = 0; i < 2 * words; ++i) {
                const int k = runs_along_k ? i % depth : i / columns;
                const int column = runs_along_k ? i / depth : i % columns;
                sums[column] =
                    isa::multiply_add(half_of_pair_to_f32<T>(own.values[k / 2], k % 2 == 1),
                                      half_of_pair_to_f32<T>(other.values[i / 2], i % 2 == 1), sums[column]);
            }
        } else if constexpr (shape.instruction == Instruction::mma_sync) {
            multiply_atom<atom.atom, T, T>(sums, own, other);
        } else {
            multiply_atom<atom.atom, T, T>(sums, other, own);
        }
        // Left alone, AMD's compiler makes all the loads before any product, and RDNA runs out of registers.
        if constexpr (this_target.family.vendor == Vendor::amd && wave_size == 32) {
            TW_UNROLL
            for (int i = 0; i < (rows == wave_size ? atom_registers : 1); ++i) {
                sums[i] = copy_here(sums[i]);
            }
            keep_instruction_order();
        }
    }
};

} // namespace tilework::kernel
