// Convolutions whose groups have too few filters for a product.
#pragma once

#include "backend/cpu/conv/patches.hpp"

namespace tilework::detail::cpu {

/// For a forward convolution or a weight gradient. `arithmetic` is what the patching was chosen from.
void run_direct(const Patching& patching, std::span<const Arithmetic> arithmetic, const ConvProblem& problem);

} // namespace tilework::detail::cpu
