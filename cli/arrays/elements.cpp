// Tells types apart, and finds an element of a broadcast tensor.
#include "arrays/elements.hpp"

#include <algorithm>

namespace tilework::cli {

bool is_wide_float(DType dtype) {
    return dtype == DType::f64 || dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16;
}

std::int64_t broadcast_offset(const Tensor& tensor, const Dimensions& shape, std::int64_t position) {
    std::int64_t offset = 0;
    for (int from_last = 1; from_last <= std::min(tensor.rank(), shape.size()); ++from_last) {
        const std::int64_t extent = shape[shape.size() - from_last];
        if (const int axis = tensor.rank() - from_last; tensor.shape()[axis] != 1) {
            offset += position % extent * tensor.strides()[axis];
        }
        position /= extent;
    }
    return offset;
}

} // namespace tilework::cli
