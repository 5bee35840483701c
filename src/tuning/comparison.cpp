// Compares outputs in stretches, each with its own measure of the usual size.
#include "tuning/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/elements.hpp"
#include "core/in_parallel.hpp"
#include "core/text.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail {
namespace {

/// The distance between neighbouring numbers of a type is at most `relative` × their size + `absolute`.
struct Spacing {
    double relative;
    double absolute;
};

Spacing spacing_of(DType dtype) {
    switch (dtype) {
        // clang-format off
    case DType::f64: case DType::f32: return {0x1p-23, 0x1p-126};
    case DType::f16: return {0x1p-10, 0x1p-24};
    case DType::bf16: return {0x1p-7, 0x1p-126};
    case DType::e4m3: case DType::e4m3fnuz: return {0x1p-3, 0x1p-9};
    case DType::e5m2: case DType::e5m2fnuz: return {0x1p-2, 0x1p-16};
    case DType::i64: return {0, 0};
    default: return {0, 1};
        // clang-format on
    }
}

std::byte poison_of(DType dtype) {
    const bool is_nan = !is_integer(dtype) && dtype != DType::e4m3fnuz && dtype != DType::e5m2fnuz;
    return is_nan ? std::byte{0xff} : std::byte{0x7b};
}

class Elements {
public:
    Elements(std::span<const std::byte> memory, DType dtype)
        : memory_(memory), width_(static_cast<std::size_t>(size_in_bytes(dtype))),
          first_(memory.data(), dtype, {}) {}

    [[nodiscard]] std::size_t size() const { return memory_.size() / width_; }
    double operator[](std::size_t index) const { return load(first_, static_cast<std::int64_t>(index)); }

    [[nodiscard]] std::span<const std::byte> bytes(std::size_t begin, std::size_t end) const {
        return memory_.subspan(begin * width_, (end - begin) * width_);
    }

    [[nodiscard]] bool is_poison(std::size_t index) const {
        return std::ranges::count(bytes(index, index + 1), poison_of(first_.dtype())) ==
               static_cast<std::ptrdiff_t>(width_);
    }

    /// The root mean square of the finite results among every `step`th.
    [[nodiscard]] double usual_size(std::size_t begin, std::size_t end, std::size_t step) const {
        double squares = 0;
        double count = 0;
        for (std::size_t index = begin; index < end; index += step) {
            // A mask may stand in the largest number for infinity.
            constexpr double huge = 1e30;
            if (const double value = (*this)[index]; std::abs(value) < huge && !is_poison(index)) {
                squares += value * value;
                ++count;
            }
        }
        return std::sqrt(squares / std::max(count, 1.0));
    }

private:
    std::span<const std::byte> memory_;
    std::size_t width_;
    Tensor first_;
};

} // namespace

void poison(std::span<std::byte> memory, DType dtype) {
    std::ranges::fill(memory, poison_of(dtype));
}

bool has_results(std::span<const std::byte> memory, DType dtype) {
    const Elements elements(memory, dtype);
    for (std::size_t index = 0; index < elements.size(); ++index) {
        if (!elements.is_poison(index) && !std::isnan(elements[index])) {
            return true;
        }
    }
    return false;
}

std::string first_difference(std::span<const std::byte> found, std::span<const std::byte> expected,
                             DType dtype, Slack slack) {
    constexpr std::size_t stretch = 64;
    constexpr std::size_t share = stretch << 12U;
    constexpr std::size_t sampled = 1U << 16U;
    const Elements results(found, dtype);
    const Elements reference(expected, dtype);
    const std::size_t count = reference.size();
    const auto [relative, absolute] = spacing_of(dtype);
    const double allowed = is_integer(dtype) ? 0 : slack.share;
    const double overall = std::max(slack.least_size, reference.usual_size(0, count, count / sampled | 1U));

    std::vector<std::size_t> first_wrong(kernel::divide_up(count, share), count);
    in_parallel(first_wrong.size(), [&](std::size_t part) {
        for (std::size_t begin = part * share; begin < std::min((part + 1) * share, count);
             begin += stretch) {
            const std::size_t end = std::min(begin + stretch, count);
            if (const auto bytes = results.bytes(begin, end);
                std::memcmp(bytes.data(), reference.bytes(begin, end).data(), bytes.size()) == 0) {
                continue;
            }
            const double usual = std::max(overall, reference.usual_size(begin, end, 1));
            for (std::size_t index = begin; index < end; ++index) {
                const double result = results[index];
                const double wanted = reference[index];
                const double bound = (relative + allowed) * std::abs(wanted) + allowed * usual + absolute;
                const bool is_right = std::isfinite(wanted) ? std::abs(result - wanted) <= bound
                                      : std::isnan(wanted)  ? std::isnan(result)
                                                            : result == wanted;
                if (!is_right) {
                    first_wrong[part] = index;
                    return;
                }
            }
        }
    });
    const std::size_t wrong = count == 0 ? 0 : std::ranges::min(first_wrong);
    if (wrong == count) {
        return "";
    }
    return text("element ", wrong,
                results.is_poison(wrong) ? " is not written" : text(" is ", results[wrong]),
                reference.is_poison(wrong) ? ", but lies outside the output"
                                           : text(", and the reference has ", reference[wrong]));
}

} // namespace tilework::detail
