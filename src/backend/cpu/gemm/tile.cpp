// The CPU's mainloop: blocks of K, blocks of B's columns, then strips of A's rows.
#include "backend/cpu/gemm/tile.hpp"

#include <algorithm>

#include "backend/cpu/gemm/gatherer.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;

class Tile {
public:
    /// Without a consumer, the sums stay in the scratch's `kept_sums`.
    Tile(const Schedule& schedule, const Factors& factors, Consumer* consumer, Position start,
         std::byte* scratch, const FactorMap* map, double exponent)
        : blocking_(schedule.blocking), multiplier_(*blocking_.multiplier), method_(blocking_.variant.method),
          a_(factors.a), b_(factors.b), block_columns_(block_columns(blocking_, b_.matrix.columns)),
          consumer_(consumer), map_(map), exponent_(exponent), start_(start),
          packed_b_(scratch + schedule.layout.packed_b),
          packed_a_{scratch + schedule.layout.packed_a, schedule.layout.a_stride},
          partial_sums_{scratch +
                            (consumer != nullptr ? schedule.layout.partial_sums : schedule.layout.kept_sums),
                        schedule.layout.sums_stride},
          strip_sums_{scratch + schedule.layout.strip_sums, schedule.layout.sums_stride} {}

    /// Finishes these sums as the second accumulator, beside those that `first` has kept.
    void follow(const Tile& first) { first_sums_ = first.partial_sums_; }

    void compute() const {
        // An empty K still takes one block, whose sums are zero.
        for (std::int64_t k = 0; k == 0 || k < a_.matrix.columns; k += blocking_.depth) {
            for (std::int64_t column = 0; column < b_.matrix.columns; column += block_width(column)) {
                multiply_block(k, column);
            }
        }
    }

private:
    [[nodiscard]] Rows advance(Rows rows, std::int64_t row, std::int64_t column) const {
        const std::int64_t offset = row * rows.stride + column;
        return {static_cast<std::byte*>(rows.data) + offset * multiplier_.word_bytes, rows.stride};
    }

    [[nodiscard]] Matrix as_matrix(Rows words, std::int64_t rows, std::int64_t columns) const {
        return {words.data, multiplier_.accumulator, rows, columns, words.stride, 1};
    }

    /// A B that is streamed in place is read in whole vectors, so the columns left over form their own block.
    [[nodiscard]] std::int64_t block_width(std::int64_t column) const {
        const std::int64_t width = std::min(block_columns_, b_.matrix.columns - column);
        const bool whole_vectors = method_ == Method::streamed && !blocking_.packs_b;
        return whole_vectors && width > multiplier_.lanes ? width - width % multiplier_.lanes : width;
    }

    /// Points the strip at the block of B, packed if need be, and returns the micro-kernel that reads it.
    const MicroKernel& fetch_b(const Factor& b, std::int64_t column, Strip& strip) const {
        const std::int64_t columns = b.matrix.columns;
        if (!blocking_.packs_b && (method_ == Method::dot || columns >= multiplier_.lanes)) {
            strip.b = b.matrix;
            strip.narrow_b = &b;
            return blocking_.narrow_dot ? multiplier_.narrow_dot : micro_kernel(multiplier_, method_);
        }
        const std::int64_t depth = multiplier_.words(b.matrix.rows);
        if (method_ == Method::dot) {
            const Rows packed{packed_b_, packed_a_.stride};
            pack_columns(multiplier_, transposed(b), packed);
            strip.b = transposed(as_matrix(packed, columns, depth));
            if (map_ != nullptr) {
                map_->apply(FactorMap::Part::columns_of_b, transposed(strip.b), start_.column + column);
            }
            return multiplier_.dot;
        }
        strip.b = as_matrix({packed_b_, multiplier_.packed.columns}, depth, columns);
        strip.panel_stride = depth * multiplier_.packed.columns;
        pack_panels(multiplier_, b, packed_b_, strip.panel_stride);
        const std::int64_t width = multiplier_.packed.columns;
        for (std::int64_t first = 0; map_ != nullptr && first < columns; first += width) {
            const Rows panel = advance({packed_b_, width}, first / width * depth, 0);
            map_->apply(FactorMap::Part::panel_of_b,
                        as_matrix(panel, depth, std::min(width, columns - first)),
                        start_.column + column + first);
        }
        return multiplier_.packed;
    }

    /// Packs some rows of A, which are needed again only if more blocks of columns follow.
    [[nodiscard]] Rows pack_a(const Factor& a, std::int64_t row, std::int64_t rows) const {
        const Rows packed = advance(packed_a_, block_width(0) < b_.matrix.columns ? row : 0, 0);
        cpu::pack_a(multiplier_, block(a, row, 0, rows, a.matrix.columns), packed);
        if (map_ != nullptr) {
            map_->apply(FactorMap::Part::rows_of_a, as_matrix(packed, rows, a.matrix.columns),
                        start_.row + row);
        }
        return packed;
    }

