// Attention and its gradients: any of the three passes, in either loop.
#pragma once

#include "tilework/kernel/attention/forward.hpp"
#include "tilework/kernel/attention/gradients.hpp"

namespace tilework::kernel {

/// `Loop` is FragmentAttention, or HopperAttention with its maps.
template <template <AttentionShape, class, class> class Loop, AttentionShape shape, class T, class Mask,
          class... Maps>
TW_DEVICE void attend(const AttentionArguments& arguments, const Maps&... maps) {
    using Gradient =
        Choose<shape.pass == AttentionPass::queries, QueriesPass<shape, T, Mask>, KeysPass<shape, T, Mask>>;
    using Pass = Choose<shape.pass == AttentionPass::forward, ForwardPass<shape, T, Mask>, Gradient>;
    Loop<shape, T, Pass>::run(arguments, maps...);
}

} // namespace tilework::kernel
