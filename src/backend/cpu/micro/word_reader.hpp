// Reads the rows of a factor as words: converted, scaled, and grouped along K.
#pragma once

#include "backend/cpu/micro/runs.hpp"

namespace tilework::detail::cpu {

/// Which way K runs in a matrix: along each row, as in A, or down each column, as in B.
enum class DepthAxis : std::uint8_t { along_rows, down_columns };

/// The elements in a word.
template <class Element>
inline constexpr int word_depth = kernel::greater(32 / kernel::bits_of<Element>, 1);

template <class Isa, class Word, class Element>
class WordReader {
public:
    static constexpr int word_depth = cpu::word_depth<Element>;
    static constexpr int most_words = 1024;

    /// While it reads a row, it requests the one `lead` further on, unless that is 0.
    WordReader(const Factor& from, DepthAxis axis, int lead)
        : from_(from), axis_(axis), lead_(lead), bits_(size_in_bits(from.matrix.dtype)),
          convert_(find_converter<Isa, Element>(from.matrix.dtype)) {}

    /// Writes `count` words of a row, from `column` on, and zeros up to a whole vector. What lies outside the
    /// factor is zero too. If K runs down the columns, `panel_stride` is that of a Packer.
    void read(std::int64_t row, std::int64_t column, std::int64_t count, Word* to,
              std::int64_t panel_stride) {
        const auto padded = kernel::round_up<std::int64_t>(count, width);
        if (axis_ == DepthAxis::along_rows) {
            read_elements(row, column * word_depth, padded * word_depth, reinterpret_cast<Element*>(to));
            return;
        }
        const Element* rows[word_depth];
        for (int part = 0; part < word_depth; ++part) {
            rows[part] = find_elements(row * word_depth + part, column, padded, buffers_[part]);
        }
        for (std::int64_t panel = 0; panel < padded; panel += panel_width, to += panel_stride) {
            TW_UNROLL
            for (int offset = 0; offset < panel_width; offset += width) {
                if (panel + offset < padded) {
                    store(to + offset, interleave(rows, panel + offset));
                }
            }
        }
    }

private:
    static constexpr int width = lanes<Isa, Word>;
    static constexpr int panel_width = Isa::tile_vectors * width;

    static TW_INLINE Vector<Isa, Word> interleave(const Element* const* rows, std::int64_t column) {
        if constexpr (word_depth == 1) {
            return load<Isa, Word>(rows[0] + column);
        } else {
            using Bits = kernel::Choose<word_depth == 2, u16, u8>;
            Vector<Isa, u32> words{};
            TW_UNROLL
            for (int part = 0; part < word_depth; ++part) {
                const auto* const bits = reinterpret_cast<const Bits*>(rows[part] + column);
                words |= load<Isa, u32>(bits) << (part * 32 / word_depth);
            }
            return words;
        }
    }

    /// Where the elements start. It also requests those of the row ahead.
    [[nodiscard]] std::int64_t visit(std::int64_t row, std::int64_t column, std::int64_t count) const {
        const Matrix& matrix = from_.matrix;
        const std::int64_t offset = from_.skipped + row * matrix.row_stride + column * matrix.column_stride;
        if (lead_ != 0 && matrix.column_stride == 1) {
            const std::int64_t ahead = (offset + lead_ * matrix.row_stride) * bits_ / 8;
            TW_NO_UNROLL
            for (std::int64_t byte = 0; byte < count * bits_ / 8; byte += cache_line_bytes) {
                prefetch(static_cast<const char*>(matrix.data), ahead + byte);
            }
        }
        return offset;
    }

    /// Elements that need no change are left where they lie.
    const Element* find_elements(std::int64_t row, std::int64_t column, std::int64_t count, Element* buffer) {
        const Matrix& matrix = from_.matrix;
        if (word_depth > 1 && matrix.dtype == dtype_of<Element> && matrix.column_stride == 1 &&
            row < matrix.rows && column + count <= matrix.columns) {
            return static_cast<const Element*>(matrix.data) + visit(row, column, count);
        }
        read_elements(row, column, count, buffer);
        return buffer;
    }

    void read_elements(std::int64_t row, std::int64_t column, std::int64_t padded, Element* to) {
        const Matrix& matrix = from_.matrix;
        const bool inside = row < matrix.rows && column < matrix.columns;
        const std::int64_t count = inside ? lesser(padded, matrix.columns - column) : 0;
        if (inside) {
            convert_({matrix.data, visit(row, column, count), matrix.column_stride, count}, to);
            if constexpr (is_same<Element, f32>) {
                if (from_.scales.values.data != nullptr) {
                    scale(row, column, count, to);
                }
            }
        }
        if (count < padded) {
            __builtin_memset(to + count, 0, (padded - count) * sizeof(Element));
        }
    }

    void scale(std::int64_t row, std::int64_t column, std::int64_t count, f32* __restrict values) {
        const Scales& scales = from_.scales;
        const int shift = scales.column_shift;
        const std::int64_t start = scales.column + column;
        const std::int64_t first = start >> shift;
        if (const std::int64_t scale_row = (scales.row + row) >> scales.row_shift;
            scale_row != scale_row_ || column != scale_column_) {
            const Matrix& all = scales.values;
            convert_scales_({all.data, scale_row * all.row_stride + first * all.column_stride,
                             all.column_stride, ((start + count - 1) >> shift) - first + 1},
                            scales_);
            scale_row_ = scale_row;
            scale_column_ = column;
        }
        std::int64_t index = 0;
        for (; shift == 0 && index + width <= count; index += width) {
            store(values + index, load<Isa, f32>(values + index) * load<Isa, f32>(scales_ + index));
        }
        for (std::int64_t block = (start + index) >> shift; index < count; ++block) {
            const f32 factor = scales_[block - first];
            const std::int64_t end = lesser(count, ((block + 1) << shift) - start);
            for (; index + width <= end; index += width) {
                store(values + index, load<Isa, f32>(values + index) * factor);
            }
            TW_NO_UNROLL
            for (; index < end; ++index) {
                values[index] *= factor;
            }
        }
    }

    static TW_INLINE RunConverter<f32> scale_converter(DType dtype) {
        if constexpr (is_same<Element, f32>) {
            return find_converter<Isa, f32>(dtype);
        } else {
            return nullptr;
        }
    }

    const Factor& from_;
    DepthAxis axis_;
    int lead_;
    int bits_;
    RunConverter<Element> convert_;
    RunConverter<f32> convert_scales_ = scale_converter(from_.scales.values.dtype);
    /// Where the scales that were last converted start.
    std::int64_t scale_row_ = -1;
    std::int64_t scale_column_ = -1;
    alignas(cache_line_bytes) f32 scales_[most_words];
    alignas(cache_line_bytes) Element buffers_[word_depth][most_words];
};

} // namespace tilework::detail::cpu
