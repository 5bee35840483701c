// The activations by name.
#include "core/activation.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework {
namespace {

/// In the order of the enum.
constexpr auto names =
    std::to_array<std::string_view>({"none", "relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh"});

} // namespace

Activation parse_activation(std::string_view text) {
    const auto* found = std::ranges::find(names, text);
    if (found == names.end()) {
        std::string known;
        for (const std::string_view name : names) {
            known += detail::text(known.empty() ? "" : ", ", name);
        }
        throw InvalidArgument(detail::text("unknown activation '", text, "'; the activations are ", known));
    }
    return static_cast<Activation>(found - names.begin());
}

std::optional<detail::Operation> detail::operation_of(Activation activation) {
    const auto index = static_cast<std::size_t>(activation);
    if (index >= names.size()) {
        throw InvalidArgument(text("unknown activation number ", index));
    }
    if (activation == Activation::none) {
        return std::nullopt;
    }
    return std::ranges::find(operations(), names[index], &OperationInfo::name)->operation;
}

bool detail::is_activation(Operation operation) {
    return std::ranges::find(names, info(operation).name) != names.end();
}

} // namespace tilework
