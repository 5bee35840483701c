// The reference for a convolution and its gradients. It shares no arithmetic with the library's kernels.
#pragma once

#include "conv/call.hpp"
#include "verify/reference.hpp"

namespace tilework::cli {

/// Takes a call on host tensors that planning has accepted, and does not read its output. Covers every
/// element, or a sample of a large call.
Reference conv_reference(const ConvCall& call);

} // namespace tilework::cli
