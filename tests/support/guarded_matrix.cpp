// Lays out, fills and inspects guarded matrices.
#include "support/guarded_matrix.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "support/numbers.hpp"

namespace tilework::test {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are copied as the low bytes of 64 bits");

/// All ones is a NaN in every format that has one but FNUZ.
unsigned char input_poison(DType dtype) {
    return dtype == DType::e4m3fnuz || dtype == DType::e5m2fnuz ? 0x80 : 0xff;
}

/// With this as its lowest byte, a NaN of 16 bits or more stays one.
constexpr unsigned char output_poison = 0xa5;

std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

} // namespace

std::ostream& operator<<(std::ostream& out, const Placement& placement) {
    out << (placement.column_major ? "column-major" : "row-major") << ", "
        << (placement.aligned_pitch ? "aligned" : "dense") << " pitch + " << placement.padding << ", offset "
        << placement.offset << ", step " << placement.step << ", line step " << placement.line_step;
    if (placement.batch_padding != 0 || placement.batch_step != 1 || placement.interleaved) {
        out << ", batch padding " << placement.batch_padding << ", batch step " << placement.batch_step
            << (placement.interleaved ? ", interleaved" : "");
    }
    return out;
}

Fill all(double value) {
    return [value](std::int64_t, std::int64_t) { return value; };
}

GuardedMatrix::GuardedMatrix(Device device, DType dtype, std::int64_t rows, std::int64_t columns,
                             const Fill& fill, const Placement& placement, const Dimensions& batch)
    : dtype_(dtype), element_bits_(bits_of(dtype)), batch_(batch), batch_strides_(batch), rows_(rows),
      columns_(columns) {
    initial_.assign(lay_out(placement) * element_bits_ / 8, input_poison(dtype));
    if (fill) {
        write(initial_, fill);
    } else {
        for (std::size_t byte = 0; byte < initial_.size(); byte += element_bits_ / 8) {
            initial_[byte] = output_poison;
        }
    }
    buffer_ = Buffer(device, initial_.size());
    reset();
}

std::int64_t GuardedMatrix::lay_out(const Placement& placement) {
    const std::int64_t lines = std::max<std::int64_t>(placement.column_major ? columns_ : rows_, 1);
    const std::int64_t length = std::max<std::int64_t>(placement.column_major ? rows_ : columns_, 1);
    const std::int64_t reach = (length - 1) * std::abs(placement.step);
    const std::int64_t pitch_bits = placement.aligned_pitch ? 128 : std::max<std::int64_t>(element_bits_, 8);
    const std::int64_t line = round_up(reach + 1, pitch_bits / element_bits_) + placement.padding;
    const int last_axis = batch_.size() - 1;
    const std::int64_t pitch = placement.interleaved ? line * batch_[last_axis] : line;
    row_stride_ = pitch * placement.line_step;
    column_stride_ = placement.step;
    if (placement.column_major) {
        std::swap(row_stride_, column_stride_);
    }

    std::int64_t span = lines * pitch;
    for (int axis = last_axis; axis >= 0; --axis) {
        const std::int64_t stride =
            placement.interleaved && axis == last_axis ? line : span + placement.batch_padding;
        span = std::max(span, stride * batch_[axis]);
        batch_strides_[axis] = stride * placement.batch_step;
        const std::vector<std::int64_t> inner = std::exchange(matrix_offsets_, {});
        for (std::int64_t index = 0; index < batch_[axis]; ++index) {
            for (const std::int64_t offset : inner) {
                matrix_offsets_.push_back(index * batch_strides_[axis] + offset);
            }
        }
    }

    // A kernel that overruns by even one line writes into the guard.
    const std::int64_t guard = round_up(2 * pitch, 512);
    origin_ = guard + placement.offset + (placement.step < 0 ? reach : 0) +
              (placement.line_step < 0 ? (lines - 1) * pitch : 0) -
              (matrix_offsets_.empty() ? 0 : std::ranges::min(matrix_offsets_));
    return 2 * guard + placement.offset + span;
}

std::int64_t GuardedMatrix::offset_of(std::int64_t row, std::int64_t column) const {
    const std::int64_t matrix = row < rows_ ? 0 : row / rows_;
    return origin_ + matrix_offsets_[matrix] + (row - matrix * rows_) * row_stride_ + column * column_stride_;
}

std::uint64_t GuardedMatrix::read(const Image& image, std::int64_t offset) const {
    if (element_bits_ == 4) {
        return image[offset / 2] >> (offset % 2 * 4) & 0xf;
    }
    std::uint64_t bits = 0;
    std::memcpy(&bits, &image[offset * element_bits_ / 8], element_bits_ / 8);
    return bits;
}

