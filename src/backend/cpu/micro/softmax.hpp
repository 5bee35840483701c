// The two passes of a softmax over a row's scores, which are whole vectors padded with −∞.
#pragma once

#include "backend/cpu/micro/vector.hpp"
#include "tilework/kernel/attention/online_softmax.hpp"

namespace tilework::detail::cpu {

/// A NaN that it misses still reaches every result, through the sum of the weights.
template <class Isa, class T>
double find_peak(const void* scores, std::int64_t count) {
    constexpr int width = lanes<Isa, T>;
    const auto larger = [](auto x, auto y) __attribute__((always_inline)) { return x > y ? x : y; };
    const T* const values = static_cast<const T*>(scores);
    // Two chains halve the wait for each comparison.
    auto peaks = broadcast<Isa>(-kernel::infinity<T>());
    auto others = peaks;
    for (std::int64_t start = 0; start < count; start += std::int64_t{2} * width) {
        peaks = larger(load<Isa, T>(values + start), peaks);
        others = larger(load<Isa, T>(values + lesser(start + width, count - width)), others);
    }
    return fold_lanes<T, width>(larger(peaks, others), larger);
}

template <class Isa, class T>
double weigh_scores(void* scores, std::int64_t count, double base) {
    constexpr int width = lanes<Isa, T>;
    T* const values = static_cast<T*>(scores);
    Vector<Isa, T> sums{};
    for (std::int64_t start = 0; start < count; start += width) {
        const auto weights = each_lane<Isa, T>([&](int lane) __attribute__((always_inline)) {
            return kernel::OnlineSoftmax<T>::weight(values[start + lane], static_cast<T>(base));
        });
        store(values + start, weights);
        sums += weights;
    }
    return sum_lanes<T, width>(sums);
}

} // namespace tilework::detail::cpu
