// Fused attention, O = softmax(scale × Q Kᵀ + mask) V, and its gradients.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tilework/plan.hpp"
#include "tilework/tensor.hpp"

namespace tilework {

/// Where the diagonal of a causal mask or a window starts, if queries and keys differ in number.
enum class Corner : std::uint8_t { top_left, bottom_right };

/// q, k and v are batch… × heads × positions × head size, and their batches broadcast. The heads of k and v
/// may be fewer than q's: each then serves a run of them. A query that sees no key gives zeros.
struct AttentionOptions {
    /// It broadcasts to batch… × heads × queries × keys. One of u8 hides the keys where it is 0. One of f32
    /// or of q's type is added to the scaled scores.
    std::optional<Tensor> mask = std::nullopt;
    /// A query sees no key past the diagonal.
    bool causal = false;
    /// A query sees at most this many keys before the diagonal, and after it.
    std::optional<std::int64_t> window_left = std::nullopt;
    std::optional<std::int64_t> window_right = std::nullopt;
    Corner corner = Corner::top_left;
    /// By default 1 / √(q's head size).
    std::optional<double> scale = std::nullopt;

    /// The logarithm of each query's sum of exp(score): an output of `attention`, and an input of
    /// `attention_backward`. It has the output's shape less the last axis, and is f32, or f64 for f64.
    std::optional<Tensor> lse = std::nullopt;

    /// Running sums of the sequences' lengths, from 0 on, in i32 or i64. With the first, q and the output are
    /// packed as positions × heads × head size. With the second, so are a k and v of three axes; in those of
    /// four it says how much of each sequence is filled.
    std::optional<Tensor> cu_seqlens_q = std::nullopt;
    std::optional<Tensor> cu_seqlens_k = std::nullopt;
    /// Sequences × pages of each, in i32 or i64. k and v are then pages × heads × page size × head size.
    std::optional<Tensor> page_table = std::nullopt;

    /// These five are as in GemmOptions.
    std::optional<Device> device = std::nullopt;
    std::string target = {};
    std::string kernel = {};
    Stream stream = nullptr;
    Workspace workspace = {};
};

/// Each has the shape and type of the tensor that it is named for.
struct AttentionGradients {
    /// The outputs.
    Tensor q;
    Tensor k;
    Tensor v;
    /// The inputs.
    Tensor o;
    std::optional<Tensor> lse = std::nullopt;
};

/// The output's shape. It throws what `attention` would for inputs that do not fit one another.
TILEWORK_API Dimensions attention_shape(const Tensor& q, const Tensor& k, const Tensor& v,
                                        const AttentionOptions& options = {});

/// All four have one type: f16 or bf16, or on the CPU also f32 or f64.
TILEWORK_API void attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                            const AttentionOptions& options = {});

/// Takes the tensors and options of a call of `attention`, with the `o` and `lse` that it wrote.
TILEWORK_API void attention_backward(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                                     const AttentionGradients& gradients, const AttentionOptions& options);

/// Each checks the call and chooses its kernel. It neither compiles nor runs that kernel.
TILEWORK_API Plan plan_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                                 const AttentionOptions& options = {});
TILEWORK_API Plan plan_attention_backward(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                                          const AttentionGradients& gradients,
                                          const AttentionOptions& options);

/// Each runs `plan` on other tensors. Shapes, strides, types, alignment to 16 bytes, the window and the sign
/// of the scale must be those that it was made for.
TILEWORK_API void attention(const Plan& plan, const Tensor& q, const Tensor& k, const Tensor& v,
                            const Tensor& o, const AttentionOptions& options = {});
TILEWORK_API void attention_backward(const Plan& plan, const Tensor& q, const Tensor& k, const Tensor& v,
                                     const Tensor& o, const AttentionGradients& gradients,
                                     const AttentionOptions& options);

} // namespace tilework