void GuardedMatrix::write(Image& image, std::int64_t offset, std::uint64_t bits) const {
    if (element_bits_ == 4) {
        image[offset / 2] ^= static_cast<unsigned char>((read(image, offset) ^ bits) << (offset % 2 * 4));
    } else {
        std::memcpy(&image[offset * element_bits_ / 8], &bits, element_bits_ / 8);
    }
}

void GuardedMatrix::write(Image& image, const Fill& fill) const {
    for (std::int64_t row = 0; row < rows(); ++row) {
        for (std::int64_t column = 0; column < columns_; ++column) {
            write(image, offset_of(row, column), encode(dtype_, fill(row, column)));
        }
    }
}

Tensor GuardedMatrix::view(const Dimensions& shape, const Dimensions& strides) const {
    Dimensions whole_shape = batch_;
    Dimensions whole_strides = batch_strides_;
    for (int axis = 0; axis < shape.size(); ++axis) {
        whole_shape.push_back(shape[axis]);
        whole_strides.push_back(strides[axis]);
    }
    return {scalar().data(), dtype_, whole_shape, whole_strides, buffer_.device()};
}

Tensor GuardedMatrix::tensor() const {
    return view({rows_, columns_}, {row_stride_, column_stride_});
}

Tensor GuardedMatrix::vector() const {
    return view({columns_}, {column_stride_});
}

Tensor GuardedMatrix::scalar() const {
    const void* data = static_cast<const char*>(buffer_.data()) + origin_ * element_bits_ / 8;
    return {data, dtype_, Dimensions{}, buffer_.device()};
}

std::int64_t GuardedMatrix::first_row(const Dimensions& batch, std::int64_t index) const {
    std::int64_t row = 0;
    std::int64_t stride = rows_;
    for (int back = 1; back <= batch_.size(); ++back) {
        const std::int64_t extent = batch[batch.size() - back];
        const std::int64_t own_extent = batch_[batch_.size() - back];
        row += own_extent == 1 ? 0 : index % extent * stride;
        index /= extent;
        stride *= own_extent;
    }
    return row;
}

double GuardedMatrix::at(const Image& image, std::int64_t row, std::int64_t column) const {
    return decode(dtype_, read(image, offset_of(row, column)));
}

GuardedMatrix::Image GuardedMatrix::download(Stream stream) const {
    Image image(initial_.size());
    buffer_.download(image.data(), image.size(), 0, stream);
    return image;
}

std::vector<double> GuardedMatrix::values() const {
    const Image image = download();
    std::vector<double> values;
    values.reserve(rows() * columns_);
    for (std::int64_t index = 0; index < rows() * columns_; ++index) {
        values.push_back(at(image, index / columns_, index % columns_));
    }
    return values;
}

void GuardedMatrix::overwrite(const Fill& fill) const {
    Image image = initial_;
    write(image, fill);
    buffer_.upload(image.data(), image.size());
}

void GuardedMatrix::reset(Stream stream) const {
    buffer_.upload(initial_.data(), initial_.size(), 0, stream);
}

testing::AssertionResult GuardedMatrix::is_initial(const Image& image, const char* part) const {
    if (image == initial_) {
        return testing::AssertionSuccess();
    }
    const std::int64_t byte = std::ranges::mismatch(image, initial_).in1 - image.begin();
    return testing::AssertionFailure() << part << " was written, " << byte * 8 / element_bits_ - origin_
                                       << " elements from the origin of a " << rows_ << "×" << columns_
                                       << " matrix with strides " << row_stride_ << " and " << column_stride_;
}

testing::AssertionResult GuardedMatrix::is_untouched() const {
    return is_initial(download(), "read-only memory");
}

testing::AssertionResult GuardedMatrix::has_intact_guards(Image image) const {
    for (std::int64_t row = 0; row < rows(); ++row) {
        for (std::int64_t column = 0; column < columns_; ++column) {
            const std::int64_t offset = offset_of(row, column);
            write(image, offset, read(initial_, offset));
        }
    }
    return is_initial(image, "a guard");
}

testing::AssertionResult GuardedMatrix::holds(const Fill& expected) const {
    const Image image = download();
    for (std::int64_t row = 0; row < rows(); ++row) {
        for (std::int64_t column = 0; column < columns_; ++column) {
            const double wanted = rounded(dtype_, expected(row, column));
            const double found = at(image, row, column);
            if (found != wanted && !(std::isnan(found) && std::isnan(wanted))) {
                return testing::AssertionFailure()
                       << "element (" << row << ", " << column << ") is " << found << ", not " << wanted;
            }
        }
    }
    return has_intact_guards(image);
}

} // namespace tilework::test
