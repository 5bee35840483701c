// Tensors that own their memory.
#include "arrays/array.hpp"

#include <algorithm>
#include <utility>

#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

/// 256 TiB, the address space of x86-64 and AArch64. Sums of a few such sizes stay far from overflow.
constexpr std::int64_t max_bytes = std::uint64_t{1} << 48U;

Tensor dense_view(void* data, DType dtype, const Dimensions& shape, Order order) {
    if (order == Order::row_major) {
        return {data, dtype, shape};
    }
    Dimensions strides;
    std::int64_t stride = 1;
    for (const std::int64_t extent : shape) {
        strides.push_back(stride);
        stride *= extent;
    }
    return {data, dtype, shape, strides, Device{}};
}

std::shared_ptr<std::byte> allocate(std::size_t bytes) {
    const auto buffer = std::make_shared<Buffer>(Device{}, bytes);
    return {buffer, static_cast<std::byte*>(buffer->data())};
}

} // namespace

Array::Array(DType dtype, const Dimensions& shape, Order order)
    : Array(allocate(dense_bytes(dtype, shape)), dtype, shape, order) {}

Array::Array(std::shared_ptr<std::byte> memory, DType dtype, const Dimensions& shape, Order order)
    : order_(order), bytes_(dense_bytes(dtype, shape)), memory_(std::move(memory)),
      tensor_(dense_view(memory_.get(), dtype, shape, order)) {}

Array Array::columns_from(std::int64_t first) const {
    Array result = *this;
    result.tensor_ = {memory_.get() + first * size_in_bytes(tensor_.dtype()),
                      tensor_.dtype(),
                      {tensor_.shape()[0], tensor_.shape()[1] - first},
                      tensor_.strides(),
                      Device{}};
    return result;
}

Array Array::converted_to(DType dtype) const {
    if (dtype == tensor_.dtype()) {
        return *this;
    }
    const bool dense = tensor_.data() == memory_.get();
    Array result(dtype, tensor_.shape(), order_);
    fill(result.tensor_, [&](std::int64_t offset) {
        return load(tensor_, dense ? offset : broadcast_offset(tensor_, tensor_.shape(), offset));
    });
    return result;
}

Array Array::in_row_major_order() const {
    if (order_ == Order::row_major) {
        return *this;
    }
    Array result(tensor_.dtype(), tensor_.shape());
    fill(result.tensor_, [&](std::int64_t position) {
        return load(tensor_, broadcast_offset(tensor_, tensor_.shape(), position));
    });
    return result;
}

void Array::poison() const {
    // All ones is a NaN in the other floating-point types.
    const DType dtype = tensor_.dtype();
    const bool has_one_nan = dtype == DType::e4m3fnuz || dtype == DType::e5m2fnuz;
    std::ranges::fill(memory(), has_one_nan || is_integer(dtype) ? std::byte{0x80} : std::byte{0xff});
}

std::size_t dense_bytes(DType dtype, const Dimensions& shape) {
    // An empty axis counts as 1 here, because the strides of the other axes must still fit.
    std::int64_t bits = size_in_bits(dtype);
    for (const std::int64_t extent : shape) {
        if (extent > max_bytes * 8 / bits) {
            throw InvalidArgument(text("a tensor of ", to_string(shape), ' ', name(dtype),
                                       " is too large; the limit is ", format_bytes(max_bytes)));
        }
        bits *= std::max<std::int64_t>(extent, 1);
    }
    return std::ranges::count(shape, 0) > 0 ? 0 : static_cast<std::size_t>(bits + 7) / 8;
}

Dimensions dense_strides(DType dtype, const Dimensions& shape) {
    static_cast<void>(dense_bytes(dtype, shape));
    Dimensions strides = shape;
    std::int64_t stride = 1;
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
        strides[axis] = stride;
        stride *= std::max<std::int64_t>(shape[axis], 1);
    }
    return strides;
}

std::string shape_and_type(const Tensor& tensor) {
    return text(to_string(tensor.shape()), ' ', name(tensor.dtype()));
}

} // namespace tilework::cli
