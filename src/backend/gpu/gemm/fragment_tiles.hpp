// The tiles with which the fragment mainloop can take a route.
#pragma once

#include <vector>

#include "backend/gpu/gemm/routes.hpp"
#include "tilework/kernel/loop/fragment_shape.hpp"

namespace tilework::detail::gpu {

/// A large one, a small one, and a thin one for weights that meet few activations.
std::vector<kernel::FragmentShape> fragment_tiles(const kernel::Target& target, const GemmProblem& problem,
                                                  const Route& route);

} // namespace tilework::detail::gpu
