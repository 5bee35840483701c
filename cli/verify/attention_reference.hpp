// What attention or its gradients should be, in f64.
#pragma once

#include <utility>

#include "attention/call.hpp"
#include "verify/reference.hpp"

namespace tilework::cli {

/// The first key that a query sees, and the one after the last.
std::pair<std::int64_t, std::int64_t> keys_seen(const AttentionOptions& options, std::int64_t query,
                                                std::int64_t queries, std::int64_t keys);

/// Of the output, or of the gradients of q, k and v. The call must have been planned, and its inputs be on
/// the host. For gradients, the tensors have four axes and there is no mask.
std::vector<Reference> attention_references(const AttentionCall& call);

} // namespace tilework::cli
