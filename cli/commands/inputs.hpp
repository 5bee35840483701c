// Loads the tensors and numbers that an operator's arguments name.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "arrays/array.hpp"
#include "tilework/gemm.hpp"

namespace tilework::cli {

/// Owns the memory behind the tensors that it returns.
class Inputs {
public:
    /// If `dtype` has 16 bits or more and is not an integer, `read` converts to it.
    explicit Inputs(std::optional<DType> dtype);

    Tensor read(const std::string& argument) { return read_as(argument, dtype_); }

    /// Without a type, the tensor keeps its own.
    Tensor read_as(const std::string& argument, std::optional<DType> dtype);

    /// A number, a file whose type is kept, or 1 for an empty argument.
    Scale read_scale(const std::string& argument);

    /// Reads arguments of the form NAME=FILE or NAME=NUMBER. `view` may rearrange each tensor's axes.
    Operands read_operands(const std::vector<std::string>& assignments,
                           const std::function<Tensor(const Tensor&)>& view = std::identity{});

private:
    std::optional<DType> dtype_;
    std::vector<Array> arrays_;
};

} // namespace tilework::cli
