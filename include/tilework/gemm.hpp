// The fused matrix product D = epilogue(A × B).
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tilework/expression.hpp"
#include "tilework/plan.hpp"
#include "tilework/tensor.hpp"

namespace tilework {

/// The least precision that products of f32 may have. A device without the instruction uses f32.
enum class Precision : std::uint8_t {
    f32,
    /// Three TF32 products for each, which keep about 21 bits.
    tf32x3,
    /// Each input is rounded to 11 bits.
    tf32,
};

TILEWORK_API std::string_view name(Precision precision);
TILEWORK_API Precision parse_precision(std::string_view text);

/// A factor: a number, or a tensor that is read on the device.
struct Scale {
    Scale() = default;
    Scale(double value) : number(value) {}
    Scale(const Tensor& values) : tensor(values) {}

    double number = 1;
    std::optional<Tensor> tensor = std::nullopt;
};

struct GemmOptions {
    /// Shorthands for the epilogue `activation(alpha * acc + beta * c + bias)`. With beta = 0, c is not read.
    double alpha = 1;
    double beta = 0;
    std::optional<Tensor> c = std::nullopt;
    std::optional<Tensor> bias = std::nullopt;
    Activation activation = Activation::none;
    /// Any epilogue, in place of the shorthands.
    Expression epilogue = {};

    /// Factors of A and B, so `acc` is their scaled product. A tensor has one value, one for each row of A or
    /// column of B (M×1 and 1×N, or a vector), or one for each block: M×⌈K/g⌉ or ⌈M/128⌉×⌈K/g⌉ for A, and
    /// the transpose of that for B, with g a power of two from 32 up. Leading axes broadcast over the batch.
    Scale scale_a = {};
    Scale scale_b = {};
    /// Multiplies the result just before it is rounded. It broadcasts against D.
    Scale scale_d = {};

    /// D has half of the product's columns: activation(first half) * second half. c, bias, scale_b and
    /// preactivation have all of them.
    bool gated = false;
    /// Further outputs. This one gets the activation's argument.
    std::optional<Tensor> preactivation = std::nullopt;
    /// These are f32 or f64, and reduce the result before scale_d. amax, one element, gets its largest
    /// magnitude. row_sums has D's shape without the last axis. column_sums has D's shape without the axis
    /// before that, or is one vector for the whole batch.
    std::optional<Tensor> amax = std::nullopt;
    std::optional<Tensor> row_sums = std::nullopt;
    std::optional<Tensor> column_sums = std::nullopt;

    Precision precision = Precision::f32;
    /// Lets a GPU keep FP8 sums in its matrix unit's own precision, about 14 bits, along all of K.
    bool fast_accumulation = false;

    /// By default, where the tensors live. Host tensors are copied to a GPU named here, and D is copied back.
    std::optional<Device> device = std::nullopt;
    /// Plans for this GPU target instead of a device. Such a plan can be compiled, not run, and the tensors'
    /// addresses count only for their alignment.
    std::string target = {};
    /// A kernel's name or a part of it. The cheapest kernel that matches runs.
    std::string kernel = {};

    Stream stream = nullptr;
    Workspace workspace = {};
};

/// D's shape: that of `numpy.matmul`, with half the columns if gated. Throws if the shapes do not fit.
TILEWORK_API Dimensions gemm_shape(const Tensor& a, const Tensor& b, bool gated = false);

/// D's usual type: the wider of the inputs' types; bf16 for 8-bit and 4-bit floats; for integers i32, or f32
/// if A or B has a scale.
TILEWORK_API DType gemm_dtype(const Tensor& a, const Tensor& b, const GemmOptions& options = {});

/// Checks the call and chooses its kernel. It neither compiles nor runs that kernel.
TILEWORK_API Plan plan_gemm(const Tensor& a, const Tensor& b, const Tensor& d,
                            const GemmOptions& options = {});

/// D = epilogue(A × B). FP8 and integer outputs saturate. D may be an operand of the epilogue.
TILEWORK_API void gemm(const Tensor& a, const Tensor& b, const Tensor& d, const GemmOptions& options = {});

/// Runs `plan` on other tensors and numbers. Shapes, strides, types, alignment to 16 bytes and the form of
/// the epilogue must be those that it was made for.
TILEWORK_API void gemm(const Plan& plan, const Tensor& a, const Tensor& b, const Tensor& d,
                       const GemmOptions& options = {});

} // namespace tilework
