// What a plan should say on each device, and the other kernels that it offers.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "support/guarded_matrix.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {

/// What decides the instruction.
struct Factors {
    DType a;
    DType b;
    Precision precision = Precision::f32;
    /// Scales change within 128 of K.
    bool short_blocks = false;
    /// Both factors have an e8m0 scale for each 32 of K.
    bool microscaled = false;
    bool grouped_along_k = false;
    /// As in distances, where gfx90a's f16 instruction therefore will not do.
    bool keeps_subnormals = false;
};

/// Whether the plan multiplies with the device's best instruction, and says so if it widens a type.
testing::AssertionResult uses_best_instruction(const Plan& plan, Device device, const Factors& factors);

/// Whether the device has an instruction for TF32.
bool has_tf32(Device device);

/// The device's own flavour of e4m3, or the OCP one if it has none.
DType own_e4m3(Device device);

/// The name of every kernel that could run the plan's call, cheapest first.
std::vector<std::string> applicable_kernels(const Plan& chosen);

/// Compiles on a few threads. Variants of one binary have neighbouring names, so each thread takes a run.
void prepare(const std::vector<std::string>& kernels, const std::function<Plan(const std::string&)>& plan);

/// Poisoned, and aligned to 16 bytes but no more.
GuardedMatrix guarded_workspace(Device device, std::size_t bytes);

/// The cheapest plan that needs scratch memory, as split-K does; failing that, the cheapest of all.
Plan plan_with_scratch(const Tensor& a, const Tensor& b, const Tensor& d, GemmOptions options = {});

} // namespace tilework::test
