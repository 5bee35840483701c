// Keeps a shortlist short: by the bounds where they suffice, and else by distances in f64.
#include "backend/cpu/distance/shortlist.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tilework::detail::cpu {
namespace {

using kernel::Ending;
using kernel::Pairing;

constexpr double infinity = std::numeric_limits<double>::infinity();
/// Keys whose relative difference is larger have different distances, even after a high root.
constexpr double distinct_keys = 1e-12;
/// Enough that pruning is seldom, however few are wanted.
constexpr std::int64_t spare_places = 32;

double least_key_of(kernel::Formula formula) {
    if (formula.ending == Ending::root_of_complement) {
        return -1;
    }
    return formula.pairing == Pairing::product || formula.pairing == Pairing::relative_entropy ? -infinity
                                                                                               : 0;
}

} // namespace

ListRules::ListRules(const DistanceProblem& problem)
    : wanted(std::max<std::int64_t>(std::min(problem.neighbours(), problem.n()), 1)),
      capacity(std::min(2 * wanted + spare_places, problem.n() + 1)),
      least_key(least_key_of(problem.formula())),
      complement(problem.formula().ending == Ending::complement_of_mean   ? static_cast<double>(problem.k())
                 : problem.formula().ending == Ending::root_of_complement ? 1
                                                                          : 0),
      needs_sign(problem.formula().pairing == Pairing::jensen_shannon) {}

std::int64_t Shortlists::bytes(const ListRules& rules, std::int64_t lists) {
    return lists * static_cast<std::int64_t>(sizeof(Head) + rules.wanted * sizeof(double) +
                                             rules.capacity * sizeof(Contender));
}

Shortlists::Shortlists(const ListRules& rules, std::int64_t lists, std::byte* memory)
    : rules_(rules), lists_(lists), heads_(reinterpret_cast<Head*>(memory)),
      uppers_(reinterpret_cast<double*>(heads_ + lists)),
      contenders_(reinterpret_cast<Contender*>(uppers_ + lists * rules.wanted)) {}

void Shortlists::clear() const {
    for (std::int64_t list = 0; list < lists_; ++list) {
        heads_[list] = {infinity, 0, -1};
        clear_limit(list);
    }
}

void Shortlists::clear_limit(std::int64_t list) const {
    heads_[list].limit = infinity;
    std::fill_n(uppers_ + list * rules_.wanted, rules_.wanted, infinity);
}

void Shortlists::lower_limit(std::int64_t list, double upper) const {
    if (double& limit = heads_[list].limit; upper < limit) {
        limit = kernel::replace_root(ArrayHeap<double>{uppers_ + list * rules_.wanted},
                                     static_cast<int>(rules_.wanted), upper);
    }
}

std::int64_t Shortlists::add(std::int64_t list, Contender contender, ExactDistances& exact,
                             std::int64_t query) const {
    if (!(contender.lower <= contender.upper) ||
        (rules_.needs_sign && contender.lower < 0 && contender.upper < 0)) {
        contender = {-infinity, infinity, contender.index};
    }
    contender.upper = std::max(contender.upper, rules_.least_key);
    Head& head = heads_[list];
    contenders_[list * rules_.capacity + head.size++] = contender;
    head.last = contender.index;
    lower_limit(list, contender.upper);
    if (head.size < rules_.capacity) {
        return 0;
    }
    const std::int64_t left = std::ssize(prune(list, head.limit));
    if (2 * left <= rules_.wanted + rules_.capacity) {
        return 0;
    }
    settle(list, exact, query);
    return left;
}

/// Keeps only the nearest, with their keys as bounds.
void Shortlists::settle(std::int64_t list, ExactDistances& exact, std::int64_t query) const {
    Contender* const first = contenders_ + list * rules_.capacity;
    // For the moment, `lower` holds the distance.
    for (Contender& contender : std::span(first, heads_[list].size)) {
        const auto [key, distance] = exact.between(query, contender.index);
        contender.lower = exact.rank(distance);
        contender.upper = std::isnan(distance) ? infinity : std::max(key, rules_.least_key);
    }
    std::nth_element(first, first + rules_.wanted, first + heads_[list].size,
                     [](const Contender& x, const Contender& y) {
                         using Neighbour = kernel::Neighbour<double>;
                         return Neighbour::of(x.lower, x.index) < Neighbour::of(y.lower, y.index);
                     });
    heads_[list].size = rules_.wanted;
    clear_limit(list);
    for (Contender& contender : std::span(first, rules_.wanted)) {
        contender.lower = contender.upper;
        lower_limit(list, contender.upper);
    }
}

void Shortlists::join_limit(std::int64_t list, const Shortlists& other) const {
    for (const double upper : std::span(other.uppers_ + list * rules_.wanted, rules_.wanted)) {
        lower_limit(list, upper);
    }
}

std::span<Contender> Shortlists::prune(std::int64_t list, double limit) const {
    const double beyond =
        std::isinf(limit) ? limit : limit + distinct_keys * (std::abs(limit) + rules_.complement);
    Contender* const first = contenders_ + list * rules_.capacity;
    std::int64_t kept = 0;
    // No branch, for it could not be predicted.
    for (const Contender contender : std::span(first, heads_[list].size)) {
        first[kept] = contender;
        kept += contender.lower <= beyond ? 1 : 0;
    }
    heads_[list].size = kept;
    return {first, first + kept};
}

} // namespace tilework::detail::cpu
