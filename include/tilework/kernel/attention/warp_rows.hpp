// A warp's rows of a tile: their scores and sums, what masks them, and where they are stored.
#pragma once

#include "tilework/kernel/attention/online_softmax.hpp"
#include "tilework/kernel/attention/tiles.hpp"
#include "tilework/kernel/tile/packed.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// A pass leaves the members that it lacks alone, so they take no registers.
template <AttentionShape shape>
struct Scores {
    Tile<f32, shape.layout(shape.block)> of_qk;
    Tile<f32, shape.layout(shape.block)> of_vo;
};

template <AttentionShape shape>
struct Sums {
    Tile<f32, shape.layout(shape.width(qk))> of_qk;
    Tile<f32, shape.layout(shape.width(vo))> of_vo;
};

/// A tile rounded to T, two registers to a word, as the next product's operand.
template <class T, Layout layout>
TW_DEVICE auto packed(const Tile<f32, layout>& tile) {
    struct {
        u32 words[layout.registers.size() / 2];
    } pairs;
    TW_UNROLL
    for (int i = 0; i < Tile<f32, layout>::size; i += 2) {
        pairs.words[i / 2] = round_pair_to<T>(tile.values[i], tile.values[i + 1]);
    }
    return pairs;
}

/// Of four neighbouring lanes, each gets the words whose index is its own number.
TW_DEVICE Vector<u32, 4> transposed_in_quad(Vector<u32, 4> words) {
    TW_UNROLL
    for (int bit = 1; bit < 4; bit *= 2) {
        const bool is_upper = (lane_index() & bit) != 0;
        TW_UNROLL
        for (int i = 0; i < 4; ++i) {
            if ((i & bit) == 0) {
                const u32 low = words.values[i];
                const u32 high = words.values[i + bit];
                const u32 received = exchange_word(is_upper ? low : high, bit);
                words.values[i] = is_upper ? received : low;
                words.values[i + bit] = is_upper ? high : received;
            }
        }
    }
    return words;
}

/// Where a register lies among those of its lane.
struct RegisterPlace {
    /// Which of the lane's rows, and which of its columns.
    u8 line;
    u8 place;
    /// From the lane's first.
    u16 column;
};

template <Digits registers>
TW_INLINE constexpr auto register_places() {
    struct Table {
        RegisterPlace values[registers.size()];
    } table{};
    for (int i = 0; i < registers.size(); ++i) {
        table.values[i] = {static_cast<u8>(registers.place_along(Axis::row, i)),
                           static_cast<u8>(registers.place_along(Axis::column, i)),
                           static_cast<u16>(registers.at(i).column)};
    }
    return table;
}

/// Calls `body` with every `step`-th register's index and place.
template <int step = 1, Layout layout, class Body>
TW_DEVICE void for_each_register(const Tile<f32, layout>& /*tile*/, Body body) {
    constexpr auto table = register_places<layout.registers>();
    TW_UNROLL
    for (int i = 0; i < Tile<f32, layout>::size; i += step) {
        body(i, table.values[i]);
    }
}

/// `Mask` is the type of the mask's elements: void, u8 for a boolean one, or a float for one that is added.
template <AttentionShape shape, class Mask>
class WarpRows {
    static constexpr Layout layout = shape.layout(shape.block);
    static constexpr Digits line_digits = layout.registers.along(Axis::row);

public:
    /// The rows that a lane has a part of.
    static constexpr int lines = line_digits.size();
    /// The bits in which the numbers of the lanes that share a row differ.
    static constexpr int sharing_lanes = layout.lanes.bits_along(Axis::column);
    static constexpr int lanes_in_row = layout.lanes.along(Axis::column).size();

    struct Row {
        /// In the tensors. A row past the sequence's end stands for its last, and is not stored.
        int position;
        int head;
        bool is_inside;
    };

    TW_DEVICE WarpRows(const AttentionArguments& arguments, const AttentionTile& tile, int warp)
        : arguments_(arguments), tile_(tile), first_(tile.first_row + warp * (shape.rows / shape.warps)) {}

    static TW_DEVICE int first_column() {
        constexpr Digits lanes = layout.lanes;
        return lanes.at(lane_index()).column;
    }

    static TW_DEVICE int place_in_row() {
        constexpr Digits lanes = layout.lanes;
        return lanes.place_along(Axis::column, lane_index());
    }

    [[nodiscard]] TW_DEVICE Row at(int line) const {
        constexpr Digits lanes = layout.lanes;
        constexpr Digits registers = line_digits;
        const auto [position, head] =
            arguments_.order.sharers.divide(first_ + lanes.at(lane_index()).row + registers.at(line).row);
        return {tile_.rows.start + lesser(position, tile_.rows.length - 1), tile_.head + head,
                position < tile_.rows.length};
    }

    template <class T>
    [[nodiscard]] TW_DEVICE T* start(const HeadView& view, const Row& row) const {
        return view.row<T>(tile_.rows.batch, row.head, row.position);
    }

