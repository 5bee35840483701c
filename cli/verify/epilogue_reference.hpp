// Evaluates an epilogue in f64, with its error bound.
#pragma once

#include <cstdint>

#include "tilework/expression.hpp"
#include "verify/estimate.hpp"

namespace tilework::cli {

/// One element of an operator's output, before its epilogue.
struct OutputElement {
    const Dimensions& shape;
    /// In row-major order.
    std::int64_t position;
    Estimate accumulator;
};

/// The expression's tensors are on the host. `rounding` is that of the type that the kernel computes in.
Estimate evaluate(const Expression& epilogue, const OutputElement& element, const Rounding& rounding);

} // namespace tilework::cli
