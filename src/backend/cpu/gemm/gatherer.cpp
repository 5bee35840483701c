// Brings gathered elements to the multipliers' own packing.
#include "backend/cpu/gemm/gatherer.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::round_up;

/// Half of a first-level cache, since the piece's source and its packed copy pass through that too.
constexpr std::int64_t piece_bytes = std::int64_t{16} << 10;

bool lines_are_rows(const Factor& factor) {
    return factor.matrix.column_stride == 1;
}

void gather(const Factor& factor, const Matrix& to) {
    const auto& [by, batch, row, column] = factor.gathered;
    if (lines_are_rows(factor)) {
        by->gather({batch, row, column}, to);
    } else {
        by->gather({batch, column, row}, transposed(to));
    }
}

/// Calls `visit(piece, row, column)` with plain copies of the factor's parts, which start at multiples of
/// `unit`.
template <class Visit>
void for_each_piece(const Factor& factor, Extent unit, Visit visit) {
    const Matrix& shape = factor.matrix;
    const bool by_rows = lines_are_rows(factor);
    const std::int64_t along = by_rows ? unit.columns : unit.rows;
    const std::int64_t across = by_rows ? unit.rows : unit.columns;
    const std::int64_t room = piece_bytes / bytes_of(shape.dtype, 1);
    const std::int64_t length =
        std::min(round_up(by_rows ? shape.columns : shape.rows, along), room / across / along * along);
    const std::int64_t lines = room / length / across * across;
    const Extent step = by_rows ? Extent{lines, length} : Extent{length, lines};

    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): each piece is written before it is read.
    alignas(cache_line_bytes) std::array<std::byte, piece_bytes> memory;
    for (std::int64_t row = 0; row < shape.rows; row += step.rows) {
        for (std::int64_t column = 0; column < shape.columns; column += step.columns) {
            const Factor part = block(factor, row, column, step.rows, step.columns);
            const Matrix piece{memory.data(),       shape.dtype,          part.matrix.rows,
                               part.matrix.columns, by_rows ? length : 1, by_rows ? 1 : length};
            gather(part, piece);
            visit(Factor{piece}, row, column);
        }
    }
}

void* word_at(const Multiplier& multiplier, void* words, std::int64_t offset) {
    return static_cast<std::byte*>(words) + offset * multiplier.word_bytes;
}

void gather_words(const Multiplier& multiplier, const Factor& factor, Rows to) {
    const Matrix& shape = factor.matrix;
    gather(factor, {to.data, shape.dtype, shape.rows, shape.columns, to.stride * multiplier.word_depth, 1});
    // Only instructions with several elements in a word read past the end of K.
    const std::int64_t bytes = bytes_of(shape.dtype, shape.columns);
    const std::int64_t padding = multiplier.word_depth > 1 ? -bytes & (cache_line_bytes - 1) : 0;
    for (std::int64_t row = 0; padding != 0 && row < shape.rows; ++row) {
        std::memset(static_cast<std::byte*>(word_at(multiplier, to.data, row * to.stride)) + bytes, 0,
                    padding);
    }
}

void pack_in_pieces(const Multiplier& multiplier, void (*pack)(const Factor&, Rows), const Factor& factor,
                    Rows to) {
    const Extent unit{multiplier.lanes, multiplier.line_words() * multiplier.word_depth};
    for_each_piece(factor, unit, [&](const Factor& piece, std::int64_t row, std::int64_t column) {
        pack(piece,
             {word_at(multiplier, to.data, row * to.stride + column / multiplier.word_depth), to.stride});
    });
}

} // namespace

bool gathers_words(const Multiplier& multiplier, const Factor& factor) {
    return lines_are_rows(factor) &&
           bytes_of(factor.matrix.dtype, multiplier.word_depth) == multiplier.word_bytes;
}

void pack_a(const Multiplier& multiplier, const Factor& a, Rows to) {
    if (!a.is_gathered()) {
        multiplier.pack_a(a, to);
    } else if (gathers_words(multiplier, a)) {
        gather_words(multiplier, a, to);
    } else {
        pack_in_pieces(multiplier, multiplier.pack_a, a, to);
    }
}

void pack_columns(const Multiplier& multiplier, const Factor& b_transposed, Rows to) {
    if (!b_transposed.is_gathered()) {
        multiplier.pack_columns(b_transposed, to);
    } else if (gathers_words(multiplier, b_transposed) && multiplier.accumulator != DType::i32) {
        // Bytes of B may have to be moved to the other signedness.
        gather_words(multiplier, b_transposed, to);
    } else {
        pack_in_pieces(multiplier, multiplier.pack_columns, b_transposed, to);
    }
}

void pack_panels(const Multiplier& multiplier, const Factor& b, void* to, std::int64_t panel_stride) {
    if (!b.is_gathered()) {
        multiplier.pack_panels(b, to, panel_stride);
        return;
    }
    const std::int64_t width = multiplier.packed.columns;
    const Extent unit{multiplier.line_words() * multiplier.word_depth, width};
    for_each_piece(b, unit, [&](const Factor& piece, std::int64_t row, std::int64_t column) {
        const std::int64_t offset = column / width * panel_stride + row / multiplier.word_depth * width;
        multiplier.pack_panels(piece, word_at(multiplier, to, offset), panel_stride);
    });
}

} // namespace tilework::detail::cpu
