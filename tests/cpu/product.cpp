// Host matrices and the f64 reference.
#include "cpu/product.hpp"

#include <cstring>
#include <numeric>
#include <random>

#include "tilework/kernel/isa/numbers.hpp"

namespace tilework::cpu_test {
namespace {

constexpr std::int64_t matrix_guard = 67;
/// NaN in every floating-point type.
constexpr unsigned char poison = 0xff;

template <class T>
T read(const unsigned char* from) {
    T value;
    std::memcpy(&value, from, sizeof(T));
    return value;
}

template <class T>
void write(unsigned char* to, T value) {
    std::memcpy(to, &value, sizeof(T));
}

} // namespace

HostMatrix::HostMatrix(DType dtype, std::int64_t rows, std::int64_t columns, Layout layout)
    : dtype_(dtype), rows_(rows), columns_(columns), row_stride_(columns + 1), origin_(matrix_guard) {
    if (layout == Layout::columns) {
        row_stride_ = 1;
        column_stride_ = rows + 1;
    } else if (layout == Layout::reversed_with_gaps) {
        row_stride_ *= -2;
        column_stride_ = -2;
    } else if (layout == Layout::one_row_repeated) {
        row_stride_ = 0;
    }
    const std::int64_t extent = std::abs(rows * row_stride_ + columns * column_stride_);
    origin_ += layout == Layout::reversed_with_gaps ? extent : 0;
    bytes_.assign((extent + 2 * matrix_guard) * size_in_bytes(dtype), poison);
}

void HostMatrix::fill(Values values, unsigned seed) {
    std::minstd_rand random(seed);
    for (std::int64_t row = 0; row < rows_; ++row) {
        for (std::int64_t column = 0; column < columns_; ++column) {
            const auto draw = static_cast<int>(random() % 7001);
            set(row, column, values == Values::integers ? draw % 7 - 3 : draw / 3500.0 - 1);
        }
    }
}

void HostMatrix::set(std::int64_t row, std::int64_t column, double value) {
    unsigned char* const to = &bytes_[offset(row, column)];
    const auto single = static_cast<float>(value);
    if (dtype_ == DType::f64) {
        write(to, value);
    } else if (dtype_ == DType::f32) {
        write(to, single);
    } else if (dtype_ == DType::f16) {
        write(to, kernel::round_to<kernel::f16>(single));
    } else {
        write(to, kernel::round_to<kernel::bf16>(single));
    }
}

double HostMatrix::at(std::int64_t row, std::int64_t column) const {
    const unsigned char* const from = &bytes_[offset(row, column)];
    if (dtype_ == DType::f64) {
        return read<double>(from);
    }
    if (dtype_ == DType::f32) {
        return read<float>(from);
    }
    return dtype_ == DType::f16 ? to_f32(read<kernel::f16>(from)) : to_f32(read<kernel::bf16>(from));
}

Tensor HostMatrix::tensor() const {
    return {&bytes_[offset(0, 0)], dtype_, {rows_, columns_}, {row_stride_, column_stride_}, Device{}};
}

std::size_t HostMatrix::offset(std::int64_t row, std::int64_t column) const {
    return (origin_ + row * row_stride_ + column * column_stride_) * size_in_bytes(dtype_);
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    return out << shape.m << "x" << shape.n << "x" << shape.k;
}

Product::Product(DType dtype, Shape shape, Layout a_layout, Layout b_layout, Values values)
    : dtype(dtype), shape(shape), a(dtype, shape.m, shape.k, a_layout), b(dtype, shape.k, shape.n, b_layout) {
    a.fill(values, 1);
    b.fill(values, 2);
    for (std::int64_t index = 0; index < shape.m * shape.k; ++index) {
        a_rows_.push_back(a.at(index / shape.k, index % shape.k));
    }
    for (std::int64_t index = 0; index < shape.n * shape.k; ++index) {
        b_columns_.push_back(b.at(index % shape.k, index / shape.k));
    }
}

HostMatrix Product::output(Layout layout) const {
    return {dtype, shape.m, shape.n, layout};
}

double Product::sum(std::int64_t row, std::int64_t column) const {
    const auto first = a_rows_.begin() + row * shape.k;
    return std::inner_product(first, first + shape.k, b_columns_.begin() + column * shape.k, 0.0);
}

HostMatrix Product::expected(Layout layout) const {
    HostMatrix d = output(layout);
    for (std::int64_t row = 0; row < shape.m; ++row) {
        for (std::int64_t column = 0; column < shape.n; ++column) {
            d.set(row, column, sum(row, column));
        }
    }
    return d;
}

Plan Product::plan(const HostMatrix& d, const GemmOptions& options) const {
    return plan_gemm(a.tensor(), b.tensor(), d.tensor(), options);
}

std::vector<std::string> Product::kernels(const HostMatrix& d) const {
    const Plan chosen = plan(d);
    std::vector<std::string> names = {chosen.kernel()};
    for (const RejectedKernel& other : chosen.rejected()) {
        if (other.applicable) {
            names.push_back(other.kernel);
        }
    }
    return names;
}

} // namespace tilework::cpu_test
