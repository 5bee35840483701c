// Attention and its gradients in the C API.
#include "tilework/attention.hpp"

#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>

#include "c_api/arguments.hpp"
#include "c_api/plan.hpp"
#include "c_api/sized_options.hpp"

namespace tilework::detail::c_api {
namespace {

constexpr OptionsLayout attention_layout{
    "tilework_attention_options", offsetof(tilework_attention_options, workspace_bytes) + sizeof(std::size_t),
    sizeof(tilework_attention_options)};

std::optional<Tensor> read_mask(const tilework_tensor* mask) {
    if (mask == nullptr) {
        return std::nullopt;
    }
    tilework_tensor bytes;
    std::memcpy(&bytes, mask, sizeof bytes);
    if (bytes.dtype.code == TILEWORK_BOOL) {
        bytes.dtype.code = TILEWORK_UINT;
    }
    return read_tensor(&bytes, "mask");
}

AttentionOptions read_attention_options(const tilework_attention_options* options) {
    if (options == nullptr) {
        return {};
    }
    tilework_attention_options given{};
    attention_layout.read(options, &given);
    const auto reach = [](std::int64_t keys) { return keys == -1 ? std::nullopt : std::optional(keys); };
    AttentionOptions result{.mask = read_mask(given.mask),
                            .causal = given.causal != 0,
                            .window_left = reach(given.window_left),
                            .window_right = reach(given.window_right),
                            .corner = given.bottom_right != 0 ? Corner::bottom_right : Corner::top_left,
                            .scale = std::isnan(given.scale) ? std::nullopt : std::optional(given.scale),
                            .lse = read_optional(given.lse, "lse"),
                            .cu_seqlens_q = read_optional(given.cu_seqlens_q, "cu_seqlens_q"),
                            .cu_seqlens_k = read_optional(given.cu_seqlens_k, "cu_seqlens_k"),
                            .page_table = read_optional(given.page_table, "page_table")};
    read_placement(given, result);
    return result;
}

struct Attention {
    Attention(const tilework_tensor* queries, const tilework_tensor* keys, const tilework_tensor* values,
              const tilework_tensor* output, const tilework_attention_options* given)
        : q(read_tensor(queries, "q")), k(read_tensor(keys, "k")), v(read_tensor(values, "v")),
          o(read_tensor(output, "o")), options(read_attention_options(given)) {}

    Tensor q;
    Tensor k;
    Tensor v;
    Tensor o;
    AttentionOptions options;
};

AttentionGradients read_gradients(const tilework_attention_gradients* gradients) {
    const tilework_attention_gradients& given = required(gradients, "gradients");
    return {read_tensor(given.q, "q's gradient"), read_tensor(given.k, "k's gradient"),
            read_tensor(given.v, "v's gradient"), read_tensor(given.o, "o's gradient"),
            read_optional(given.lse, "lse's gradient")};
}

} // namespace
} // namespace tilework::detail::c_api

using namespace tilework::detail::c_api;

tilework_status tilework_attention_options_init(tilework_attention_options* options, size_t size) {
    return guarded([&] {
        attention_layout.clear(options, size);
        options->window_left = options->window_right = -1;
        options->scale = std::numeric_limits<double>::quiet_NaN();
    });
}

tilework_status tilework_attention(const tilework_tensor* q, const tilework_tensor* k,
                                   const tilework_tensor* v, const tilework_tensor* o,
                                   const tilework_attention_options* options) {
    return guarded([&] {
        const Attention call(q, k, v, o, options);
        attention(call.q, call.k, call.v, call.o, call.options);
    });
}

tilework_status tilework_attention_backward(const tilework_tensor* q, const tilework_tensor* k,
                                            const tilework_tensor* v, const tilework_tensor* o,
                                            const tilework_attention_gradients* gradients,
                                            const tilework_attention_options* options) {
    return guarded([&] {
        const Attention call(q, k, v, o, options);
        attention_backward(call.q, call.k, call.v, call.o, read_gradients(gradients), call.options);
    });
}

tilework_status tilework_plan_attention(const tilework_tensor* q, const tilework_tensor* k,
                                        const tilework_tensor* v, const tilework_tensor* o,
                                        const tilework_attention_options* options, tilework_plan** plan) {
    return create_plan(plan, [&] {
        const Attention call(q, k, v, o, options);
        return plan_attention(call.q, call.k, call.v, call.o, call.options);
    });
}

tilework_status tilework_plan_attention_backward(const tilework_tensor* q, const tilework_tensor* k,
                                                 const tilework_tensor* v, const tilework_tensor* o,
                                                 const tilework_attention_gradients* gradients,
                                                 const tilework_attention_options* options,
                                                 tilework_plan** plan) {
    return create_plan(plan, [&] {
        const Attention call(q, k, v, o, options);
        return plan_attention_backward(call.q, call.k, call.v, call.o, read_gradients(gradients),
                                       call.options);
    });
}

tilework_status tilework_attention_with_plan(const tilework_plan* plan, const tilework_tensor* q,
                                             const tilework_tensor* k, const tilework_tensor* v,
                                             const tilework_tensor* o,
                                             const tilework_attention_options* options) {
    return guarded([&] {
        const Attention call(q, k, v, o, options);
        attention(required(plan, "plan").plan, call.q, call.k, call.v, call.o, call.options);
    });
}

tilework_status tilework_attention_backward_with_plan(const tilework_plan* plan, const tilework_tensor* q,
                                                      const tilework_tensor* k, const tilework_tensor* v,
                                                      const tilework_tensor* o,
                                                      const tilework_attention_gradients* gradients,
                                                      const tilework_attention_options* options) {
    return guarded([&] {
        const Attention call(q, k, v, o, options);
        attention_backward(required(plan, "plan").plan, call.q, call.k, call.v, call.o,
                           read_gradients(gradients), call.options);
    });
}
