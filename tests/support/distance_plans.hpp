// Plans of distances and searches for a target, over tensors that have no memory.
#pragma once

#include <cstdint>

#include "tilework/distance.hpp"

namespace tilework::test {

inline Plan distance_plan(DType type, std::int64_t m, std::int64_t n, std::int64_t k,
                          const DistanceOptions& options) {
    return plan_pairwise_distance({nullptr, type, {m, k}}, {nullptr, type, {n, k}},
                                  {nullptr, DType::f32, {m, n}}, options);
}

/// Among rows of 128 f16.
inline Plan search_plan(const std::string& target, std::int64_t queries, std::int64_t rows, std::int64_t k) {
    return plan_knn({nullptr, DType::f16, {queries, 128}}, {nullptr, DType::f16, {rows, 128}},
                    {nullptr, DType::f32, {queries, k}}, {nullptr, DType::i64, {queries, k}},
                    {.target = target});
}

} // namespace tilework::test
