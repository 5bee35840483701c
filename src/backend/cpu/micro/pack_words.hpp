// Packs a factor of any type, strides and scales into rows or panels of words.
#pragma once

#include "backend/cpu/micro/pack.hpp"
#include "backend/cpu/micro/word_reader.hpp"

namespace tilework::detail::cpu {

/// What a sum or a number of that width is copied as.
template <class Element>
using WordOf = kernel::Choose<(sizeof(Element) < 4), u32, Element>;

/// The words of K that the instruction takes at once.
template <class Isa>
consteval int granule() {
    if constexpr (requires { Isa::granule; }) {
        return Isa::granule;
    } else {
        return 1;
    }
}

template <class Isa, class Element>
class WordPacker {
public:
    /// `to` and `panel_stride` are as for a Packer. Only a K that runs down the columns goes into panels.
    WordPacker(const Factor& from, DepthAxis axis, Rows to, std::int64_t panel_stride)
        : from_(from), axis_(axis), to_(to), panel_stride_(panel_stride), rows_(from.matrix.rows),
          columns_(from.matrix.columns) {
        std::int64_t& depth = axis == DepthAxis::along_rows ? columns_ : rows_;
        depth = kernel::round_up<std::int64_t>(kernel::divide_up<std::int64_t>(depth, Reader::word_depth),
                                               granule<Isa>());
    }

    [[gnu::noinline]] void run(bool prefetches) const {
        if (from_.matrix.row_stride == 1 && from_.matrix.column_stride != 1) {
            turn();
            return;
        }
        Reader reader(from_, axis_, prefetches ? lead : 0);
        for (std::int64_t column = 0; column < columns_; column += Reader::most_words) {
            const auto count = lesser<std::int64_t>(Reader::most_words, columns_ - column);
            for (std::int64_t row = 0; row < rows_; ++row) {
                reader.read(row, column, count, target(row, column), panel_stride_);
            }
        }
    }

private:
    using Word = WordOf<Element>;
    using Reader = WordReader<Isa, Word, Element>;
    static constexpr int width = lanes<Isa, Word>;
    static constexpr int panel_width = Isa::tile_vectors * width;
    /// Rows enough for memory to answer in the time that they take.
    static constexpr int lead = 16;

    [[nodiscard]] Word* target(std::int64_t row, std::int64_t column) const {
        return static_cast<Word*>(to_.data) + column / panel_width * panel_stride_ + row * to_.stride +
               column % panel_width;
    }

    /// Reads columns, which is the way that memory runs, into the first-level cache, and transposes the
    /// words.
    void turn() const {
        constexpr int length = 256;
        // A line more between the runs spreads them over the sets of the cache.
        constexpr int stride = length + line_elements<Word>;
        alignas(cache_line_bytes) Word runs[width * stride];
        const Factor turned = transposed(from_);
        Reader reader(turned,
                      axis_ == DepthAxis::along_rows ? DepthAxis::down_columns : DepthAxis::along_rows, lead);
        for (std::int64_t row = 0; row < rows_; row += length) {
            const auto rows = lesser<std::int64_t>(length, rows_ - row);
            for (std::int64_t column = 0; column < columns_; column += width) {
                const auto columns = lesser<std::int64_t>(width, columns_ - column);
                for (std::int64_t lane = 0; lane < columns; ++lane) {
                    reader.read(column + lane, row, rows, runs + lane * stride, panel_width);
                }
                const Matrix words{runs, dtype_of<Word>, rows, columns, 1, stride};
                Packer<Isa, Word, Word>(words, {target(row, column), to_.stride}, panel_stride_).run();
            }
        }
    }

    const Factor& from_;
    DepthAxis axis_;
    Rows to_;
    std::int64_t panel_stride_;
    /// In words.
    std::int64_t rows_;
    std::int64_t columns_;
};

/// Types that one instruction converts skip the detour through runs.
template <class Isa, class Element>
void pack(const Factor& from, DepthAxis axis, Rows to, std::int64_t panel_stride, bool prefetches) {
    const auto directly = [&]<class Input>(Input) {
        Packer<Isa, Element, Input>(from.matrix, to, panel_stride).run();
    };
    if constexpr (is_same<Element, i32>) {
        directly(i32{});
    } else {
        if constexpr (sizeof(Element) >= 4) {
            if (from.scales.values.data == nullptr &&
                with_type<f32, f64, f16, bf16, i32>(from.matrix.dtype, directly)) {
                return;
            }
        }
        WordPacker<Isa, Element>(from, axis, to, panel_stride).run(prefetches);
    }
}

template <class Isa, class Element>
inline constexpr int panel_words = Isa::tile_vectors * lanes<Isa, WordOf<Element>>;

/// The packed micro-kernel fetches the next strip of A itself.
template <class Isa, class Element, bool Prefetches>
void pack_rows(const Factor& from, Rows to) {
    pack<Isa, Element>(from, DepthAxis::along_rows, to, panel_words<Isa, Element>, Prefetches);
}

template <class Isa, class Element>
void pack_panels(const Factor& from, void* to, std::int64_t panel_stride) {
    pack<Isa, Element>(from, DepthAxis::down_columns, {to, panel_words<Isa, Element>}, panel_stride, true);
}

template <class Isa, class T>
void load_matrix(const Matrix& from, Rows to) {
    pack_rows<Isa, T, false>({from}, to);
}

} // namespace tilework::detail::cpu
