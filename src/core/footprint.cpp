// Decides exactly whether strided views share memory.
#include "core/footprint.hpp"

#include <algorithm>
#include <cstdlib>

namespace tilework::detail {
namespace {

/// Decides whether a sum of terms `stride × i`, each with 0 ≤ i ≤ last, can land in a range.
class OffsetSearch {
public:
    void add(std::int64_t stride, std::int64_t last) {
        if (stride == 0 || last == 0) {
            return;
        }
        // The slots are kept in descending order of stride, and equal strides share one.
        const auto slot =
            std::ranges::find_if(terms_, [&](const Term& term) { return term.stride <= stride; });
        if (slot->stride != stride) {
            std::shift_right(slot, terms_.end(), 1);
            *slot = {stride, 0};
        }
        slot->last += last;
    }

    /// Views built to make the search long are taken to overlap, which refuses the call.
    bool reaches(std::int64_t low, std::int64_t high, std::size_t index = 0) {
        if (index == terms_.size() || terms_[index].stride == 0) {
            return low <= 0 && high >= 0;
        }
        std::int64_t rest = 0;
        for (std::size_t later = index + 1; later < terms_.size() && terms_[later].stride != 0; ++later) {
            rest += terms_[later].stride * terms_[later].last;
        }
        const auto [stride, last] = terms_[index];
        for (std::int64_t i = std::max<std::int64_t>(0, (low - rest + stride - 1) / stride);
             i <= last && i * stride <= high; ++i) {
            if (--budget_ < 0 || reaches(low - i * stride, high - i * stride, index + 1)) {
                return true;
            }
        }
        return false;
    }

private:
    struct Term {
        std::int64_t stride = 0;
        std::int64_t last = 0;
    };

    std::array<Term, std::size_t{2} * Dimensions::max_rank> terms_{};
    int budget_ = 1 << 24;
};

std::int64_t whole_bytes(int bits) {
    return std::max(bits / 8, 1);
}

} // namespace

Footprint::Footprint(const void* data, DType dtype)
    : address_(reinterpret_cast<std::intptr_t>(data)), element_bits_(size_in_bits(dtype)),
      span_{0, whole_bytes(element_bits_)} {}

Footprint::Footprint(const Tensor& tensor) : Footprint(tensor.data(), tensor.dtype()) {
    for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
        repeat(tensor.shape()[axis], tensor.strides()[axis]);
    }
}

Footprint::Footprint(const Matrix& matrix) : Footprint(matrix.data, matrix.dtype) {
    repeat(matrix.columns, matrix.column_stride);
    repeat(matrix.rows, matrix.row_stride);
    repeat(matrix.batches, matrix.batch_stride);
}

void Footprint::repeat(std::int64_t extent, std::int64_t stride) {
    if (extent == 0) {
        *this = {};
    }
    if (extent == 1 || span_.bytes == 0) {
        return;
    }
    Axis added{stride * whole_bytes(element_bits_), extent - 1};
    if (element_bits_ < 8) {
        (stride == 1 ? added.last : added.stride) /= 2;
    }
    span_.offset += std::min<std::int64_t>(added.stride * added.last, 0);
    added.stride = std::abs(added.stride);
    span_.bytes += added.stride * added.last;
    std::size_t place = rank_++;
    for (; place > 0 && axes_[place - 1].stride > added.stride; --place) {
        axes_.at(place) = axes_[place - 1];
    }
    axes_.at(place) = added;
}

bool Footprint::overlaps_itself() const {
    // Two elements meet if some steps along one axis can be undone along those of smaller stride.
    std::int64_t inner_reach = 0;
    for (std::size_t outer = 0; outer < rank_; ++outer) {
        const auto [stride, last] = axes_[outer];
        if (stride <= inner_reach) {
            // The outer index counts from 1, and each inner one from -last.
            OffsetSearch search;
            search.add(stride, last - 1);
            for (const Axis& inner : axes().first(outer)) {
                search.add(inner.stride, 2 * inner.last);
            }
            if (search.reaches(inner_reach - stride, inner_reach - stride)) {
                return true;
            }
        }
        inner_reach += stride * last;
    }
    return false;
}

bool Footprint::overlaps(const Footprint& other) const {
    const std::int64_t start = address_ + span_.offset;
    const std::int64_t other_start = other.address_ + other.span_.offset;
    if (span_.bytes == 0 || other.span_.bytes == 0 || start >= other_start + other.span_.bytes ||
        other_start >= start + span_.bytes) {
        return false;
    }
    // Counting this view up from its first byte and the other down from its last makes every term positive.
    OffsetSearch search;
    std::int64_t slack = 0;
    for (const Footprint* view : {this, &other}) {
        for (const Axis& axis : view->axes()) {
            search.add(axis.stride, axis.last);
        }
        slack += whole_bytes(view->element_bits_) - 1;
    }
    const std::int64_t distance = other_start + other.span_.bytes - 1 - start;
    return search.reaches(distance - slack, distance);
}

} // namespace tilework::detail
