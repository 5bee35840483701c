// Reads from a scale's shape which elements of its factor each value belongs to.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/gemm/shapes.hpp"
#include "ops/tensor_checks.hpp"
#include "tilework/gemm.hpp"

namespace tilework::detail {

enum class Factor : std::uint8_t { a, b };

/// At most one of these differs from its default.
struct FactorScale {
    struct Blocks {
        /// As in BlockScales.
        MatrixStack values;
        int extent = 1;
        int depth = 0;
    };

    double number = 1;
    /// Constant along K, and so a factor of the product, whose shape it has.
    std::optional<MatrixStack> of_product = std::nullopt;
    std::optional<Blocks> blocks = std::nullopt;
};

/// `dtype` is the factor's type.
FactorScale read_scale(const Scale& scale, Factor factor, DType dtype, const GemmShape& shape,
                       const TensorChecks& checks);

/// Throws if the scale has both a tensor and a number.
void check_one_value(const Scale& scale, std::string_view label);

} // namespace tilework::detail
