// Reads the options of `conv`, `bench conv` and `compile conv`.
#include "conv/choices.hpp"

#include <algorithm>
#include <vector>

#include "commands/choices.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

std::vector<std::string> items_of(std::string list) {
    constexpr std::string_view times = "×";
    for (std::size_t at = list.find(times); at != std::string::npos; at = list.find(times)) {
        list.replace(at, times.size(), ",");
    }
    if ((list.starts_with('(') && list.ends_with(')')) || (list.starts_with('[') && list.ends_with(']'))) {
        list = list.substr(1, list.size() - (list.ends_with(",)") ? 3 : 2));
    }
    std::vector<std::string> items(1);
    for (const char c : list) {
        if (c == ',' || c == 'x') {
            items.emplace_back();
        } else if (c != ' ' || !items.back().empty()) {
            items.back() += c;
        }
    }
    return items;
}

/// False unless the item is a count and there is room for it.
bool add_count(Dimensions& values, std::string_view item) {
    const std::int64_t value = parse_integer(item).value_or(-1);
    if (value < 0 || values.size() == Dimensions::max_rank) {
        return false;
    }
    values.push_back(value);
    return true;
}

void read_padding(const std::string& word, ConvOptions& options) {
    for (const std::string_view item : items_of(word)) {
        const std::size_t colon = item.find(':');
        if (!add_count(options.padding, item.substr(0, colon)) ||
            !add_count(options.padding_after,
                       colon == std::string_view::npos ? item : item.substr(colon + 1))) {
            throw InvalidArgument(text("--padding is ", quote(word),
                                       "; it must be same, valid, or a count or BEFORE:AFTER for all axes or "
                                       "for each, as in 1 or 0:1,2"));
        }
    }
}

void pad_for_same(const Dimensions& x, const Dimensions& w, ConvOptions& options) {
    if (options.transposed) {
        throw InvalidArgument("--padding same is not defined for --transposed; give the numbers");
    }
    // The same call, transposed and on one pixel, checks the options and gives the length of each window.
    Dimensions pixel = {1, 1};
    Dimensions taps = {1, 1};
    for (int axis = 2; axis < w.size(); ++axis) {
        pixel.push_back(1);
        taps.push_back(w[axis]);
    }
    const Dimensions window =
        conv_shape(pixel, taps, {.stride = options.stride, .dilation = options.dilation, .transposed = true});
    const int axes = w.size() - 2;
    for (int axis = 0; axis < axes; ++axis) {
        const std::int64_t zeros =
            padding_for_same(x[x.size() - axes + axis], window[2 + axis], along(options.stride, axis, 1));
        options.padding.push_back(zeros / 2);
        options.padding_after.push_back(zeros - zeros / 2);
    }
}

} // namespace

Dimensions parse_list(const std::string& word, const char* flag) {
    Dimensions values;
    const auto add = [&](const std::string& item) { return add_count(values, item); };
    if (!word.empty() && !std::ranges::all_of(items_of(word), add)) {
        throw InvalidArgument(
            text(flag, " is ", quote(word), "; it must be a few whole numbers, as in 2 or 2,1"));
    }
    return values;
}

Direction direction_of(const ConvChoices& choices) {
    std::string wanted = choices.direction;
    std::ranges::replace(wanted, '-', '_');
    for (const Direction direction :
         {Direction::forward, Direction::backward_data, Direction::backward_weight}) {
        if (wanted == name(direction)) {
            return direction;
        }
    }
    throw InvalidArgument(text("--direction is ", quote(choices.direction),
                               "; it must be forward, backward_data or backward_weight"));
}

OfEachTensor<Layout> layouts_of(const ConvChoices& choices) {
    const Layout images = choices.channels_last ? Layout::nhwc : Layout::nchw;
    if (choices.filter_layout.empty()) {
        return {images, images, images};
    }
    for (const Layout filters : {Layout::nchw, Layout::nhwc, Layout::hwcn}) {
        if (lower_case(choices.filter_layout) == filter_layout_name(filters)) {
            return {images, filters, images};
        }
    }
    throw InvalidArgument(
        text("--filter-layout is ", quote(choices.filter_layout), "; it must be oihw, ohwi or hwio"));
}

ConvOptions options_of(const ConvChoices& choices, const Dimensions& x, const Dimensions& w) {
    ConvOptions options{.stride = parse_list(choices.stride, "--stride"),
                        .dilation = parse_list(choices.dilation, "--dilation"),
                        .groups = choices.groups,
                        .transposed = choices.transposed,
                        .output_padding = parse_list(choices.output_padding, "--output-padding"),
                        .activation = parse_optional_activation(choices.activation),
                        .precision = parse_precision(choices.precision),
                        .kernel = choices.kernel};
    const std::string padding = lower_case(choices.padding);
    if (padding == "same") {
        pad_for_same(x, w, options);
    } else if (!padding.empty() && padding != "valid") {
        read_padding(choices.padding, options);
    }
    return options;
}

std::int64_t padding_for_same(std::int64_t pixels, std::int64_t window, std::int64_t stride) {
    const std::int64_t under_last_window = pixels % stride == 0 ? stride : pixels % stride;
    return std::max<std::int64_t>(window - under_last_window, 0);
}

} // namespace tilework::cli