    void multiply_block(std::int64_t k, std::int64_t column) const {
        Strip strip;
        strip.exponent = exponent_;
        const Factor b = block(b_, k, column, blocking_.depth, block_width(column));
        const MicroKernel& micro = fetch_b(b, column, strip);

        // Where rows run along memory, each strip of A is packed just before its first use, so that the
        // micro-kernel can fetch its source during the strip before.
        const std::int64_t rows = a_.matrix.rows;
        const Factor a = block(a_, 0, k, rows, blocking_.depth);
        const bool packs = packs_a(blocking_, b_.matrix.columns);
        const bool packs_by_strip = packs && column == 0 && a.matrix.column_stride == 1;
        const bool packs_whole = packs && !packs_by_strip;
        const Matrix source =
            packs_whole ? as_matrix(column == 0 ? pack_a(a, 0, rows) : packed_a_, rows, strip.b.rows)
                        : a.matrix;

        const std::int64_t bits = size_in_bits(source.dtype);
        const std::int64_t panels = divide_up<std::int64_t>(strip.b.columns, micro.columns);
        strip.next_a.run_bytes =
            packs_whole ? cache_line_bytes : multiplier_.line_words() * multiplier_.word_depth * bits / 8;
        strip.next_a.stride_bytes = source.row_stride * bits / 8;
        strip.next_a.rows_per_panel = divide_up<std::int64_t>(micro.rows, panels);

        const Rows partial = advance(partial_sums_, 0, column);
        const bool finishes = consumer_ != nullptr && k + blocking_.depth >= a_.matrix.columns;
        for (std::int64_t row = 0; row < rows; row += micro.rows) {
            strip.rows = std::min<std::int64_t>(micro.rows, rows - row);
            strip.a = packs_by_strip ? pack_a(a, row, strip.rows)
                                     : advance({source.data, source.row_stride}, row, 0);
            strip.partial = k == 0 ? Rows{} : advance(partial, row, 0);
            const std::int64_t next_row = std::min(row + micro.rows, rows - 1);
            strip.next_a.data = source.data == nullptr ? nullptr
                                                       : static_cast<const char*>(source.data) +
                                                             next_row * strip.next_a.stride_bytes;
            strip.next_a.rows =
                source.data == nullptr ? 0 : std::min<std::int64_t>(micro.rows, rows - next_row);
            if (finishes && !blocking_.variant.transposed) {
                finish_strip(micro, strip, row, column);
            } else {
                strip.sums = advance(partial, row, 0);
                micro.multiply(strip);
            }
        }
        // A transposed strip would touch only a few elements in each row of D, so the block goes as a whole.
        if (finishes && blocking_.variant.transposed) {
            finish(as_matrix(partial, rows, strip.b.columns), 0, column);
        }
    }

    /// Multiplies a strip of the last block of K, which starts at (row, column) of the tile.
    void finish_strip(const MicroKernel& micro, Strip& strip, std::int64_t row, std::int64_t column) const {
        const bool unpadded =
            strip.b.columns % multiplier_.lanes == 0 && strip.rows % multiplier_.granule == 0;
        const bool straight_to_d = d_.data != nullptr && first_sums_.data == nullptr && unpadded;
        strip.sums = straight_to_d ? advance(d_, row, column) : strip_sums_;
        micro.multiply(strip);
        const Matrix sums = as_matrix(strip.sums, strip.rows, strip.b.columns);
        if (straight_to_d) {
            consumer_->finish_in_place(sums, {start_.batch, start_.row + row, start_.column + column});
        } else {
            finish(sums, row, column);
        }
    }

    void finish(const Matrix& sums, std::int64_t row, std::int64_t column) const {
        Accumulators both = {sums, sums};
        if (first_sums_.data != nullptr) {
            both[0] = as_matrix(advance(first_sums_, row, column), sums.rows, sums.columns);
        }
        if (blocking_.variant.transposed) {
            both = {transposed(both[0]), transposed(both[1])};
            std::swap(row, column);
        }
        consumer_->finish(both, {start_.batch, start_.row + row, start_.column + column});
    }

    const Blocking& blocking_;
    const Multiplier& multiplier_;
    Method method_;
    /// The tile's rows of A and columns of B.
    Factor a_;
    Factor b_;
    std::int64_t block_columns_;
    Consumer* consumer_;
    const FactorMap* map_;
    double exponent_;
    Position start_;
    Rows d_ = consumer_ != nullptr ? consumer_->direct_output(multiplier_.accumulator, start_) : Rows{};
    std::byte* packed_b_;
    Rows packed_a_;
    Rows partial_sums_;
    Rows strip_sums_;
    Rows first_sums_;
};

} // namespace

void compute_tile(const Schedule& schedule, const GemmProblem& problem, const TileRange& range,
                  Consumer& consumer, std::byte* scratch, const FactorMap* map) {
    const Multiplier& multiplier = *schedule.blocking.multiplier;
    const Factors whole = factors(problem, range.start.batch, schedule.views);
    const auto tile_from = [&](std::int64_t column, Consumer* finish) {
        const Factors part{block(whole.a, range.start.row, range.k.begin, range.extent.rows, range.k.size()),
                           block(whole.b, range.k.begin, column, range.k.size(), range.extent.columns)};
        return Tile(schedule, oriented(part, schedule.blocking.variant), finish, range.start, scratch, map,
                    problem.exponent);
    };
    if (multiplier.acquire != nullptr) {
        multiplier.acquire();
    }
    Tile last = tile_from(range.start.column + (problem.gated ? problem.n() : 0), &consumer);
    if (problem.gated) {
        const Tile first = tile_from(range.start.column, nullptr);
        first.compute();
        last.follow(first);
    }
    last.compute();
    if (multiplier.release != nullptr) {
        multiplier.release();
    }
}

} // namespace tilework::detail::cpu
