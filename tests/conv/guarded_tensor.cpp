// Lays out, fills and inspects guarded tensors.
#include "conv/guarded_tensor.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "support/numbers.hpp"

namespace tilework::test {
namespace {

constexpr unsigned char input_poison = 0xff;
/// With this as its lowest byte, a NaN stays one.
constexpr unsigned char output_poison = 0xa5;

/// From the slowest axis to the fastest.
std::vector<int> order_of_axes(int rank, bool channels_last) {
    std::vector<int> order(rank);
    std::iota(order.begin(), order.end(), 0);
    if (channels_last) {
        std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    }
    return order;
}

} // namespace

std::ostream& operator<<(std::ostream& out, const Layout& layout) {
    out << "channels " << (layout.channels_last ? "last" : "first");
    if (layout.step != 1 || layout.pitch != 0 || layout.crop != 0 || layout.offset != 0) {
        out << ", step " << layout.step << ", pitch " << layout.pitch << ", crop " << layout.crop
            << ", offset " << layout.offset;
    }
    return out << (layout.reversed.empty() ? "" : ", reversed ") << layout.reversed
               << (layout.broadcast.empty() ? "" : ", broadcast ") << layout.broadcast;
}

std::int64_t product_of(const Dimensions& extents) {
    return std::reduce(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies());
}

GuardedTensor::GuardedTensor(Device device, DType dtype, const Dimensions& shape, const Layout& layout,
                             const Fill& fill)
    : dtype_(dtype), size_(size_in_bytes(dtype)), shape_(shape), strides_(shape) {
    initial_.assign(lay_out(layout) * size_, input_poison);
    offsets_ = {origin_};
    for (const int axis : order_of_axes(shape.size(), true)) {
        for (const std::int64_t outer : std::exchange(offsets_, {})) {
            for (std::int64_t index = 0; index < shape[axis]; ++index) {
                offsets_.push_back(outer + index * strides_[axis]);
            }
        }
    }
    if (fill) {
        for (std::int64_t element = 0; element < std::ssize(offsets_); ++element) {
            const std::uint64_t bits = encode(dtype, fill(element));
            std::memcpy(&initial_[offsets_[element] * size_], &bits, size_);
        }
    } else {
        for (std::size_t byte = 0; byte < initial_.size(); byte += size_) {
            initial_[byte] = output_poison;
        }
    }
    buffer_ = Buffer(device, initial_.size());
    reset();
}

std::int64_t GuardedTensor::lay_out(const Layout& layout) {
    const int rank = shape_.size();
    const std::vector<int> order = order_of_axes(rank, layout.channels_last);
    std::int64_t span = layout.step;
    for (int place = rank - 1; place >= 0; --place) {
        const int axis = order[place];
        const char letter = std::string_view("ncdhw")[axis < 2 ? axis : axis + 5 - rank];
        const auto names = [letter](std::string_view axes) { return std::ranges::count(axes, letter) > 0; };
        const std::int64_t extent = std::max<std::int64_t>(shape_[axis], 1);
        strides_[axis] = names(layout.broadcast) ? 0 : names(layout.reversed) ? -span : span;
        origin_ += strides_[axis] < 0 ? (extent - 1) * span : 0;
        if (strides_[axis] != 0) {
            span = place == rank - 1 ? span * extent + layout.pitch : span * (extent + layout.crop);
        }
    }
    // A kernel that overruns by a whole item, or by a tile of pixels, writes into the guard.
    const std::int64_t guard = (std::abs(strides_[0]) / 256 + 64) * 256;
    origin_ += guard + layout.offset;
    return 2 * guard + layout.offset + span;
}

Tensor GuardedTensor::tensor() const {
    return {static_cast<const char*>(buffer_.data()) + origin_ * size_, dtype_, shape_, strides_,
            buffer_.device()};
}

GuardedTensor::Image GuardedTensor::download() const {
    Image image(initial_.size());
    buffer_.download(image.data(), image.size());
    return image;
}

GuardedTensor::Image GuardedTensor::elements() const {
    const Image image = download();
    Image elements;
    for (const std::int64_t offset : offsets_) {
        elements.insert(elements.end(), &image[offset * size_], &image[(offset + 1) * size_]);
    }
    return elements;
}

std::vector<double> GuardedTensor::values(const Image& image) const {
    std::vector<double> values;
    values.reserve(offsets_.size());
    for (const std::int64_t offset : offsets_) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, &image[offset * size_], size_);
        values.push_back(decode(dtype_, bits));
    }
    return values;
}

std::string GuardedTensor::coordinates(std::int64_t element) const {
    const std::vector<int> order = order_of_axes(shape_.size(), true);
    Dimensions indices = shape_;
    for (int place = shape_.size() - 1; place >= 0; --place) {
        indices[order[place]] = element % shape_[order[place]];
        element /= shape_[order[place]];
    }
    std::string list;
    for (const std::int64_t index : indices) {
        list.append(list.empty() ? "(" : ", ").append(std::to_string(index));
    }
    return list + ")";
}

void GuardedTensor::reset() const {
    buffer_.upload(initial_.data(), initial_.size());
}

testing::AssertionResult GuardedTensor::is_initial(const Image& image, const char* part) const {
    if (image == initial_) {
        return testing::AssertionSuccess();
    }
    const std::int64_t byte = std::ranges::mismatch(image, initial_).in1 - image.begin();
    return testing::AssertionFailure()
           << part << " was written, " << byte / size_ - origin_ << " elements from the origin of "
           << to_string(shape_) << " with strides " << to_string(strides_);
}

testing::AssertionResult GuardedTensor::is_untouched() const {
    return is_initial(download(), "read-only memory");
}

testing::AssertionResult GuardedTensor::has_intact_guards(Image image) const {
    for (const std::int64_t offset : offsets_) {
        std::memcpy(&image[offset * size_], &initial_[offset * size_], size_);
    }
    return is_initial(image, "a guard or a gap");
}

} // namespace tilework::test
