// The guarded tensors of a recipe, and the options that pass them to the library.
#pragma once

#include <optional>
#include <vector>

#include "gemm/recipe.hpp"

namespace tilework::test {

struct Arguments {
    Formula formula;
    GuardedMatrix a;
    GuardedMatrix b;
    GuardedMatrix d;
    std::vector<GuardedMatrix> operands = {};
    /// Blocks have a row for each line of A or B, or block of lines. The other kinds are one row.
    std::optional<GuardedMatrix> scale_a = std::nullopt;
    std::optional<GuardedMatrix> scale_b = std::nullopt;
    std::optional<GuardedMatrix> scale_d = std::nullopt;
    std::optional<GuardedMatrix> offsets = std::nullopt;
    std::optional<GuardedMatrix> preactivation = std::nullopt;
    /// Each matrix of a reduction is one row.
    std::optional<GuardedMatrix> amax = std::nullopt;
    std::optional<GuardedMatrix> row_sums = std::nullopt;
    std::optional<GuardedMatrix> column_sums = std::nullopt;

    [[nodiscard]] std::vector<const GuardedMatrix*> inputs() const;
    [[nodiscard]] std::vector<const GuardedMatrix*> outputs() const;
};

Arguments make_arguments(Device device, const Recipe& recipe);

/// `base` with all that the recipe asks for.
GemmOptions make_options(const Recipe& recipe, const Arguments& arguments, GemmOptions base);

} // namespace tilework::test
