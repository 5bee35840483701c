// Attention a row at a time, with a bound from the roundings of the scores, the weights and the sums.
#include "verify/attention_reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "arrays/elements.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"
#include "verify/sample.hpp"

namespace tilework::cli {
namespace {

/// A sum, and how far a correct kernel's may be from it.
struct Bounded {
    double value = 0;
    double error = 0;
};

using HeadRow = std::vector<double>;

/// The offset of a head's position, where `item` counts through the first axes of `batches`.
std::int64_t offset_in_head(const Tensor& tensor, const Dimensions& batches, std::int64_t item,
                            std::int64_t head, std::int64_t position, bool packed) {
    const auto stride = [&](int place) {
        const int axis = tensor.rank() - place;
        return axis >= 0 && tensor.shape()[axis] > 1 ? tensor.strides()[axis] : 0;
    };
    std::int64_t offset = head * stride(packed ? 2 : 3) + position * stride(packed ? 3 : 2);
    for (int axis = batches.size() - 1; axis >= 0; item /= batches[axis--]) {
        offset += item % batches[axis] * stride(3 + batches.size() - axis);
    }
    return offset;
}

HeadRow head_row(const Tensor& tensor, std::int64_t offset) {
    const int last = tensor.rank() - 1;
    HeadRow row(static_cast<std::size_t>(tensor.shape()[last]));
    for (double& element : row) {
        element = load(tensor, std::exchange(offset, offset + tensor.strides()[last]));
    }
    return row;
}

class AttentionRows {
public:
    explicit AttentionRows(const AttentionCall& call)
        : call_(call), options_(call.options), type_(rounding_of(call.q.dtype())),
          unit_(rounding_of(call.q.dtype() == DType::f64 ? DType::f64 : DType::f32).roundoff),
          packs_queries_(options_.cu_seqlens_q),
          packs_keys_(options_.cu_seqlens_k && !options_.page_table && call.k.rank() == 3),
          heads_(extent(call.o, packs_queries_ ? 2 : 3)),
          group_(heads_ / std::max({extent(call.k, packs_keys_ ? 2 : 3), extent(call.v, packs_keys_ ? 2 : 3),
                                    std::int64_t{1}})),
          scale_(
              options_.scale.value_or(1 / std::sqrt(std::max(1.0, static_cast<double>(extent(call.q, 1)))))) {
        const Dimensions& shape = call.o.shape();
        batches_ = packs_queries_ ? Dimensions{options_.cu_seqlens_q->elements() - 1}
                                  : Dimensions(std::span(shape.begin(), std::max(shape.size() - 3, 0)));
    }

    /// The most keys that a sequence can have.
    [[nodiscard]] std::int64_t keys() const {
        return extent(call_.k, packs_keys_ ? 3 : 2) *
               (options_.page_table ? options_.page_table->shape()[1] : 1);
    }

    [[nodiscard]] std::vector<Bounded> output(std::int64_t row) const {
        std::vector<Bounded> sums(static_cast<std::size_t>(extent(call_.o, 1)));
        const Query query = query_at(row);
        std::vector<Bounded> scores;
        double peak = -std::numeric_limits<double>::infinity();
        for (std::int64_t key = query.seen.first; key < query.seen.second; ++key) {
            peak = std::max(peak, scores.emplace_back(score(query, key)).value);
        }
        Bounded total;
        for (std::int64_t key = query.seen.first; key < query.seen.second; ++key) {
            const Bounded weight =
                exponential(scores[static_cast<std::size_t>(key - query.seen.first)], peak);
            total = {total.value + weight.value, total.error + weight.error};
            add(sums, weight, key_row(call_.v, query, key), std::ssize(scores));
        }
        for (Bounded& sum : sums) {
            const double mean = total.value == 0 ? 0 : sum.value / total.value;
            sum = {mean, total.value == 0 ? 0 : (sum.error + std::abs(mean) * total.error) / total.value};
        }
        return sums;
    }

    [[nodiscard]] std::vector<Bounded> query_gradient(std::int64_t row) const {
        std::vector<Bounded> sums(static_cast<std::size_t>(extent(call_.q, 1)));
        const Query query = query_at(row);
        for (std::int64_t key = query.seen.first; key < query.seen.second; ++key) {
            add(sums, slope(query, key), key_row(call_.k, query, key), keys());
        }
        return sums;
    }

    [[nodiscard]] std::vector<Bounded> key_gradient(std::int64_t row, bool of_values) const {
        std::vector<Bounded> sums(static_cast<std::size_t>(extent(of_values ? call_.v : call_.k, 1)));
        const std::int64_t queries = group_ * extent(call_.q, 2);
        const std::int64_t key = row % keys();
        for (std::int64_t index = 0; index < queries; ++index) {
            if (const Query query = query_at(row / keys() * queries + index);
                key >= query.seen.first && key < query.seen.second) {
                add(sums, of_values ? weight(query, key) : slope(query, key),
                    of_values ? query.of_output : query.values, queries);
            }
        }
        return sums;
    }

private:
    struct Query {
        std::int64_t sequence = 0;
        std::int64_t head = 0;
        std::int64_t position = 0;
        std::int64_t first_key = 0;
        std::pair<std::int64_t, std::int64_t> seen = {};
        HeadRow values = {};
        /// These three are for the gradients.
        HeadRow of_output = {};
        double log_sum = 0;
        Bounded mean = {};
    };

