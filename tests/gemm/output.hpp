// Compares an output with estimates of its elements, and describes where it is wrong.
#pragma once

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <string>

#include "gemm/estimate.hpp"
#include "support/guarded_matrix.hpp"
#include "support/numbers.hpp"

namespace tilework::test {

/// Rounding is monotonic, so a value within the bound, rounded once, lies between the rounded ends.
inline bool is_within(double found, const Estimate& wanted, DType output) {
    if (std::isnan(wanted.value)) {
        return std::isnan(found);
    }
    return found == wanted.value || (rounded(output, wanted.value - wanted.error) <= found &&
                                     found <= rounded(output, wanted.value + wanted.error));
}

/// What the device holds of one output, and where that is wrong.
class Output {
public:
    Output(const char* label, const GuardedMatrix& matrix)
        : label_(label), matrix_(matrix), type_(matrix.scalar().dtype()), image_(matrix.download()) {}

    void expect(std::int64_t row, std::int64_t column, const Estimate& wanted) {
        constexpr std::int64_t reported = 8;
        const double found = matrix_.at(image_, row, column);
        if (is_within(found, wanted, type_)) {
            return;
        }
        rows_ = {std::min(rows_.first, row), std::max(rows_.last, row)};
        columns_ = {std::min(columns_.first, column), std::max(columns_.last, column)};
        if (++wrong_ <= reported) {
            report_ << std::setprecision(10) << label_ << "(" << row << ", " << column << ") is " << found
                    << ", not " << wanted.value << " ± " << wanted.error << "\n";
        }
    }

    /// Empty if all is well.
    [[nodiscard]] std::string report() {
        if (wrong_ > 0) {
            report_ << wrong_ << " elements are wrong, within rows " << rows_.first << " to " << rows_.last
                    << " and columns " << columns_.first << " to " << columns_.last << "\n";
        }
        if (const testing::AssertionResult intact = matrix_.has_intact_guards(image_); !intact) {
            report_ << label_ << ": " << intact.message() << "\n";
        }
        return report_.str();
    }

private:
    struct Bounds {
        std::int64_t first;
        std::int64_t last;
    };

    const char* label_;
    const GuardedMatrix& matrix_;
    DType type_;
    GuardedMatrix::Image image_;
    std::int64_t wrong_ = 0;
    Bounds rows_{matrix_.rows(), 0};
    Bounds columns_{matrix_.columns(), 0};
    std::ostringstream report_;
};

} // namespace tilework::test
