// A matrix operand as the fragment mainloop sees it: copied by all threads, and read back as fragments.
#pragma once

#include "tilework/kernel/loop/fragment_multiply.hpp"
#include "tilework/kernel/loop/fragment_shape.hpp"
#include "tilework/kernel/schedule/tile_order.hpp"
#include "tilework/kernel/tile/copy.hpp"

namespace tilework::kernel {

/// `extent` rows of A or columns of B, a block of K at a time. A stage keeps the operand's contiguous axis.
/// If B is `gated`, each warp's columns are first some of the operand's first half and then their partners.
template <class T, FragmentShape shape, int extent, Major major, bool gated = false>
class StridedView {
public:
    using Element = T;
    static constexpr int stage_bytes = extent * shape.depth * shape.element_bytes;

    /// Of the tile that starts at `origin` along M or N.
    TW_DEVICE StridedView(const MatrixView& matrix, int origin, const Work& work)
        : first_(matrix.data), half_((transposed ? matrix.columns : matrix.rows) / 2) {
        MatrixView range{matrix.layer<T>(work.batch).data, matrix.row_stride, 1, matrix.rows, matrix.columns};
        int& depth = transposed ? range.rows : range.columns;
        depth = lesser(depth, work.k_origin + lesser(work.k_extent, work.k_end * shape.depth));
        rest_ = range.starting_at<T>(stored({origin, work.k_origin + work.k_begin * shape.depth}) +
                                     in_matrix(own_corner()));
    }

    /// Starts to load the next block of K, with zeros for what lies outside the matrix or the work. Targets
    /// with asynchronous copies load it to `stage`, the others to registers.
    TW_DEVICE void start(SharedAddress stage) {
        constexpr Digits places = copy_layout.registers;
        TW_UNROLL
        for (int i = 0; i < vectors; ++i) {
            const Coordinate place = places.at(i * run);
            const bool inside = rest_.contains(in_matrix(place));
            if constexpr (asynchronous) {
                async_copy(Stage{stage}.at(own_corner(), place), rest_.at<const T>(in_matrix(place)),
                           inside ? vector_bytes : 0);
            } else {
                // Loading the first vector instead of none keeps branches, and waits at their ends, out of
                // the loop.
                const void* source = inside ? rest_.at<const T>(in_matrix(place)) : first_;
                in_flight_[i] = {load_global(static_cast<const Words*>(source)), inside};
            }
        }
        rest_ = rest_.starting_at<T>(stored({0, shape.depth}));
    }

    /// Writes what `start` loaded to registers.
    TW_DEVICE void land(SharedAddress stage) const {
        constexpr Digits places = copy_layout.registers;
        TW_UNROLL
        for (int i = 0; i < vectors; ++i) {
            Words words = in_flight_[i].words;
            TW_UNROLL
            for (u32& word : words.values) {
                word = in_flight_[i].inside ? word : 0;
            }
            store_shared(Stage{stage}.at(own_corner(), places.at(i * run)), words);
        }
    }

    /// The atom's operand that lies `offset` past the warp's first row or column, `first`. Both count as M×K
    /// or N×K, and `offset` is a constant.
    template <Layout layout>
    static TW_DEVICE Fragment<T, layout> read(SharedAddress address, int first, Coordinate offset) {
        const Stage stage{address};
        if constexpr (shape.instruction == Instruction::mma_sync) {
            constexpr Digits registers = layout.registers;
            const int lane = lane_index();
            const Coordinate row =
                stored(Coordinate{first, 0} + registers.at(lane / 8 * 2)) + Coordinate{lane % 8, 0};
            return load_matrices<transposed>(stage.at(row, stored(offset)));
        } else if constexpr (transposed) {
            return gather<T, layout>(stage, {first, 0}, offset);
        } else {
            // Given a vector of 16-bit numbers instead of words, LLVM 19 reads its first word twice.
            constexpr int words = lesser(layout.run_length(), run) * sizeof(T) / sizeof(u32);
            return gather<Vector<u32, words>, layout>(stage, {first, 0}, offset);
        }
    }

private:
    static constexpr bool transposed = major == Major::mn;
    static constexpr bool asynchronous = this_target.has_async_copy();
    static constexpr int run = vector_bytes / sizeof(T);

    /// From a place along M or N and along K, to a row and column of the matrix as it is stored.
    static TW_INLINE constexpr Coordinate stored(Coordinate place) {
        return transposed ? Coordinate{place.column, place.row} : place;
    }

    using Words = Vector<u32, vector_bytes / sizeof(u32)>;
    using Stage = SharedTile<T, transposed ? extent : shape.depth>;
    static constexpr Layout copy_layout = coalesced_layout(
        transposed ? Coordinate{shape.depth, extent} : Coordinate{extent, shape.depth}, run, shape.threads());
    static constexpr int vectors = copy_layout.registers.size() / run;
    static_assert(vectors * shape.threads() * vector_bytes == stage_bytes,
                  "give each thread a whole number of vectors");

    /// From a place in the stage. Places with no bit in common can be mapped apart and added.
    [[nodiscard]] TW_DEVICE Coordinate in_matrix(Coordinate place) const {
        if constexpr (gated) {
            constexpr int width = shape.warp_tile().column / 2;
            int& column = transposed ? place.column : place.row;
            column = column / (2 * width) * width + column % width + column / width % 2 * half_;
        }
        return place;
    }

    static TW_DEVICE Coordinate own_corner() {
        constexpr Digits threads = copy_layout.lanes;
        return threads.at(thread_index());
    }

    /// Reads this lane's share of a fragment, a Part at a time.
    template <class Part, Layout layout>
    static TW_DEVICE Fragment<T, layout> gather(Stage stage, Coordinate warp_corner, Coordinate offset) {
        constexpr Digits registers = layout.registers;
        constexpr Digits lanes = layout.lanes;
        constexpr int step = sizeof(Part) / sizeof(T);
        const Coordinate corner = stored(warp_corner + lanes.at(lane_index()));
        Vector<Part, registers.size() / step> parts;
        TW_UNROLL
        for (int i = 0; i < registers.size(); i += step) {
            parts.values[i / step] = load_shared<Part>(stage.at(corner, stored(offset + registers.at(i))));
        }
        return bit_cast<Fragment<T, layout>>(parts);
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
