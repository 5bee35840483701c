// Each element is a function of its place, so data of any size needs no state.
#include "distance/recipe.hpp"

#include <cmath>

#include "support/numbers.hpp"

namespace tilework::test {
namespace {

enum class Source : std::uint8_t { x, y, centres, filter };

/// Uniform in [0, 1).
double noise(Source source, std::int64_t row, std::int64_t column) {
    auto bits = static_cast<std::uint64_t>((row * 1'000'003 + column) * 4 + static_cast<int>(source) + 1);
    for (int round = 0; round < 3; ++round) {
        bits *= 0x9e3779b97f4a7c15; // 2⁶⁴ over the golden ratio
        bits ^= bits >> 29;
    }
    return static_cast<double>(bits >> 11) * 0x1p-53;
}

/// A tenth are 0, and a tenth ½. None is a subnormal of f16.
double ordinary_value(Source source, std::int64_t row, std::int64_t column) {
    const double value = 2.5 * noise(source, row, column) - 1;
    return value > 1.25 ? 0.5 : value > 1 || std::abs(value) < 0x1p-7 ? 0 : value;
}

double special(Source source, std::int64_t row, std::int64_t column, std::int64_t k) {
    const std::int64_t kind = row % 23;
    if (column == row % k && (kind == 4 || kind == 6 || kind == 8)) {
        return kind == 4 ? not_a_number : kind == 6 ? infinity : -infinity;
    }
    return kind == 2 ? 0 : ordinary_value(source, row, column);
}

double element(const Recipe& recipe, Source source, std::int64_t row, std::int64_t column) {
    const DType type = recipe.type;
    const bool is_x = source == Source::x;
    const int digits = is_integer(type) ? 8 : 1 - std::ilogb(epsilon(type));
    const double size = is_integer(type) ? largest(type) : 1;
    const double jitter = 2 * noise(source, row, column) - 1;
    const auto near_one = [&](std::int64_t level, std::int64_t place) {
        return 1 + std::ldexp(noise(source, row, place), -static_cast<int>(level));
    };
    switch (recipe.data) {
    case Data::ordinary:
        return size * ordinary_value(source, row, column);
    case Data::integers:
        return std::round(3 * jitter);
    case Data::specials:
        return size * special(source, row, column, recipe.k);
    case Data::near_duplicates:
        return size / 2 * ordinary_value(Source::centres, row % 3, column) *
               (is_x && row % 2 == 0 ? 1 : near_one(row / 3 % (digits + 2), column));
    case Data::far:
        return is_integer(type) ? 100 + 4 * jitter : std::ldexp(1.0, digits - 4) + jitter;
    case Data::range_ends: {
        const double end = type == DType::f64 ? 1e140 : 1e15;
        const double root = std::sqrt(static_cast<double>(recipe.k));
        return row % 2 == 0 ? 3 * jitter / root / end
                            : ordinary_value(Source::centres, 0, column) *
                                  near_one(row / 2 % digits, column) * end / root / 2;
    }
    case Data::subnormals:
        return smallest_normal(type) * (row % 3 == 0 ? jitter : row % 3 == 1 ? 2 + jitter : 4 * jitter);
    case Data::constant_rows:
        return 0.7 * near_one(row % 8, 0);
    case Data::one_huge:
        return column == 0 ? 2048 * near_one(row % 6 - 1, 0) : 0.65 + jitter / 20;
    case Data::extremes:
        return row % 2 == 0 ? largest(type) - std::abs(jitter) : lowest(type) + std::abs(jitter);
    case Data::nearing:
        return is_x ? ordinary_value(source, row, column)
                    : 9 - 8.0 * static_cast<double>(row) / static_cast<double>(recipe.n);
    case Data::ties:
    case Data::all_equal:
        return size * ordinary_value(source, is_x ? row : row % (recipe.data == Data::ties ? 4 : 1), column);
    case Data::orthogonal:
        return is_x == (column % 2 == 0) || (!is_x && row % 197 == 50)
                   ? size * ordinary_value(source, row, column)
                   : 0;
    }
    return not_a_number;
}

/// In the metric's domain. Hellinger's rows add up to about 1, since with much more every distance is 0.
double admissible(const Recipe& recipe, double value) {
    using enum Metric;
    const Metric metric = recipe.metric;
    if (metric == hellinger && !is_integer(recipe.type)) {
        return 2 * std::abs(value) / static_cast<double>(recipe.k);
    }
    const bool is_unsigned = recipe.type == DType::u8 || metric == hellinger || metric == kl_divergence ||
                             metric == jensenshannon || metric == jensenshannon_unnormalised;
    return is_unsigned ? std::abs(value) : value;
}

} // namespace

double Recipe::x_at(std::int64_t row, std::int64_t column) const {
    return admissible(*this, element(*this, Source::x, row % distinct_rows, column));
}

double Recipe::y_at(std::int64_t row, std::int64_t column) const {
    return admissible(*this, element(*this, Source::y, row, column));
}

bool Recipe::may_find(std::int64_t query, std::int64_t row) const {
    using enum Filtering::Kind;
    const bool is_shared = filter.kind == bitset || filter.kind == mask;
    return filter.kind == none ||
           noise(Source::filter, row, is_shared ? 0 : query % distinct_rows) < filter.share;
}

std::ostream& operator<<(std::ostream& out, const Recipe& recipe) {
    return out << name(recipe.metric) << " of " << name(recipe.type) << ", " << recipe.m << "×" << recipe.n
               << "×" << recipe.k << ", " << recipe.neighbours << " neighbours, data of kind "
               << static_cast<int>(recipe.data) << "\n  x: " << recipe.x << "\n  y: " << recipe.y
               << "\n  outputs: " << recipe.outputs;
}

} // namespace tilework::test