    static std::int64_t extent(const Tensor& tensor, int place) {
        return place <= tensor.rank() ? tensor.shape()[tensor.rank() - place] : 1;
    }

    /// Only a run refuses these, and `--check` has none.
    static std::int64_t index_at(const Tensor& indices, std::int64_t offset, std::int64_t least,
                                 std::int64_t most) {
        const double index = load(indices, offset);
        if (index < static_cast<double>(least) || index > static_cast<double>(most)) {
            throw InvalidArgument(
                text("a length or a page is ", index, "; it must lie between ", least, " and ", most));
        }
        return static_cast<std::int64_t>(index);
    }

    /// The start and the length of a sequence.
    static std::pair<std::int64_t, std::int64_t> span_of(const Tensor& bounds, std::int64_t sequence,
                                                         bool packed, std::int64_t room) {
        const std::int64_t stride = bounds.strides()[0];
        const std::int64_t start =
            index_at(bounds, sequence * stride, 0, packed ? room : std::int64_t{1} << 53);
        return {packed ? start : 0,
                index_at(bounds, (sequence + 1) * stride, start, room + (packed ? 0 : start)) - start};
    }

    [[nodiscard]] Query query_at(std::int64_t row) const {
        const std::int64_t positions = extent(call_.o, packs_queries_ ? 3 : 2);
        Query query = packs_queries_
                          ? Query{0, row % heads_, row / heads_}
                          : Query{row / positions / heads_, row / positions % heads_, row % positions};
        std::pair<std::int64_t, std::int64_t> queries{0, positions};
        for (; options_.cu_seqlens_q; ++query.sequence) {
            if (query.sequence == batches_[0]) {
                return query;
            }
            queries = span_of(*options_.cu_seqlens_q, query.sequence, true, positions);
            if (query.position >= queries.first && query.position < queries.first + queries.second) {
                break;
            }
        }
        const auto [first_key, length] =
            options_.cu_seqlens_k ? span_of(*options_.cu_seqlens_k, query.sequence, packs_keys_, keys())
                                  : std::pair<std::int64_t, std::int64_t>{0, keys()};
        query.first_key = first_key;
        query.seen = keys_seen(options_, query.position - queries.first, queries.second, length);
        const auto own_row = [&](const Tensor& tensor) {
            return head_row(tensor, offset_in_head(tensor, batches_, query.sequence, query.head,
                                                   query.position, packs_queries_));
        };
        query.values = own_row(call_.q);
        if (call_.gradients && options_.lse) {
            query.of_output = own_row(call_.gradients->o);
            query.log_sum = load(*options_.lse, row);
            query.mean = dot(query.of_output, own_row(call_.o));
        }
        return query;
    }

    [[nodiscard]] HeadRow key_row(const Tensor& tensor, const Query& query, std::int64_t key) const {
        const std::int64_t head = query.head / group_;
        if (const auto& table = options_.page_table) {
            const std::int64_t pages = tensor.shape()[0];
            const std::int64_t size = tensor.shape()[2];
            const std::int64_t page =
                index_at(*table, query.sequence * table->strides()[0] + key / size * table->strides()[1], 0,
                         pages - 1);
            return head_row(tensor, offset_in_head(tensor, {pages}, page, head, key % size, false));
        }
        return head_row(tensor, offset_in_head(tensor, batches_, query.sequence, head, query.first_key + key,
                                               packs_keys_));
    }

    [[nodiscard]] Bounded dot(const HeadRow& x, const HeadRow& y) const {
        Bounded sum;
        for (std::size_t i = 0; i < x.size(); ++i) {
            sum.value += x[i] * y[i];
            sum.error += std::abs(x[i] * y[i]) * static_cast<double>(x.size() + 4) * unit_;
        }
        return sum;
    }

    [[nodiscard]] Bounded score(const Query& query, std::int64_t key) const {
        const Bounded product = dot(query.values, key_row(call_.k, query, key));
        Bounded score{product.value * scale_, product.error * std::abs(scale_)};
        if (const auto& mask = options_.mask) {
            const std::int64_t along = extent(*mask, 1) > 1 ? key * mask->strides()[mask->rank() - 1] : 0;
            const double element = load(
                *mask,
                offset_in_head(*mask, batches_, query.sequence, query.head, query.position, false) + along);
            const double hidden = -std::numeric_limits<double>::infinity();
            score.value = mask->dtype() != DType::u8 ? score.value + element
                          : element != 0             ? score.value
                                                     : hidden;
        }
        return score;
    }

