// Walks over host elements of any type.
#pragma once

#include <cstdint>

#include "core/elements.hpp"

namespace tilework::cli {

using detail::load;
using detail::scramble;
using detail::store;

/// Whether the type is f64, f32, f16 or bf16.
bool is_wide_float(DType dtype);

/// The offset of the element at a row-major `position`, with `tensor` broadcast to `shape` as in NumPy.
std::int64_t broadcast_offset(const Tensor& tensor, const Dimensions& shape, std::int64_t position);

/// Calls `value_at` for each offset of a dense tensor, on every core, and stores what it gives.
template <class Value>
void fill(const Tensor& tensor, const Value& value_at) {
    const std::int64_t count = tensor.elements();
    // A thread's share is even, which keeps both halves of a byte with it.
    constexpr int share = 4096;
#pragma omp parallel for schedule(static, share)
    for (std::int64_t offset = 0; offset < count; ++offset) {
        store(tensor, offset, value_at(offset));
    }
}

} // namespace tilework::cli
