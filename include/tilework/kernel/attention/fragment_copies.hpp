// How all threads of the fragment loop copy a tile's residents and its stream to shared memory.
#pragma once

#include "tilework/kernel/attention/fragment_products.hpp"
#include "tilework/kernel/attention/places.hpp"

namespace tilework::kernel {

/// Each row has an address of its own, so it may lie in any page or head. What the tile does not see, and
/// what lies outside a head, is not read and arrives as zeros.
template <AttentionShape shape, class T>
class FragmentCopies {
public:
    static constexpr bool asynchronous = shape.vectors && this_target.has_async_copy();

    TW_DEVICE FragmentCopies(const AttentionArguments& arguments, const AttentionTile& tile)
        : arguments_(arguments), tile_(tile) {}

    TW_DEVICE void copy_residents() const {
        for_each_row<shape.rows>([&](int row) {
            const auto [position, head] = arguments_.order.sharers.divide(tile_.first_row + own_row() + row);
            const bool is_inside = position < tile_.rows.length;
            const T* starts[2];
            TW_UNROLL
            for (int side = 0; side < 2; ++side) {
                starts[side] = arguments_.residents[side].row<const T>(tile_.rows.batch, tile_.head + head,
                                                                       tile_.rows.start + position);
            }
            copy<qk, shape.rows>(Places::template resident<qk>(), row, starts[qk], arguments_.residents[qk],
                                 is_inside);
            if constexpr (shape.has_scores(vo)) {
                copy<vo, shape.rows>(Places::template resident<vo>(), row, starts[vo],
                                     arguments_.residents[vo], is_inside);
            }
        });
    }

    TW_DEVICE void copy_step(Step step, int stage) const {
        const int first = step.first + own_row();
        // No load moves past an asynchronous copy, so all the pages are looked up before the first.
        [[maybe_unused]] Page pages[divide_up(shape.block, rows_at_once)];
        if constexpr (shape.paged && asynchronous) {
            for_each_row<shape.block>([&](int row) { pages[row / rows_at_once] = page_of(first + row); });
        }
        const auto start_of = [&](const HeadView& view, int row) {
            if constexpr (shape.paged) {
                const Page page = asynchronous ? pages[row / rows_at_once] : page_of(first + row);
                return view.row<const T>(page.index, step.head, page.position);
            } else {
                return view.row<const T>(tile_.columns.batch, step.head, tile_.columns.start + first) +
                       row * view.position_stride;
            }
        };
        for_each_row<shape.block>([&](int row) {
            const auto& [keys, values] = arguments_.streams;
            const bool is_seen = first + row >= tile_.first_seen;
            copy<qk, shape.block>(Places::template stream<qk>(stage), row, start_of(keys, row), keys,
                                  is_seen);
            copy<vo, shape.block>(Places::template stream<vo>(stage), row, start_of(values, row), values,
                                  is_seen);
        });
        if constexpr (shape.pass == AttentionPass::keys) {
            TW_NO_UNROLL
            for (int row = thread_index(); row < shape.block; row += threads) {
                const int position = step.first + row;
                copy_vector(Places::statistics(stage) + static_cast<u32>(row * vector_bytes),
                            arguments_.statistics.row<const Words>(tile_.columns.batch, step.head,
                                                                   tile_.columns.start + position),
                            position >= tile_.first_seen);
            }
        }
    }

private:
    using Places = AttentionPlaces<shape>;
    static constexpr int run = vector_bytes / sizeof(T);
    using Words = Packed<T, run>;
    static constexpr int threads = shape.threads();
    /// A cache line of a row at a time leaves each thread the fewest rows to find.
    static constexpr int columns_at_once = lesser(shape.pitch(qk), panel_width);
    static constexpr u32 lanes_in_row = columns_at_once / run;
    static constexpr int rows_at_once = threads / lanes_in_row;

    struct Page {
        int index;
        int position;
    };

    static TW_DEVICE int own_row() {
        return static_cast<int>(static_cast<u32>(thread_index()) / lanes_in_row);
    }
    static TW_DEVICE int own_column() {
        return static_cast<int>(static_cast<u32>(thread_index()) % lanes_in_row * run);
    }

    [[nodiscard]] TW_DEVICE Page page_of(int position) const {
        const PageTable& table = arguments_.page_table;
        const auto [place, rest] = table.page_size.divide(greater(position, tile_.first_seen));
        const int index = load_global(
            table.data + (tile_.columns.batch * table.sequence_stride + place * table.page_stride));
        return {greater(lesser(index, table.pages - 1), 0), rest};
    }

    /// Calls `body` with how far each of this thread's rows lies past its first.
    template <int rows, class Body>
    static TW_DEVICE void for_each_row(Body body) {
        if constexpr (asynchronous) {
            TW_UNROLL
            for (int row = 0; row < rows; row += rows_at_once) {
                if (rows >= rows_at_once || own_row() < rows) {
                    body(row);
                }
            }
        } else {
            TW_NO_UNROLL
            for (int row = 0; own_row() + row < rows; row += rows_at_once) {
                body(row);
            }
        }
    }

    static TW_DEVICE void copy_vector(SharedAddress to, const Words* from, bool is_inside) {
        if constexpr (asynchronous) {
            async_copy(to, from, is_inside ? vector_bytes : 0);
        } else {
            store_shared(to, is_inside ? load_global(from) : Words{});
        }
    }

    /// `start` is the row's in `view`.
    template <Side side, int rows>
    TW_DEVICE void copy(SharedAddress tile, int row, const T* start, const HeadView& view,
                        bool is_inside) const {
        constexpr int depth = shape.depths[side];
        const int columns = is_inside ? arguments_.head_sizes[side] - own_column() : 0;
        TW_UNROLL
        for (int column = 0; column < depth; column += columns_at_once) {
            const SharedAddress to =
                HeadStage<shape, T, rows>{tile}.at({own_row(), own_column()}, {row, column});
            if constexpr (shape.vectors) {
                copy_vector(to, reinterpret_cast<const Words*>(start + own_column() + column),
                            column < columns);
            } else {
                Words words{};
                TW_UNROLL
                for (int i = 0; i < run; ++i) {
                    if (column + i < columns) {
                        const T element =
                            load_global(start + (own_column() + column + i) * view.column_stride);
                        words.values[i / 2] |= u32{element.bits} << (i % 2 * 16);
                    }
                }
                store_shared(to, words);
            }
        }
    }

    const AttentionArguments& arguments_;
    const AttentionTile& tile_;
};

} // namespace tilework::kernel