    [[nodiscard]] Bounded exponential(Bounded score, double base) const {
        const double value =
            score.value == -std::numeric_limits<double>::infinity() ? 0 : std::exp(score.value - base);
        return {value, value == 0
                           ? 0
                           : value * std::expm1(score.error +
                                                4 * unit_ * (std::abs(score.value) + std::abs(base) + 2))};
    }

    [[nodiscard]] Bounded weight(const Query& query, std::int64_t key) const {
        return exponential(score(query, key), query.log_sum);
    }

    /// The gradient of the product of a query and a key.
    [[nodiscard]] Bounded slope(const Query& query, std::int64_t key) const {
        const Bounded share = weight(query, key);
        const Bounded own = dot(query.of_output, key_row(call_.v, query, key));
        const double gap = own.value - query.mean.value;
        return {share.value * gap * scale_,
                (share.error * std::abs(gap) + share.value * (own.error + query.mean.error)) *
                    std::abs(scale_)};
    }

    /// A GPU rounds the factor to the inputs' type, and some take a subnormal one as zero.
    void add(std::vector<Bounded>& sums, Bounded factor, const HeadRow& row, std::int64_t terms) const {
        const double size = std::abs(factor.value);
        const bool is_subnormal = size < std::max(1.0, std::abs(scale_)) * type_.underflow / type_.roundoff;
        const double error =
            factor.error +
            size * (is_subnormal ? 1 : type_.roundoff + static_cast<double>(terms + 4) * unit_);
        for (std::size_t i = 0; i < sums.size(); ++i) {
            sums[i] = {sums[i].value + factor.value * row[i], sums[i].error + error * std::abs(row[i])};
        }
    }

    const AttentionCall& call_;
    const AttentionOptions& options_;
    Rounding type_;
    /// The roundoff of the scores and the sums.
    double unit_;
    bool packs_queries_;
    bool packs_keys_;
    std::int64_t heads_;
    std::int64_t group_;
    double scale_;
    Dimensions batches_;
};

/// Each of the tensor's rows takes `work` multiplications.
template <class OfRow>
Reference sample_of_rows(const Tensor& tensor, std::int64_t work, const OfRow& of_row) {
    constexpr std::int64_t affordable = 1 << 25;
    constexpr std::int64_t fewest = 16;
    const std::int64_t width = tensor.shape()[tensor.rank() - 1];
    const std::int64_t count = tensor.elements() / std::max<std::int64_t>(width, 1);
    const Indices rows = sample_indices(
        count, std::min(count, std::max(affordable / std::max<std::int64_t>(work, 1), fewest)));
    Reference reference{{},
                        std::ssize(rows) == count ? text("all ", tensor.elements(), " elements")
                                                  : text(rows.size(), " of ", count, " rows")};
    for (const std::int64_t row : rows) {
        std::int64_t position = row * width;
        for (const auto& [value, error] : of_row(row)) {
            // Whether a hidden key's NaN or infinity counts depends on the kernel's blocks.
            const double anything = std::numeric_limits<double>::infinity();
            const Estimate estimate = std::isfinite(value + error)
                                          ? Estimate{value, value - error, value + error, false}
                                          : Estimate{value, -anything, anything, true};
            reference.elements.push_back({position++, estimate.stored_as(tensor.dtype())});
        }
    }
    return reference;
}

} // namespace

std::pair<std::int64_t, std::int64_t> keys_seen(const AttentionOptions& options, std::int64_t query,
                                                std::int64_t queries, std::int64_t keys) {
    const std::int64_t diagonal = query + (options.corner == Corner::bottom_right ? keys - queries : 0);
    const auto reach = [&](std::optional<std::int64_t> window) {
        return std::min(window.value_or(queries + keys), queries + keys);
    };
    const std::int64_t begin = std::max<std::int64_t>(diagonal - reach(options.window_left), 0);
    return {begin, std::max(begin, std::min(diagonal + 1 + (options.causal ? 0 : reach(options.window_right)),
                                            keys))};
}

std::vector<Reference> attention_references(const AttentionCall& call) {
    const AttentionRows rows(call);
    const std::int64_t depth = call.q.shape()[call.q.rank() - 1] + call.v.shape()[call.v.rank() - 1];
    if (!call.gradients) {
        return {
            sample_of_rows(call.o, rows.keys() * depth, [&](std::int64_t row) { return rows.output(row); })};
    }
    const std::int64_t of_key = 3 * depth * call.q.shape()[2] * call.q.shape()[1] / call.k.shape()[1];
    return {sample_of_rows(call.q, 2 * rows.keys() * depth,
                           [&](std::int64_t row) { return rows.query_gradient(row); }),
            sample_of_rows(call.k, of_key, [&](std::int64_t row) { return rows.key_gradient(row, false); }),
            sample_of_rows(call.v, of_key, [&](std::int64_t row) { return rows.key_gradient(row, true); })};
}

} // namespace tilework::cli
