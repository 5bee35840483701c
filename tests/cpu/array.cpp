// Lays out, reads and writes test matrices an element at a time.
#include "cpu/array.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "backend/cpu/micro/types.hpp"

namespace tilework::cpu_test {
namespace {

using detail::Matrix;
using detail::cpu::with_fp8_type;
using detail::cpu::with_type;
using namespace kernel;

constexpr std::int64_t guard_elements = 66;

std::int64_t offset_of(const Matrix& matrix, std::int64_t batch, std::int64_t row, std::int64_t column) {
    return batch * matrix.batch_stride + row * matrix.row_stride + column * matrix.column_stride;
}

double nibble_value(DType dtype, unsigned code) {
    const auto bits = static_cast<u8>(code & 15);
    return dtype == DType::i4 ? to_f32(i4{bits}) : to_f32(e2m1{bits});
}

} // namespace

Array::Array(DType dtype, std::int64_t batches, std::int64_t rows, std::int64_t columns, Order order) {
    // With a gap, and even for the sake of 4-bit types.
    const auto beyond = [](std::int64_t extent) { return (extent + 2) / 2 * 2; };
    std::int64_t down = beyond(columns);
    std::int64_t across = 1;
    std::int64_t next = beyond(rows) * beyond(columns);
    const std::int64_t extent = 2 * beyond(batches) * next;
    std::int64_t origin = guard_elements;
    if (order == Order::columns) {
        down = 1;
        across = beyond(rows);
    } else if (order == Order::reversed_with_gaps) {
        down *= -2;
        across = -2;
        next *= -2;
        origin += extent;
    } else if (order == Order::batch_innermost) {
        across = beyond(batches);
        down *= across;
        next = 1;
    }
    bytes_ =
        std::make_shared<std::vector<unsigned char>>(detail::bytes_of(dtype, extent + 2 * guard_elements));
    matrix = {bytes_->data() + detail::bytes_of(dtype, origin),
              dtype,
              rows,
              columns,
              rows > 1 ? down : 0,
              columns > 1 ? across : 0,
              batches,
              batches > 1 ? next : 0};
    poison();
}

void Array::poison() const {
    std::ranges::fill(*bytes_, 0xff);
}

void Array::fill(unsigned seed, bool whole_range) const {
    std::minstd_rand random(seed);
    const int count = whole_range ? 256 : 7;
    const int least = matrix.dtype == DType::u8 ? 0 : -count / 2;
    for_each([&](auto... at) { set(matrix, at..., least + static_cast<int>(random() % count)); });
}

void Array::fill_with_scales(unsigned seed) const {
    std::minstd_rand random(seed);
    for_each([&](auto... at) { set(matrix, at..., 0.5 * (1 << random() % 3)); });
}

double get(const Matrix& matrix, std::int64_t batch, std::int64_t row, std::int64_t column) {
    const std::int64_t offset = offset_of(matrix, batch, row, column);
    double value = 0;
    const auto read = [&]<class T>(T) { value = cast<f64>(static_cast<const T*>(matrix.data)[offset]); };
    if (with_type<f64, f32, f16, bf16, e8m0, i8, u8, i32>(matrix.dtype, read) ||
        with_fp8_type(matrix.dtype, read)) {
        return value;
    }
    return nibble_value(matrix.dtype, static_cast<const u8*>(matrix.data)[offset >> 1] >> (offset & 1) * 4);
}

void set(const Matrix& matrix, std::int64_t batch, std::int64_t row, std::int64_t column, double value) {
    const std::int64_t offset = offset_of(matrix, batch, row, column);
    const auto write = [&]<class T>(T) { static_cast<T*>(matrix.data)[offset] = cast<T>(value); };
    if (with_type<f64, f32, f16, bf16, i8, u8, i32>(matrix.dtype, write) ||
        with_fp8_type(matrix.dtype, write)) {
        return;
    }
    u8* const bytes = static_cast<u8*>(matrix.data);
    if (matrix.dtype == DType::e8m0) {
        bytes[offset] = static_cast<u8>(127 + std::ilogb(value));
        return;
    }
    unsigned code = 0;
    while (code < 15 && nibble_value(matrix.dtype, code) != value) {
        ++code;
    }
    const auto shift = (offset & 1) * 4;
    bytes[offset >> 1] = static_cast<u8>((bytes[offset >> 1] & ~(15 << shift)) | code << shift);
}

} // namespace tilework::cpu_test
