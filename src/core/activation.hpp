// The operations that activations stand for.
#pragma once

#include <optional>

#include "core/program.hpp"
#include "tilework/expression.hpp"

namespace tilework::detail {

/// Nothing for `none`. Throws InvalidArgument for a number outside the enum.
std::optional<Operation> operation_of(Activation activation);

bool is_activation(Operation operation);

} // namespace tilework::detail
