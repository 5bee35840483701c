// Refuses tensors that are on another device, misaligned, or in the way of an output.
#include "ops/tensor_checks.hpp"

#include "core/text.hpp"
#include "ops/gemm_shapes.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

/// "64, 8 and 1".
std::string strides_text(const Tensor& tensor) {
    std::string list;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
        list += text(axis == 0 ? "" : axis + 1 == tensor.rank() ? " and " : ", ", tensor.strides()[axis]);
    }
    return list;
}

/// Every row, column and matrix must start on a byte, unless it runs across the pairs in the bytes.
void check_packing(const Tensor& tensor, std::string_view label) {
    bool has_packed_axis = false;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
        const std::int64_t stride = tensor.strides()[axis];
        if (tensor.shape()[axis] == 1 || stride % 2 == 0) {
            continue;
        }
        if (stride != 1 || has_packed_axis || axis < tensor.rank() - 2) {
            throw InvalidArgument(text("gemm: ", label, " is ", shape_text(tensor), " of ",
                                       name(tensor.dtype()), " with strides ", strides_text(tensor),
                                       "; with two elements in a byte, one of the last two axes may have "
                                       "stride 1, and all other strides must be even"));
        }
        has_packed_axis = true;
    }
}

} // namespace

void TensorChecks::output(const Tensor& tensor, std::string_view label) {
    check_place(tensor, label);
    const Footprint footprint(tensor);
    if (footprint.overlaps_itself()) {
        throw InvalidArgument(text("gemm: ", label, " overlaps itself: it is ", shape_text(tensor),
                                   " with strides ", strides_text(tensor)));
    }
    keep_apart(footprint, label, false);
    outputs_.at(output_count_++) = {footprint, label};
}

void TensorChecks::input(const Tensor& tensor, std::string_view label) const {
    check_place(tensor, label);
    keep_apart(Footprint(tensor), label, false);
}

void TensorChecks::operand(const Tensor& tensor, std::string_view label, bool is_first_output) const {
    check_place(tensor, label);
    if (!is_first_output) {
        keep_apart(Footprint(tensor), label, true);
    }
}

void TensorChecks::check_place(const Tensor& tensor, std::string_view label) const {
    if (tensor.device() != memory_) {
        throw InvalidArgument(text("gemm: a is on ", name(memory_), " and ", label, " is on ",
                                   name(tensor.device()), "; all tensors must be on one device"));
    }
    if (tensor.elements() == 0) {
        return;
    }
    if (tensor.data() == nullptr && has_addresses_) {
        throw InvalidArgument(
            text("gemm: ", label, " is ", shape_text(tensor), " but its data pointer is null"));
    }
    const int bytes = size_in_bits(tensor.dtype()) / 8;
    if (bytes == 0) {
        check_packing(tensor, label);
    } else if ((reinterpret_cast<std::intptr_t>(tensor.data()) & (bytes - 1)) != 0) {
        throw InvalidArgument(text("gemm: ", label, " starts at ", tensor.data(), ", but ",
                                   name(tensor.dtype()), " elements must be aligned to ", bytes, " bytes"));
    }
}

void TensorChecks::keep_apart(const Footprint& footprint, std::string_view label, bool is_operand) const {
    for (std::size_t index = 0; has_addresses_ && index < output_count_; ++index) {
        if (outputs_[index].footprint.overlaps(footprint)) {
            throw InvalidArgument(text("gemm: ", outputs_[index].label, " overlaps ", label, "; ",
                                       is_operand && index == 0
                                           ? "the two must be apart, or exactly the same view"
                                           : "it needs memory of its own"));
        }
    }
}

} // namespace tilework::detail
