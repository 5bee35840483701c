// A batch of matrices of any type, with poison around and between them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/matrix.hpp"

namespace tilework::cpu_test {

enum class Order : std::uint8_t { rows, columns, reversed_with_gaps, batch_innermost };

/// Copies share the memory.
class Array {
public:
    Array(DType dtype, std::int64_t batches, std::int64_t rows, std::int64_t columns,
          Order order = Order::rows);

    /// Whole numbers that the type holds: from −3 to 3, from 0 to 6 for u8, or any if `whole_range`.
    void fill(unsigned seed, bool whole_range = false) const;
    /// 0.5, 1 and 2.
    void fill_with_scales(unsigned seed) const;
    void poison() const;

    /// Visits each (batch, row, column).
    template <class Visit>
    void for_each(Visit visit) const {
        for (std::int64_t batch = 0; batch < matrix.batches; ++batch) {
            for (std::int64_t row = 0; row < matrix.rows; ++row) {
                for (std::int64_t column = 0; column < matrix.columns; ++column) {
                    visit(batch, row, column);
                }
            }
        }
    }

    /// The poison too.
    [[nodiscard]] const std::vector<unsigned char>& bytes() const { return *bytes_; }

    detail::Matrix matrix;

private:
    std::shared_ptr<std::vector<unsigned char>> bytes_;
};

/// Through the scalar conversions, which share nothing with the vector code.
double get(const detail::Matrix& matrix, std::int64_t batch, std::int64_t row, std::int64_t column);
void set(const detail::Matrix& matrix, std::int64_t batch, std::int64_t row, std::int64_t column,
         double value);

} // namespace tilework::cpu_test
