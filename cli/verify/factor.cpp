// Finds the elements and the scales of a factor's lines.
#include "verify/factor.hpp"

#include "arrays/elements.hpp"

namespace tilework::cli {
namespace {

constexpr std::int64_t square_block = 128;

/// Counts from 1 for the last axis.
std::int64_t extent_from_end(const Tensor& tensor, int place) {
    return place > tensor.rank() ? 1 : tensor.shape()[tensor.rank() - place];
}

Dimensions with_matrix(Dimensions batch, const Tensor& tensor) {
    batch.push_back(extent_from_end(tensor, 2));
    batch.push_back(extent_from_end(tensor, 1));
    return batch;
}

Tensor as_column(const Tensor& vector) {
    return {vector.data(),
            vector.dtype(),
            {vector.elements(), 1},
            {vector.rank() == 0 ? 0 : vector.strides()[0], 0},
            Device{}};
}

std::int64_t last_stride(const Tensor& tensor) {
    return tensor.strides()[tensor.rank() - 1];
}

} // namespace

Factor Factor::rows_of(const Tensor& a, const Scale& scale, const Dimensions& batch) {
    return {a, scale, batch};
}

Factor Factor::columns_of(const Tensor& b, const Scale& scale, const Dimensions& batch) {
    const auto turned = [](const Tensor& tensor) { return tensor.rank() > 1 ? tensor.transposed() : tensor; };
    return {turned(b), scale.tensor ? turned(*scale.tensor) : scale, batch};
}

Factor::Factor(const Tensor& values, const Scale& scale, const Dimensions& batch)
    : values_(values), shape_(with_matrix(batch, values)), number_(scale.number) {
    if (!scale.tensor || scale.tensor->elements() == 0) {
        return;
    }
    scales_ = scale.tensor->rank() > 1 ? *scale.tensor : as_column(*scale.tensor);
    scale_shape_ = with_matrix(batch, *scales_);
    const std::int64_t across = extent_from_end(*scales_, 2);
    const std::int64_t blocks = extent_from_end(*scales_, 1);
    extent_ = across == lines() ? 1 : (across == 1 ? lines() : square_block);
    while (depth_ * blocks < k()) {
        depth_ *= 2;
    }
    has_block_scales_ = blocks > 1 || (across != 1 && across != lines());
}

Factor::Line Factor::line(std::int64_t number) const {
    Line start{k() > 0 ? broadcast_offset(values_, shape_, number * k()) : 0, 0};
    if (scales_) {
        const std::int64_t row = number / lines() * extent_from_end(*scales_, 2) + number % lines() / extent_;
        start.scale_offset = broadcast_offset(*scales_, scale_shape_, row * extent_from_end(*scales_, 1));
    }
    return start;
}

double Factor::term(const Line& line, std::int64_t k) const {
    const double value = load(values_, line.offset + k * last_stride(values_));
    return scales_ && has_block_scales_
               ? value * load(*scales_, line.scale_offset + k / depth_ * last_stride(*scales_))
               : value;
}

double Factor::scale(const Line& line) const {
    return scales_ && !has_block_scales_ ? load(*scales_, line.scale_offset) : number_;
}

} // namespace tilework::cli
