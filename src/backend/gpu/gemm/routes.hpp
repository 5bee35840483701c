// The ways from a problem's input types to a target's instructions.
#pragma once

#include <string>
#include <vector>

#include "ops/gemm/problem.hpp"
#include "tilework/kernel/targets.hpp"

namespace tilework::detail::gpu {

struct TypePair {
    DType a;
    DType b;

    friend bool operator==(const TypePair&, const TypePair&) = default;
};

/// Every conversion on a route is exact, but for TF32's.
struct Route {
    kernel::Instruction instruction = kernel::Instruction::none;
    /// What the mainloop loads. A pass first converts an input of another type.
    TypePair loaded = {};
    /// What the instruction takes. The mainloop widens an operand that it loads as another type.
    TypePair multiplied = loaded;
    /// Of f32 inputs. For tf32x3, a pass cuts each into three terms.
    Precision precision = Precision::f32;
    /// The pass also applies the block scales, which are powers of two.
    bool scales_first = false;
    /// The mainloop is given the transposed problem, and the types above are that one's.
    bool swaps = false;
    /// If not 0, products over this much of K are made apart, scaled if need be, and added in f32.
    int hook_depth = 0;
    std::vector<std::string> notes = {};

    [[nodiscard]] bool uses_tf32() const { return precision != Precision::f32; }
    /// As the kernel headers spell a type that the mainloop loads or multiplies.
    [[nodiscard]] std::string_view type_name(DType dtype) const { return uses_tf32() ? "tf32" : name(dtype); }
    /// The depth of the matrices that the mainloop loads.
    [[nodiscard]] std::int64_t loaded_depth(std::int64_t k) const;
};

/// In the order of their instructions, the best first. There is at least one.
std::vector<Route> routes(const kernel::Target& target, const GemmProblem& problem);

} // namespace tilework::detail::gpu