    /// Whether this lane is the one that stores what there is one of for each row.
    [[nodiscard]] TW_DEVICE bool speaks_for(const Row& row) const {
        return row.is_inside && tile_.part == 0 && place_in_row() == 0;
    }

    /// Makes the scores that a row does not see −∞. If they are biased, it scales them and adds the mask.
    TW_DEVICE void mask(Tile<f32, layout>& scores, Step step) const {
        if constexpr (shape.biased) {
            for_each_register(scores, [&](int i, RegisterPlace) { scores.values[i] *= arguments_.scale; });
        }
        if constexpr (!is_same<Mask, void>) {
            apply_mask(scores, step);
        }
        const Interval block{step.first, step.first + shape.block};
        if (step.first < 0 || !tile_.band.covers(tile_.positions, block)) {
            const int origin = step.first + first_column();
            Interval seen[lines];
            TW_UNROLL
            for (int line = 0; line < lines; ++line) {
                const int position = at(line).position - tile_.rows.start;
                const Interval columns = tile_.band.seen_by_any({position, position + 1}, {0, block.end});
                seen[line] = {columns.begin - origin, columns.end - origin};
            }
            for_each_register(scores, [&](int i, RegisterPlace place) {
                const bool is_seen =
                    place.column >= seen[place.line].begin && place.column < seen[place.line].end;
                scores.values[i] = is_seen ? scores.values[i] : -infinity<f32>();
            });
        }
    }

    /// Multiplies each row by its factor and writes it as T, `heads_on` heads further on.
    template <class T, Layout of_sums>
    TW_DEVICE void store(Side side, const Tile<f32, of_sums>& sums, const f32 (&factors)[lines],
                         int heads_on = 0) const {
        constexpr int run = shape.vectors ? lesser<int>(of_sums.run_length(), vector_bytes / sizeof(T)) : 1;
        constexpr int width = of_sums.shape().column;
        const HeadView& view = arguments_.sums[side];
        const i64 stride = shape.vectors ? 1 : view.column_stride;
        // A lane's own pairs would fill only halves of memory's sectors, and take four times the stores.
        constexpr bool trades =
            run == 2 && sizeof(T) == 2 && (shape.is_hopper() || shape.instruction == Instruction::mma_sync);
        const int first = tile_.part * width + first_column() * (trades ? lanes_in_row : 1);
        T* starts[lines];
        int widths[lines];
        TW_UNROLL
        for (int line = 0; line < lines; ++line) {
            const Row row = at(line);
            starts[line] = start<T>(view, row) + (heads_on * view.head_stride + first * stride);
            widths[line] = row.is_inside ? arguments_.head_sizes[side] - first : 0;
        }
        const auto put = [&]<class Elements>(int line, int column, const Elements& elements) {
            store_global_if(column < widths[line],
                            reinterpret_cast<Elements*>(starts[line] + column * stride), elements);
        };
        Vector<u32, 4> pairs[lines];
        for_each_register<run>(sums, [&](int i, RegisterPlace place) {
            const f32 factor = factors[place.line];
            if constexpr (trades) {
                const int pair = place.place / run % 4;
                pairs[place.line].values[pair] =
                    round_pair_to<T>(sums.values[i] * factor, sums.values[i + 1] * factor);
                if (pair == 3) {
                    put(place.line, place.column - pair * run * 4, transposed_in_quad(pairs[place.line]));
                }
            } else {
                Vector<T, run> elements;
                TW_UNROLL
                for (int j = 0; j < run; ++j) {
                    elements.values[j] = round_to<T>(sums.values[i + j] * factor);
                }
                put(place.line, place.column, elements);
            }
        });
    }

private:
    TW_DEVICE void apply_mask(Tile<f32, layout>& scores, Step step) const {
        const HeadView& mask = arguments_.mask;
        const int origin = step.first + first_column();
        const i64 stride = shape.vectors && shape.pass != AttentionPass::keys ? 1 : mask.column_stride;
        const Mask* starts[lines];
        TW_UNROLL
        for (int line = 0; line < lines; ++line) {
            Row row = at(line);
            row.head = shape.pass == AttentionPass::keys ? step.head : row.head;
            starts[line] = start<const Mask>(mask, row) + origin * stride;
        }
        for_each_register(scores, [&](int i, RegisterPlace place) {
            const Mask element =
                place.column >= -origin ? load_global(starts[place.line] + place.column * stride) : Mask{};
            if constexpr (is_same<Mask, u8>) {
                scores.values[i] = element != 0 ? scores.values[i] : -infinity<f32>();
            } else {
                static_assert(shape.biased, "an additive mask needs a biased shape");
                scores.values[i] += to_f32(element);
            }
        });
    }

    const AttentionArguments& arguments_;
    const AttentionTile& tile_;
    int first_;
};

} // namespace tilework::kernel
