// Reads the options of `conv`, `bench conv` and `compile conv`.
#pragma once

#include <string>

#include "commands/commands.hpp"
#include "conv/call.hpp"

namespace tilework::cli {

/// Reads "3,3", "3x3" or "(3, 3)". An empty word has no values. `flag` names the option in a refusal.
Dimensions parse_list(const std::string& word, const char* flag);

Direction direction_of(const ConvChoices& choices);

OfEachTensor<Layout> layouts_of(const ConvChoices& choices);

/// `--padding same` depends on the pixels that end x's shape and the taps that end w's.
ConvOptions options_of(const ConvChoices& choices, const Dimensions& x, const Dimensions& w);

/// The zeros at both ends together that leave ⌈pixels / stride⌉ windows along an axis.
std::int64_t padding_for_same(std::int64_t pixels, std::int64_t window, std::int64_t stride);

/// An option's value along one axis. It may have one value for all axes, or none.
inline std::int64_t along(const Dimensions& values, int axis, std::int64_t absent) {
    return values.size() == 0 ? absent : values[values.size() == 1 ? 0 : axis];
}

} // namespace tilework::cli
