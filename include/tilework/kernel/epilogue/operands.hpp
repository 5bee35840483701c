// The ways in which an epilogue reads an operand. Each serves one warp, a piece of its tile at a time.
#pragma once

#include "tilework/kernel/epilogue/resources.hpp"
#include "tilework/kernel/tile/copy.hpp"
#include "tilework/kernel/tile/folded_rows.hpp"

namespace tilework::kernel {

/// Where a piece lies in the output, and which of the buffers for pieces in flight is its own.
struct PiecePlace {
    Coordinate origin;
    int slot;
    int batch;
};

/// Reads global memory at each use, so any stride and alignment will do.
template <class T, Varies varies>
struct DirectOperand {
    static constexpr int shared_bytes = 0;

    template <Layout piece>
    static TW_DEVICE void fetch(const MatrixView& /*view*/, SharedAddress /*shared*/, PiecePlace /*place*/) {}

    /// The part of the piece that starts at `within`.
    template <class Real, Layout piece, Layout part>
    static TW_DEVICE auto read(const MatrixView& view, SharedAddress /*shared*/, PiecePlace place,
                               Coordinate within) {
        // Without the axes that it does not vary along, the compiler sees which loads are the same.
        const auto own = [](Coordinate at) {
            return Coordinate{varies.by_row ? at.row : 0, varies.by_column ? at.column : 0};
        };
        constexpr Digits registers = part.registers;
        Tile<Real, part> tile;
        const MatrixView rest =
            view.layer<T>(place.batch).template starting_at<T>(own(place.origin + tile.coordinate(0)));
        TW_UNROLL
        for (int i = 0; i < tile.size; ++i) {
            const Coordinate element = own(within + registers.at(i));
            tile.values[i] = rest.contains(element) ? cast<Real>(load_global(rest.at<const T>(element))) : 0;
        }
        return tile;
    }
};

/// The same for a matrix whose rows are folded.
template <class T>
struct FoldedOperand : DirectOperand<T, Varies{.by_row = true, .by_column = true}> {
    static constexpr bool is_folded = true;

    template <class Real, Layout piece, Layout part>
    static TW_DEVICE auto read(const FoldedView& view, SharedAddress /*shared*/, PiecePlace place,
                               Coordinate within) {
        constexpr Digits registers = part.registers;
        Tile<Real, part> tile;
        const Coordinate first = place.origin + within + tile.coordinate(0);
        const FoldedRows<const T, part, FoldedView> rows(view, place.batch, first);
        TW_UNROLL
        for (int i = 0; i < tile.size; ++i) {
            tile.values[i] =
                view.contains(first + registers.at(i)) ? cast<Real>(load_global(rows.of_register(i))) : 0;
        }
        return tile;
    }
};

template <class Reader>
concept Folded = Reader::is_folded;

/// Copies a row, a column or a matrix to shared memory `columns` ahead of its use, which hides the wait for
/// global memory. Its rows, or the one column, must be contiguous, and start and end on multiples of 16
/// bytes.
template <class T, Varies varies, int columns = usual_staged_columns>
struct StagedOperand {
    static_assert(varies.by_row || varies.by_column, "read a scalar with DirectOperand");
    static constexpr int shared_bytes = staged_operand_bytes(varies, sizeof(T), columns);

    template <Layout piece>
    static TW_DEVICE void fetch(const MatrixView& view, SharedAddress shared, PiecePlace place) {
        constexpr Coordinate shape = piece.shape();
        const MatrixView layer = view.layer<T>(place.batch);
        if constexpr (varies.by_column) {
            start_copy<varies.by_row ? shape.row : 1, shape.column>(
                buffer<piece>(shared, place), layer,
                {varies.by_row ? place.origin.row : 0, place.origin.column});
        } else {
            start_copy<1, shape.row>(buffer<piece>(shared, place), {layer.data, 0, 1, 1, layer.rows},
                                     {0, place.origin.row});
        }
    }

    template <class Real, Layout piece, Layout part>
    static TW_DEVICE auto read(const MatrixView& /*view*/, SharedAddress shared, PiecePlace place,
                               Coordinate within) {
        if constexpr (varies.by_column) {
            return load<Real, part>(buffer<piece>(shared, place), within);
        } else {
            constexpr Digits lines = part.registers.along(Axis::row);
            constexpr auto line_of = places_along<part.registers, Axis::row>();
            Tile<Real, part> tile;
            Real of_line[lines.size()];
            TW_UNROLL
            for (int i = 0; i < lines.size(); ++i) {
                const int row = within.row + tile.coordinate(0).row + lines.at(i).row;
                of_line[i] = cast<Real>(load_shared<T>(buffer<piece>(shared, place).at({0, row})));
            }
            TW_UNROLL
            for (int i = 0; i < tile.size; ++i) {
                tile.values[i] = of_line[line_of.values[i]];
            }
            return tile;
        }
    }

private:
    template <Layout piece>
    static TW_DEVICE auto buffer(SharedAddress shared, PiecePlace place) {
        constexpr Coordinate shape = piece.shape();
        static_assert(shape.row <= piece_rows, "make the pieces lower");
        constexpr int slot_bytes = shared_bytes / columns * shape.column;
        return SharedTile<T, varies.by_row && varies.by_column ? shape.column : 0>{
            shared + static_cast<u32>(place.slot * slot_bytes)};
    }
};

} // namespace tilework::kernel
