// The rows that may still be among a query's nearest, known by bounds on their keys.
#pragma once

#include <cstddef>
#include <span>

#include "backend/cpu/distance/exact.hpp"
#include "tilework/kernel/metric/neighbour.hpp"

namespace tilework::detail::cpu {

struct Contender {
    double lower;
    double upper;
    std::int64_t index;
};

/// What all lists of a call share.
struct ListRules {
    explicit ListRules(const DistanceProblem& problem);

    /// No more than there are rows, and at least 1.
    std::int64_t wanted;
    std::int64_t capacity;
    /// Lower keys have the same distance as this one.
    double least_key;
    /// The ending takes the key from a number of about this size, which may round close keys to one distance.
    double complement;
    /// The root of a negative key is NaN.
    bool needs_sign;
};

/// A list for each of some queries, in memory of the caller's. Rows must be offered in ascending order: one
/// can then be passed over once `wanted` earlier ones are known to be no farther.
class Shortlists {
public:
    static std::int64_t bytes(const ListRules& rules, std::int64_t lists);

    Shortlists(const ListRules& rules, std::int64_t lists, std::byte* memory);

    void clear() const;

    /// Only a row whose key may be below this is of interest.
    [[nodiscard]] double limit(std::int64_t list) const { return heads_[list].limit; }
    [[nodiscard]] bool is_full(std::int64_t list) const { return heads_[list].size >= rules_.wanted; }
    /// The last row that it has taken, or −1.
    [[nodiscard]] std::int64_t last(std::int64_t list) const { return heads_[list].last; }

    /// Where bounds overlap too much to keep the list short, it computes distances. It returns how many.
    std::int64_t add(std::int64_t list, Contender contender, ExactDistances& exact, std::int64_t query) const;

    /// Lowers the limit by what another's list knows of other rows. After that, none may be added.
    void join_limit(std::int64_t list, const Shortlists& other) const;

    /// Drops the rows that are surely farther than the limit, and gives the others.
    [[nodiscard]] std::span<Contender> prune(std::int64_t list, double limit) const;

private:
    struct Head {
        double limit;
        std::int64_t size;
        std::int64_t last;
    };

    void lower_limit(std::int64_t list, double upper) const;
    void clear_limit(std::int64_t list) const;
    void settle(std::int64_t list, ExactDistances& exact, std::int64_t query) const;

    const ListRules& rules_;
    std::int64_t lists_;
    Head* heads_;
    /// For each list, a heap of its `wanted` least upper bounds. The limit is its root.
    double* uppers_;
    Contender* contenders_;
};

/// An array as `kernel::replace_root` wants it.
template <class Entry>
struct ArrayHeap {
    Entry* entries;

    [[nodiscard]] Entry get(int slot) const { return entries[slot]; }
    void set(int slot, Entry entry) const { entries[slot] = entry; }
};

} // namespace tilework::detail::cpu
