// How all threads of the fragment loop copy a tile's residents and its stream to shared memory.
#pragma once

#include "tilework/kernel/attention/fragment_products.hpp"
#include "tilework/kernel/attention/places.hpp"

namespace tilework::kernel {

/// Each row has an address of its own, so it may lie in any page or head. What lies outside a sequence or a
/// head is not read, and arrives as zeros.
template <AttentionShape shape, class T>
class FragmentCopies {
public:
    static constexpr bool asynchronous = shape.vectors && this_target.has_async_copy();

    TW_DEVICE FragmentCopies(const AttentionArguments& arguments, const AttentionTile& tile)
        : arguments_(arguments), tile_(tile) {}

    TW_DEVICE void copy_residents() const {
        for_each_row<shape.rows>([&](int row) {
            const auto [position, head] = arguments_.order.sharers.divide(tile_.first_row + own_row() + row);
            const Origin from{tile_.rows.batch, tile_.head + head, tile_.rows.start + position,
                              position < tile_.rows.length};
            copy<qk, shape.rows>(Places::template resident<qk>(), row, arguments_.residents[qk], from);
            if constexpr (shape.pass != AttentionPass::forward) {
                copy<vo, shape.rows>(Places::template resident<vo>(), row, arguments_.residents[vo], from);
            }
        });
    }

    TW_DEVICE void copy_step(Step step, int stage) const {
        const PageTable& table = arguments_.page_table;
        const bool paged = shape.pass == AttentionPass::forward && table.data != nullptr;
        const auto in_page = [&](int row) {
            return table.page_size.divide(greater(step.first + own_row() + row, 0));
        };
        const auto look_up = [&](int row) {
            return load_global(table.data + (tile_.columns.batch * table.sequence_stride +
                                             in_page(row).quotient * table.page_stride));
        };
        // No load moves past an asynchronous copy, so all the pages are looked up before the first.
        int pages[divide_up(shape.block, rows_at_once)];
        if (asynchronous && paged) {
            for_each_row<shape.block>([&](int row) { pages[row / rows_at_once] = look_up(row); });
        }
        for_each_row<shape.block>([&](int row) {
            const int position = step.first + own_row() + row;
            Origin from{tile_.columns.batch, step.head, tile_.columns.start + position, position >= 0};
            if (paged) {
                from.batch = greater(
                    lesser(asynchronous ? pages[row / rows_at_once] : look_up(row), table.pages - 1), 0);
                from.position = in_page(row).remainder;
            }
            copy<qk, shape.block>(Places::template stream<qk>(stage), row, arguments_.streams[qk], from);
            copy<vo, shape.block>(Places::template stream<vo>(stage), row, arguments_.streams[vo], from);
        });
        if constexpr (shape.pass == AttentionPass::keys) {
            TW_NO_UNROLL
            for (int row = thread_index(); row < shape.block; row += threads) {
                const int position = step.first + row;
                copy_vector(Places::statistics(stage) + static_cast<u32>(row * vector_bytes),
                            arguments_.statistics.row<const Words>(tile_.columns.batch, step.head,
                                                                   tile_.columns.start + position),
                            position >= 0);
            }
        }
    }

private:
    using Places = AttentionPlaces<shape>;
    static constexpr int run = vector_bytes / sizeof(T);
    using Words = Packed<T, run>;
    static constexpr int threads = shape.threads();
    static constexpr int vectors_in_row = shape.pitch(qk) / run;
    static constexpr int rows_at_once = threads / vectors_in_row;

    struct Origin {
        int batch;
        int head;
        int position;
        bool is_inside;
    };

    static TW_DEVICE int own_row() {
        return static_cast<int>(static_cast<u32>(thread_index()) / vectors_in_row);
    }
    static TW_DEVICE int own_column() {
        return static_cast<int>(static_cast<u32>(thread_index()) % vectors_in_row * run);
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

    template <Side side, int rows>
    TW_DEVICE void copy(SharedAddress tile, int row, const HeadView& view, const Origin& from) const {
        const SharedAddress to = HeadStage<shape, T, rows>{tile}.at({own_row(), own_column()}, {row, 0});
        const T* const start = view.row<const T>(from.batch, from.head, from.position);
        const int columns = from.is_inside ? arguments_.head_sizes[side] : 0;
        if constexpr (shape.vectors) {
            copy_vector(to, reinterpret_cast<const Words*>(start + own_column()), own_column() < columns);
        } else {
            Words words{};
            TW_UNROLL
            for (int i = 0; i < run; ++i) {
                if (const int column = own_column() + i; column < columns) {
                    words.values[i / 2] |= u32{load_global(start + column * view.column_stride).bits}
                                           << (i % 2 * 16);
                }
            }
            store_shared(to, words);
        }
    }

    const AttentionArguments& arguments_;
    const AttentionTile& tile_;
};

} // namespace tilework::kernel
