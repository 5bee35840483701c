// The element-wise functions that a graph may name, and what each is in an epilogue.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tilework::graph::detail {

struct Function {
    enum class Class : std::uint8_t {
        /// Exact in any type.
        choice,
        /// Of integers, it wraps.
        arithmetic,
        comparison,
        /// For floating types only.
        real,
        /// Also too slow to be computed again by each of its users.
        activation,
    };

    std::string_view name;
    std::size_t arity;
    Class kind;
    /// In prefix notation, with x, y and z for the arguments. Empty if an epilogue has no such function.
    std::string_view steps;
    /// In f64, for the smooth functions that activations are spelt out with. Otherwise null.
    double (*value)(double x, double y) = nullptr;
};

/// Null for an unknown name.
const Function* find_function(std::string_view name);

} // namespace tilework::graph::detail
