// The arithmetic of symbolic extents, and of the digits that views cut a product's axes into.
#include "graph/frames.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::graph {

Extent::Extent(std::int64_t number, std::vector<int> names) : factor(number), symbols(std::move(names)) {
    std::ranges::sort(symbols);
}

namespace detail {
namespace {

/// Neighbours along one of the product's axes become one digit, so that equal frames are spelt alike.
Digits joined(const Frame& frame) {
    Digits all;
    for (const Digits& axis : frame) {
        for (const Digit& digit : axis) {
            if (!all.empty() && all.back().axis == digit.axis &&
                all.back().stride == digit.stride * digit.extent) {
                all.back() = {digit.axis, digit.stride, all.back().extent * digit.extent};
            } else {
                all.push_back(digit);
            }
        }
    }
    return all;
}

/// Cuts each digit that straddles `stride` along the product's axis.
void cut_at(Digits& digits, int axis, const Extent& stride) {
    for (std::size_t index = 0; index < digits.size(); ++index) {
        const Digit digit = digits[index];
        const std::optional<Extent> inner = quotient(stride, digit.stride);
        const std::optional<Extent> outer = inner ? quotient(digit.extent, *inner) : std::nullopt;
        if (digit.axis == axis && inner && outer && inner != 1 && outer != 1) {
            digits[index].extent = *inner;
            digits.insert(digits.begin() + static_cast<std::ptrdiff_t>(index), {axis, stride, *outer});
        }
    }
}

} // namespace

Extent operator*(const Extent& x, const Extent& y) {
    Extent product;
    if (__builtin_mul_overflow(x.factor, y.factor, &product.factor)) {
        throw InvalidArgument("rewrite: a tensor has 2^63 elements or more");
    }
    std::ranges::merge(x.symbols, y.symbols, std::back_inserter(product.symbols));
    return product;
}

std::optional<Extent> quotient(const Extent& x, const Extent& y) {
    if (y.factor == 0 || x.factor % y.factor != 0 || !std::ranges::includes(x.symbols, y.symbols)) {
        return std::nullopt;
    }
    Extent rest(x.factor / y.factor);
    std::ranges::set_difference(x.symbols, y.symbols, std::back_inserter(rest.symbols));
    return rest;
}

Extent elements(const Shape& shape) {
    Extent count;
    for (const Extent& extent : shape) {
        count = count * extent;
    }
    return count;
}

std::string to_text(const Shape& shape) {
    std::string list;
    for (const Extent& extent : shape) {
        std::string word = extent.factor != 1 || extent.symbols.empty() ? std::to_string(extent.factor) : "";
        for (const int symbol : extent.symbols) {
            word += tilework::detail::text(word.empty() ? "s" : "·s", symbol);
        }
        list.append(list.empty() ? "" : "×").append(word);
    }
    return list.empty() ? "scalar" : list;
}

void assign(Frame& frame, const Shape& shape, const Axes& axes, int axis) {
    Extent stride;
    for (auto own = axes.rbegin(); own != axes.rend(); ++own) {
        if (shape[*own] != 1) {
            frame[*own] = {{axis, stride, shape[*own]}};
        }
        stride = stride * shape[*own];
    }
}

std::optional<Frame> reshaped(const Frame& frame, const Shape& shape) {
    Digits digits = joined(frame);
    auto next = digits.begin();
    Frame result;
    for (Extent wanted : shape) {
        Digits& axis = result.emplace_back();
        while (wanted != 1) {
            if (next == digits.end()) {
                return std::nullopt;
            }
            if (const std::optional<Extent> rest = quotient(wanted, next->extent)) {
                axis.push_back(*next++);
                wanted = *rest;
            } else if (const std::optional<Extent> inner = quotient(next->extent, wanted)) {
                axis.push_back({next->axis, next->stride * *inner, std::exchange(wanted, 1)});
                next->extent = *inner;
            } else {
                return std::nullopt;
            }
        }
    }
    return next == digits.end() ? std::optional(result) : std::nullopt;
}

std::optional<Frame> frame_of_input(const Node& node, const Frame& frame, const Node& input) {
    if (node.kind == Kind::reshape) {
        return reshaped(frame, input.shape);
    }
    Frame result(input.shape.size());
    for (std::size_t axis = 0; axis < result.size(); ++axis) {
        std::size_t own = axis + node.shape.size() - input.shape.size();
        if (node.kind == Kind::transpose) {
            own = std::ranges::find(node.axes, static_cast<int>(axis)) - node.axes.begin();
        } else if (node.kind == Kind::broadcast) {
            own = node.axes[axis];
        }
        if (input.shape[axis] == node.shape[own]) {
            result[axis] = frame[own];
        } else if (input.shape[axis] != 1) {
            return std::nullopt;
        }
    }
    return result;
}

std::optional<View> view_as(const Placed& tensor, DType dtype, const Digits& wanted) {
    Digits digits = joined(tensor.frame);
    for (const Digit& axis : wanted) {
        cut_at(digits, axis.axis, axis.stride);
    }
    View view{.node = tensor.node, .dtype = dtype};
    for (const Digit& digit : digits) {
        view.split.push_back(digit.extent);
    }
    for (const Digit& axis : wanted) {
        const Extent top = axis.stride * axis.extent;
        Extent reached = top;
        while (reached != axis.stride) {
            const auto found = std::ranges::find_if(digits, [&](const Digit& digit) {
                return digit.axis == axis.axis && digit.stride * digit.extent == reached;
            });
            if (found == digits.end()) {
                break;
            }
            view.order.push_back(static_cast<int>(found - digits.begin()));
            reached = found->stride;
        }
        if (reached != axis.stride && reached != top) {
            return std::nullopt;
        }
        view.shape.push_back(reached == top ? 1 : axis.extent);
    }
    return view.order.size() == digits.size() ? std::optional(view) : std::nullopt;
}

} // namespace detail
} // namespace tilework::graph
