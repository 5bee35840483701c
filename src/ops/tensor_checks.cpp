// Refuses tensors that are on another device, misaligned, or in the way of an output.
#include "ops/tensor_checks.hpp"

#include <cstdlib>

#include "core/footprint.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

/// Every row, column and matrix must start on a byte, unless it runs across the pairs in the bytes.
void check_packing(std::string_view operation, const Tensor& tensor, std::string_view label) {
    bool has_packed_axis = false;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
        const std::int64_t stride = tensor.strides()[axis];
        if (tensor.shape()[axis] == 1 || stride % 2 == 0) {
            continue;
        }
        if (stride != 1 || has_packed_axis || axis < tensor.rank() - 2) {
            throw InvalidArgument(text(operation, ": ", label, " is ", shape_text(tensor), " of ",
                                       name(tensor.dtype()), " with strides ", strides_text(tensor),
                                       "; with two elements in a byte, one of the last two axes may have "
                                       "stride 1, and all other strides must be even"));
        }
        has_packed_axis = true;
    }
}

/// Whether each axis steps over all that follow it, which rules out overlap at little cost.
bool is_row_major(const Tensor& tensor) {
    std::int64_t reach = 0;
    for (int axis = tensor.rank() - 1; axis >= 0; --axis) {
        if (tensor.shape()[axis] > 1) {
            if (tensor.strides()[axis] <= reach) {
                return false;
            }
            reach += (tensor.shape()[axis] - 1) * tensor.strides()[axis];
        }
    }
    return true;
}

} // namespace

std::string shape_text(const Tensor& tensor) {
    return tensor.rank() == 1 ? text("a vector of ", tensor.shape()[0]) : to_string(tensor.shape());
}

std::string strides_text(const Tensor& tensor) {
    std::string list;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
        list += text(axis == 0 ? "" : axis + 1 == tensor.rank() ? " and " : ", ", tensor.strides()[axis]);
    }
    return list;
}

bool is_better_transposed(const Matrix& output) {
    return output.rows > 1 &&
           (output.columns == 1 || std::abs(output.row_stride) < std::abs(output.column_stride));
}

TensorChecks::Range TensorChecks::range_of(const Tensor& tensor) {
    const std::int64_t element_bytes = (size_in_bits(tensor.dtype()) + 7) / 8;
    const auto address = reinterpret_cast<std::intptr_t>(tensor.data());
    Range range{address, address + element_bytes};
    for (int axis = 0; axis < tensor.rank(); ++axis) {
        if (tensor.shape()[axis] > 1) {
            const std::int64_t reach = (tensor.shape()[axis] - 1) * tensor.strides()[axis] * element_bytes;
            (reach < 0 ? range.begin : range.end) += reach;
        }
    }
    return range;
}

void TensorChecks::output(const Tensor& tensor, const char* label) {
    check_place(tensor, label);
    if (!is_row_major(tensor) && Footprint(tensor).overlaps_itself()) {
        throw InvalidArgument(text(operation_, ": ", label, " overlaps itself: it is ", shape_text(tensor),
                                   " with strides ", strides_text(tensor)));
    }
    const Range range = range_of(tensor);
    keep_apart(tensor, range, label, false);
    outputs_.at(output_count_++) = {&tensor, label, range};
}

void TensorChecks::input(const Tensor& tensor, std::string_view label) const {
    check_place(tensor, label);
    keep_apart(tensor, range_of(tensor), label, false);
}

void TensorChecks::operand(const Tensor& tensor, std::string_view label, bool is_first_output) const {
    check_place(tensor, label);
    if (!is_first_output) {
        keep_apart(tensor, range_of(tensor), label, true);
    }
}

void TensorChecks::check_place(const Tensor& tensor, std::string_view label) const {
    if (tensor.device() != memory_) {
        throw InvalidArgument(text(operation_, ": ", first_label_, " is on ", name(memory_), " and ", label,
                                   " is on ", name(tensor.device()), "; all tensors must be on one device"));
    }
    if (tensor.elements() == 0) {
        return;
    }
    if (tensor.data() == nullptr && has_addresses_) {
        throw InvalidArgument(
            text(operation_, ": ", label, " is ", shape_text(tensor), " but its data pointer is null"));
    }
    const int bytes = size_in_bits(tensor.dtype()) / 8;
    if (bytes == 0) {
        check_packing(operation_, tensor, label);
    } else if ((reinterpret_cast<std::intptr_t>(tensor.data()) & (bytes - 1)) != 0) {
        throw InvalidArgument(text(operation_, ": ", label, " starts at ", tensor.data(), ", but ",
                                   name(tensor.dtype()), " elements must be aligned to ", bytes, " bytes"));
    }
}

void TensorChecks::keep_apart(const Tensor& tensor, Range range, std::string_view label,
                              bool is_operand) const {
    for (std::size_t index = 0; has_addresses_ && index < output_count_; ++index) {
        const Output& output = outputs_[index];
        if (range.begin < output.range.end && output.range.begin < range.end &&
            Footprint(*output.tensor).overlaps(Footprint(tensor))) {
            throw InvalidArgument(text(operation_, ": ", output.label, " overlaps ", label, "; ",
                                       is_operand && index == 0
                                           ? "the two must be apart, or exactly the same view"
                                           : "it needs memory of its own"));
        }
    }
}

} // namespace tilework::detail
