// Images or filters in device memory with NaN around and between the elements, so that stray reads spoil
// results and stray writes show.
#pragma once

#include <cstdint>
#include <functional>
#include <ostream>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "tilework/tensor.hpp"

namespace tilework::test {

struct Layout {
    bool channels_last = true;
    /// The stride of the fastest axis.
    int step = 1;
    /// Unused elements after each run of the fastest axis.
    int pitch = 0;
    /// Unused slices at the end of every other axis, as in a crop of a larger tensor.
    int crop = 0;
    /// Elements between a 256-byte boundary and the lowest element.
    int offset = 0;
    /// The axes, as letters of "ncdhw", whose strides are negative, and 0.
    std::string_view reversed = {};
    std::string_view broadcast = {};
};

std::ostream& operator<<(std::ostream& out, const Layout& layout);

std::int64_t product_of(const Dimensions& extents);

/// Whatever the layout, elements are numbered by item, then by pixel or tap, and by channel the fastest.
class GuardedTensor {
public:
    using Fill = std::function<double(std::int64_t)>;
    /// A copy of the whole buffer, guards included.
    using Image = std::vector<unsigned char>;

    /// Without `fill` it is an output: the elements start as NaN too, one that no input holds. In an integer
    /// type, both are some number other than 0.
    GuardedTensor(Device device, DType dtype, const Dimensions& shape, const Layout& layout = {},
                  const Fill& fill = nullptr);

    [[nodiscard]] Tensor tensor() const;
    [[nodiscard]] Image download() const;
    /// What the device holds now, without guards and gaps.
    [[nodiscard]] Image elements() const;
    [[nodiscard]] std::vector<double> values(const Image& image) const;
    [[nodiscard]] std::vector<double> values() const { return values(download()); }
    [[nodiscard]] std::vector<double> initial_values() const { return values(initial_); }
    /// "(1, 5, 0, 3)", in the order of the shape.
    [[nodiscard]] std::string coordinates(std::int64_t element) const;

    /// Puts back the first contents.
    void reset() const;

    [[nodiscard]] testing::AssertionResult is_untouched() const;
    /// Whether every byte outside the elements is as it was.
    [[nodiscard]] testing::AssertionResult has_intact_guards(Image image) const;

private:
    /// Sets the strides and the origin, and gives the size of the buffer in elements.
    std::int64_t lay_out(const Layout& layout);
    [[nodiscard]] testing::AssertionResult is_initial(const Image& image, const char* part) const;

    DType dtype_;
    std::int64_t size_;
    Dimensions shape_;
    Dimensions strides_;
    std::int64_t origin_ = 0;
    /// Of each element, from the start of the buffer.
    std::vector<std::int64_t> offsets_;
    Image initial_;
    Buffer buffer_;
};

} // namespace tilework::test
