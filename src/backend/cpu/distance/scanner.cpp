// Selects from finished sums while they are in cache.
#include "backend/cpu/distance/scanner.hpp"

#include <bit>
#include <cmath>
#include <utility>

namespace tilework::detail::cpu {
namespace {

bool allows(const RowFilter& filter, std::int64_t query, std::int64_t row) {
    const std::int64_t at = filter.first + query * filter.row_stride + row * filter.column_stride;
    const auto* const bytes = static_cast<const std::uint8_t*>(filter.values.data);
    return (filter.in_bits ? bytes[at >> 3] >> (at & 7) & 1 : bytes[at]) != 0;
}

} // namespace

Scanner::Scanner(const Pass& first, const Pass* careful, const ListRules& rules, const Shortlists& lists,
                 Range queries, std::byte* scratch)
    : problem_(first.problem), careful_(careful), rules_(rules), lists_(lists), queries_(queries),
      scratch_(scratch), worker_(first, scratch), exact_(*first.recipe.routines, problem_) {
    lists_.clear();
}

void Scanner::scan(Range rows) {
    worker_.compute(queries_, rows, *this);
    if (gives_up()) {
        worker_ = PassWorker(*std::exchange(careful_, nullptr), scratch_);
        worker_.compute(queries_, rows, *this);
    }
}

bool Scanner::gives_up() const {
    // A single distance costs about as much as the careful pass takes longer for so many.
    constexpr std::int64_t entries_per_single = 32;
    return careful_ != nullptr &&
           computed_singly_ > entries_ / entries_per_single + rules_.capacity * queries_.size();
}

void Scanner::finish(const Accumulators& sums, Position start) {
    const Matrix& strip = sums[0];
    for (std::int64_t row = 0; row < strip.rows && !gives_up(); ++row) {
        entries_ += strip.columns;
        select(start.row + row, start.column, worker_.row_of(strip, start, row));
    }
}

void Scanner::select(std::int64_t query, std::int64_t first_column, const SumsOfRow& sums) {
    const Pass& pass = worker_.pass();
    const std::int64_t list = query - queries_.begin;
    NearRun run;
    while (lists_.limit(list) > rules_.least_key &&
           pass.recipe.totals().find_near(pass.estimator, sums, lists_.limit(list), run)) {
        offer(query, first_column + run.first, sums, run);
        run.first += NearRun::length;
    }
}

void Scanner::offer(std::int64_t query, std::int64_t first_column, const SumsOfRow& sums,
                    const NearRun& run) {
    const std::int64_t list = query - queries_.begin;
    for (std::uint64_t bits = run.bits; bits != 0; bits &= bits - 1) {
        const int lane = std::countr_zero(bits);
        const Contender contender{run.lower[lane], run.upper[lane], first_column + lane};
        // The careful pass meets some rows a second time.
        if (contender.lower >= lists_.limit(list) || contender.index <= lists_.last(list) ||
            (problem_.filter && !allows(*problem_.filter, query, contender.index))) {
            continue;
        }
        // A total that is NaN in f64 comes after all rows that are already known.
        const Recipe& recipe = worker_.pass().recipe;
        if (std::isnan(contender.upper) && recipe.form == KeyForm::total && recipe.real() == DType::f64 &&
            lists_.is_full(list) && std::isnan(static_cast<const double*>(sums.sums)[run.first + lane])) {
            continue;
        }
        computed_singly_ += lists_.add(list, contender, exact_, query);
    }
}

} // namespace tilework::detail::cpu
