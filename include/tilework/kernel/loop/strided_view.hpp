// A matrix operand as the fragment mainloop sees it: copied by all threads, and read back as fragments.
#pragma once

#include "tilework/kernel/loop/fragment_stage.hpp"
#include "tilework/kernel/schedule/tile_order.hpp"
#include "tilework/kernel/tile/copy.hpp"

namespace tilework::kernel {

/// `extent` rows of A or columns of B, a block of K at a time. The matrix holds T, and the instruction gets
/// the same numbers as `Multiplied`.
///
/// A stage keeps the matrix's contiguous axis, except that FMA's lanes read runs along M and N. A `gated` B
/// has its columns in the order of `gated_column`.
template <class T, FragmentShape shape, int extent, Major major, bool gated = false,
          class Multiplied = Choose<shape.instruction == Instruction::fma, SumOf<T>, T>>
class StridedView {
    static constexpr bool lands_transformed = shape.transforms_on_landing(this_target);
    static constexpr bool for_fma = shape.instruction == Instruction::fma;
    /// The elements in one load. A small block of narrow ones has less than a vector for each thread.
    static constexpr int run = lesser(8 * vector_bytes / bits_of<T>, extent* shape.depth / shape.threads());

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
    static constexpr bool is_gated = gated;

    /// Of the tile that starts at `origin` along M or N.
    TW_DEVICE StridedView(const MatrixView& matrix, int origin, const Work& work) : first_(matrix.data) {
        Coordinate extents = as_stored<major>({matrix.rows, matrix.columns});
        half_ = extents.row / 2;
        extents.column =
            lesser(extents.column, work.k_origin + lesser(work.k_extent, work.k_end * shape.depth));
        const Coordinate units = in_units(extents + as_stored<major>({0, per_unit - 1}));
        const MatrixView range{static_cast<T*>(matrix.data) + work.batch * (matrix.layer_stride / per_unit),
                               matrix.row_stride / per_unit, 1, units.row, units.column};
        const Coordinate start{origin, work.k_origin + work.k_begin * shape.depth};
        rest_ = range.starting_at<T>(in_units(start + in_matrix(own_corner())));
    }

    /// Starts to load the next block of K, with zeros for what lies outside the matrix or the work.
    /// Asynchronous copies load it to `stage`, the others to registers.
    TW_DEVICE void start(SharedAddress stage) {
        TW_UNROLL
        for (int i = 0; i < vectors; ++i) {
            const Coordinate place = in_units(in_matrix(place_of(i)));
            const bool inside = rest_.contains(place);
            const void* source = rest_.at<const T>(place);
            if constexpr (asynchronous) {
                async_copy(Stage{stage}.at(own_corner(), place_of(i)), source, inside ? vector_bytes : 0);
            } else if constexpr (this_target.has_predicated_loads()) {
                in_flight_[i] = {inside ? load_global(static_cast<const Words*>(source)) : Words{}, true};
            } else {
                // Loading the first vector instead of none keeps branches, and waits at their ends, out of
                // the loop.
                in_flight_[i] = {load_global(static_cast<const Words*>(inside ? source : first_)), inside};
            }
        }
        rest_ = rest_.starting_at<T>(in_units({0, shape.depth}));
    }

    /// Writes what `start` loaded to registers.
    TW_DEVICE void land(SharedAddress stage) const {
        TW_UNROLL
        for (int i = 0; i < vectors; ++i) {
            Words words = in_flight_[i].words;
            TW_UNROLL
            for (u32& word : words.values) {
                word = in_flight_[i].inside ? word : 0;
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

private:
    using Words = Packed<T, run>;

    static constexpr bool asynchronous = shape.copies_asynchronously(this_target);
    static constexpr Layout copy_layout =
        coalesced_layout(as_stored<major>({extent, shape.depth}), run, shape.threads());
    static constexpr int vectors = copy_layout.registers.size() / run;
    static_assert((major == Major::k ? shape.depth : extent) % run == 0, "make a stage's rows whole vectors");
    static_assert(run * bits_of<T> >= (asynchronous ? 8 * vector_bytes : word_bits),
                  "make the block large enough to give each thread a load");
    static_assert(!gated || major == Major::k || shape.warp_tile().column / 2 % run == 0,
                  "make each half of a warp's columns whole vectors");

    /// The elements that share an address.
    static constexpr int per_unit = bits_of<T> == 4 ? 2 : 1;

    /// From a place along M or N and along K, to a row and a column of addresses.
    static TW_DEVICE Coordinate in_units(Coordinate place) {
        const Coordinate stored = as_stored<major>(place);
        return {stored.row, stored.column / per_unit};
    }

    /// From a place in the tile.
    [[nodiscard]] TW_DEVICE Coordinate in_matrix(Coordinate place) const {
        constexpr FragmentShape tile = shape;
        return {gated ? tile.gated_column(place.row, half_) : place.row, place.column};
    }

    static TW_DEVICE Coordinate own_corner() {
        constexpr Digits threads = copy_layout.lanes;
        return as_stored<major>(threads.at(thread_index()));
    }

    /// Of this thread's vector, from its first.
    static TW_DEVICE Coordinate place_of(int vector) {
        constexpr Digits places = copy_layout.registers;
        return as_stored<major>(places.at(vector * run));
    }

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
        bool inside;
    };

    const void* first_;
    /// Where the second half of a gated operand starts.
    int half_;
    /// From this thread's first vector of the next block on.
    MatrixView rest_;
    Loaded in_flight_[asynchronous ? 1 : vectors];
};

} // namespace tilework::kernel
