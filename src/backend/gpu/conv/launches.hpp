// Runs the steps of a convolution, one after another.
#pragma once

#include "backend/gpu/conv/recipe.hpp"
#include "backend/gpu/gemm/mainloop.hpp"

namespace tilework::detail::gpu {

/// `loops` has a mainloop for each product over windows, in order. `remark`, if any, joins the notes.
std::shared_ptr<const ConvKernel> make_conv(const Gpu& gpu, const Recipe& recipe, Loader loader,
                                            const std::vector<std::shared_ptr<const Mainloop>>& loops = {},
                                            const std::string& remark = "");

} // namespace tilework::detail::gpu
