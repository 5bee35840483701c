// A GEMM made up from its sizes, for `bench` and `compile`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "commands/commands.hpp"
#include "tilework/gemm.hpp"

namespace tilework::cli {

struct GemmCall {
    Tensor a;
    Tensor b;
    Tensor d;
    GemmOptions options;

    [[nodiscard]] Plan plan() const { return plan_gemm(a, b, d, options); }
};

/// D = activation(A × B + bias) + residual, laid out in one block of memory: the inputs, then D.
class SyntheticGemm {
public:
    /// Each tensor starts on a multiple of this, as it would in a Buffer of its own.
    static constexpr std::size_t alignment = 256;

    /// The device's kind decides the type if the choices leave it out.
    SyntheticGemm(const GemmSizes& sizes, const GemmChoices& choices, DeviceKind device);

    [[nodiscard]] const GemmSizes& sizes() const { return sizes_; }
    [[nodiscard]] const GemmChoices& choices() const { return choices_; }
    [[nodiscard]] DType dtype() const { return a_.dtype; }
    [[nodiscard]] DType b_dtype() const { return b_.dtype; }
    [[nodiscard]] DType out_dtype() const { return d_.dtype; }
    [[nodiscard]] std::size_t input_bytes() const { return d_.offset; }
    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    [[nodiscard]] double operations() const;

    /// "gelu(acc + bias) + residual", or "silu(acc0) * acc1" if gated.
    [[nodiscard]] std::string formula() const;
    /// The sizes, types, scales, layout and formula.
    [[nodiscard]] std::string title() const;

    /// The call on a block at that address.
    [[nodiscard]] GemmCall at(std::uintptr_t block, Device device) const;
    /// The call for planning alone, which looks at addresses but not at memory.
    [[nodiscard]] GemmCall without_memory() const { return at(alignment, Device{}); }

    /// Host memory with random inputs. It ends where D would start.
    [[nodiscard]] Buffer random_inputs() const;

private:
    struct Slot {
        DType dtype = DType::f32;
        Dimensions shape;
        std::size_t offset = 0;

        [[nodiscard]] Tensor at(std::uintptr_t block, Device device) const;
    };

    /// How large the random numbers are, and the scaled product that they give.
    struct Deviations {
        double a;
        double b;
        double scale;
        double product;
    };

    Slot append(DType dtype, const Dimensions& shape);
    [[nodiscard]] Dimensions batch_of(std::int64_t rows, std::int64_t columns) const;
    /// The call with its scales, and no other operand.
    [[nodiscard]] GemmCall factors_at(std::uintptr_t block, Device device) const;
    [[nodiscard]] Deviations deviations() const;

    GemmSizes sizes_;
    GemmChoices choices_;
    std::size_t bytes_ = 0;
    Slot a_;
    Slot b_;
    std::optional<Slot> scale_a_;
    std::optional<Slot> scale_b_;
    std::optional<Slot> bias_;
    std::optional<Slot> residual_;
    Slot d_;
};

inline std::uintptr_t address_of(const Buffer& buffer) {
    return reinterpret_cast<std::uintptr_t>(buffer.data());
}

} // namespace tilework::cli
