// What the fragment mainloop's views share: all threads copy a block to a stage, and read it back as
// fragments.
#pragma once

#include "tilework/kernel/loop/fragment_stage.hpp"
#include "tilework/kernel/schedule/tile_order.hpp"
#include "tilework/kernel/tile/copy.hpp"

namespace tilework::kernel {

/// What the fragment mainloop multiplies T as, unless it is told otherwise.
template <class T, FragmentShape shape>
using UsualMultiplied = Choose<shape.instruction == Instruction::fma, SumOf<T>, T>;

/// `extent` rows of A or columns of B, a block of K at a time. Memory holds T, and the instruction gets the
/// same numbers as `Multiplied`. A view says where each vector is, and how much of it counts: `Valid` is a
/// bool for all or nothing, or an int for whole words' worth of bytes.
///
/// A stage keeps the operand's contiguous axis, except that FMA's lanes read runs along M and N.
template <class T, FragmentShape shape, int extent, Major major, class Multiplied, class Valid>
class StagedCopy {
    static constexpr bool lands_transformed = shape.transforms_on_landing(this_target);
    static constexpr bool for_fma = shape.instruction == Instruction::fma;

protected:
    /// The elements in one load. A small block of narrow ones has less than a vector for each thread.
    static constexpr int run = lesser(8 * vector_bytes / bits_of<T>, extent* shape.depth / shape.threads());

private:
    static TW_INLINE constexpr Swizzle swizzle() {
        if (for_fma) {
            // The lanes that copy one row of the matrix write rows of the stage that are a run apart.
            return {major == Major::k ? greater(128 * run / shape.depth, vector_bytes) : 128, run};
        }
        // Without ldmatrix, mma.sync's lanes read 32 bytes from each of four rows at once.
        const bool by_words = sizeof(T) == 8 || (sizeof(T) == 4 && major == Major::mn);
        return {shape.instruction == Instruction::mma_sync && by_words ? 32 : 0};
    }

    static constexpr Major stage_major = for_fma ? Major::mn : major;
    using Staged = Choose<lands_transformed, Multiplied, T>;
    using Stage = OperandStage<Staged, shape, extent, stage_major, swizzle()>;

public:
    using Element = Multiplied;
    static constexpr int stage_bytes = Stage::bytes;

    /// Writes what was loaded to registers.
    TW_DEVICE void land(SharedAddress stage) const {
        TW_UNROLL
        for (int i = 0; i < vectors; ++i) {
            Words words = in_flight_[i].words;
            TW_UNROLL
            for (int word = 0; word < run * bits_of<T> / word_bits; ++word) {
                const bool counts =
                    static_cast<int>(in_flight_[i].valid) > (is_whole ? 0 : word * word_bits / 8);
                words.values[word] = counts ? words.values[word] : 0;
            }
            write(Stage{stage}, place_of(i), words);
        }
    }

    /// The atom's operand that lies `offset` past the warp's first row or column, `first`. Both count as M×K
    /// or N×K, and `offset` is a constant.
    template <Layout layout>
    static TW_DEVICE auto read(SharedAddress stage, int first, Coordinate offset) {
        return Stage{stage}.template read<Element, layout>(first, offset);
    }

protected:
    static constexpr Layout copy_layout =
        coalesced_layout(as_stored<major>({extent, shape.depth}), run, shape.threads());
    static constexpr int vectors = copy_layout.registers.size() / run;

    /// `first` is a vector that can be read.
    TW_DEVICE explicit StagedCopy(const void* first) : first_(first) {}

    static TW_DEVICE Coordinate own_corner() {
        constexpr Digits threads = copy_layout.lanes;
        return as_stored<major>(threads.at(thread_index()));
    }

    /// Of this thread's vector, from its first.
    static TW_DEVICE Coordinate place_of(int vector) {
        constexpr Digits places = copy_layout.registers;
        return as_stored<major>(places.at(vector * run));
    }

    /// Asynchronous copies load it to `stage`, the others to registers. What is not valid becomes zeros.
    TW_DEVICE void start_vector(SharedAddress stage, int vector, const void* source, Valid valid) {
        if constexpr (asynchronous) {
            async_copy(Stage{stage}.at(own_corner(), place_of(vector)), source,
                       is_whole ? (valid ? vector_bytes : 0) : static_cast<int>(valid));
        } else if constexpr (this_target.has_predicated_loads()) {
            in_flight_[vector] = {valid ? load_global(static_cast<const Words*>(source)) : Words{},
                                  is_whole ? Valid{true} : valid};
        } else {
            // Loading the first vector instead of none keeps branches, and waits at their ends, out of the
            // loop.
            in_flight_[vector] = {load_global(static_cast<const Words*>(valid ? source : first_)), valid};
        }
    }

private:
    using Words = Packed<T, run>;

    static constexpr bool is_whole = is_same<Valid, bool>;
    static constexpr bool asynchronous = shape.copies_asynchronously(this_target);
    static_assert((major == Major::k ? shape.depth : extent) % run == 0, "make a stage's rows whole vectors");
    static_assert(run * bits_of<T> >= (asynchronous ? 8 * vector_bytes : word_bits),
                  "make the block large enough to give each thread a load");

    static TW_DEVICE void write(Stage stage, Coordinate place, const Words& words) {
        constexpr int together = stage_major == major ? lesser(run, 8 * vector_bytes / bits_of<Staged>) : 1;
        const auto staged = transform<Staged, T, run>(words);
        TW_UNROLL
        for (int i = 0; i < run; i += together) {
            store_shared(
                stage.at(own_corner(), place + as_stored<major>({0, i})),
                slice<together * bits_of<Staged> / word_bits>(staged, i * bits_of<Staged> / word_bits));
        }
    }

    struct Loaded {
        Words words;
        Valid valid;
    };

    const void* first_;
    Loaded in_flight_[asynchronous ? 1 : vectors];
};

} // namespace tilework::kernel
