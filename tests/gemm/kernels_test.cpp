// Every kernel that the planner could choose is right, not only those that it does choose.
#include <algorithm>
#include <array>
#include <iterator>
#include <set>

#include "gemm/cases.hpp"

namespace tilework::test {
namespace {

struct Sweep {
    std::string name;
    Recipe recipe;
    std::size_t index;
};

/// Types and epilogues take turns with the layouts, since a GPU compiles every tile shape anew for each.
std::vector<Sweep> sweeps() {
    const std::array<Recipe, 4> turns = {{
        {.input = DType::bf16, .formula = "alpha_beta"},
        {.input = DType::f16, .formula = "identity"},
        {.input = DType::bf16, .output = DType::f32, .formula = "every_kind"},
        {.input = DType::f16, .formula = "bias_relu"},
    }};
    std::vector<Sweep> result;
    for (const Layout& layout : layouts()) {
        Recipe recipe = turns.at(result.size());
        recipe.a = layout.a;
        recipe.b = layout.b;
        result.push_back({layout.name, recipe, result.size()});
    }
    return result;
}

/// In the order of their names. The emulator is slow, so there each of the four layouts takes a quarter of
/// Hopper's tile shapes, only one takes FMA beside a better instruction, and K is split three ways or not at
/// all.
std::vector<std::string> kernels_to_try(const Product& product, std::size_t layout) {
    std::vector<std::string> kernels = applicable_kernels(product.plan());
    std::ranges::sort(kernels);
    if (product.d().tensor().device().kind != DeviceKind::emu) {
        return kernels;
    }
    if (layout != 1 && !product.plan().kernel().starts_with("fragment_fma")) {
        std::erase_if(kernels, [](const std::string& kernel) { return kernel.starts_with("fragment_fma"); });
    }
    std::vector<std::string> taken;
    std::set<std::string> shapes;
    for (const std::string& kernel : kernels) {
        shapes.insert(kernel.substr(0, kernel.find("_cluster")));
        if ((!kernel.starts_with("hopper") || shapes.size() % 4 == layout) &&
            (kernel.ends_with("_split1") || kernel.ends_with("_split3"))) {
            taken.push_back(kernel);
        }
    }
    return taken;
}

/// Exact results are the same bits, so once one kernel has matched the reference, the rest are held to it.
void expect_exact(const Product& product, const std::vector<std::string>& kernels) {
    EXPECT_TRUE(uses_best_instruction(product.plan(), product.d().tensor().device(), product.factors()));
    ASSERT_FALSE(kernels.empty());
    prepare(kernels, [&](const std::string& kernel) { return product.plan({.kernel = kernel}); });
    std::vector<GuardedMatrix::Image> verified;
    for (const std::string& kernel : kernels) {
        SCOPED_TRACE(kernel);
        const Plan plan = product.plan({.kernel = kernel});
        ASSERT_EQ(plan.kernel(), kernel);
        std::vector<GuardedMatrix::Image> images = product.outputs_of(plan);
        if (images == verified) {
            continue;
        }
        const testing::AssertionResult right = product.is_right();
        EXPECT_TRUE(right);
        if (right) {
            verified = std::move(images);
        }
    }
    EXPECT_TRUE(product.a().is_untouched());
    EXPECT_TRUE(product.b().is_untouched());
}

using EveryKernel = DeviceTest<Sweep>;

// Both shapes are ragged on every axis. Few tiles and a deep K bring in split-K; many tiles make each block
// of a persistent kernel take several.
TEST_P(EveryKernel, IsExactOnDeepAndOnLargeProducts) {
    const auto run = [&](Device where, int m, int n, int k) {
        Recipe recipe = variant().recipe;
        recipe.m = m;
        recipe.n = n;
        recipe.k = k;
        const Product product(where, recipe);
        expect_exact(product, kernels_to_try(product, variant().index));
    };
    if (on_emulator()) {
        run(device(), 139, 75, 523);
        const bool has_large_tiles = describe(device()).target == "sm_90a";
        run(small_device(), has_large_tiles ? 459 : 267, has_large_tiles ? 552 : 296, 70);
    } else {
        run(device(), 203, 301, 4133);
        run(device(), 3001, 2904, 200);
    }
}

TW_ON_EVERY_DEVICE(EveryKernel, sweeps());

using UnalignedRows = DeviceTest<Sweep>;

// Blocks go round their stages several times, and take several tiles each.
TEST_P(UnalignedRows, AreGatheredExactlyByEveryKernel) {
    Recipe recipe = with_shape(on_emulator() ? 139 : 1139, on_emulator() ? 205 : 1205, 523, variant().recipe);
    recipe.a.aligned_pitch = recipe.b.aligned_pitch = false;
    recipe.a.offset = 1;
    recipe.a_batch = {2};
    const Product product(small_device(), recipe);
    if (product.plan().target() != "sm_90a") {
        GTEST_SKIP() << "only Hopper gathers";
    }
    std::vector<std::string> kernels =
        on_emulator() ? kernels_to_try(product, variant().index) : applicable_kernels(product.plan());
    std::erase_if(kernels, [](const std::string& kernel) { return !kernel.starts_with("hopper_gathering"); });
    expect_exact(product, kernels);
    EXPECT_EQ(product.plan({.kernel = "gathering_64x32_single_cluster1x1_split1"}).workspace(), 0U);
}

TW_ON_DEVICES(cuda, UnalignedRows, on_device("cuda:0", sweeps()));
TW_ON_DEVICES(emu, UnalignedRows, on_device("emu:sm_90a", sweeps()));

using EveryF32AndF64Kernel = DeviceTest<Sweep>;

TEST_P(EveryF32AndF64Kernel, IsExact) {
    for (const DType input : on_emulator() ? std::vector{DType::f32} : std::vector{DType::f32, DType::f64}) {
        const Product product(device(), {.m = 203,
                                         .n = 301,
                                         .k = on_emulator() ? 133 : 1133,
                                         .input = input,
                                         .a = variant().recipe.a,
                                         .b = variant().recipe.b,
                                         .formula = "every_kind"});
        expect_exact(product, kernels_to_try(product, variant().index));
    }
}

TW_ON_A_SAMPLE_OF_DEVICES(EveryF32AndF64Kernel, sweeps());

/// Most are m×n. The deep ones bring in split-K.
std::vector<Case> kinds(std::int64_t m, std::int64_t n) {
    using enum DType;
    const auto large = [=](const Recipe& recipe) { return with_shape(m, n, 400, recipe); };
    const Shorthands bias_relu{.bias = true, .activation = Activation::relu};
    const Sinks every_sink{.preactivation = Placement{}, .amax = true, .row_sums = true, .column_sums = true};
    const Groups along_m{Groups::Axis::m, {m / 4, m / 4, m / 4 + 1, m / 2 + 81, m - 89}};
    const Groups along_k{Groups::Axis::k, {133, 133, 134, 371}, true};
    return {
        {"tf32x3", large({.input = f32, .b = by_columns, .precision = Precision::tf32x3})},
        {"u8_i8_deep", with_shape(203, 301, m + 1233, {.input = u8, .weights = i8, .output = i32})},
        {"e4m3_to_e4m3", large({.input = e4m3,
                                .output = e4m3,
                                .b = by_columns,
                                .scale_a = by_vector,
                                .scale_b = by_vector,
                                .sinks = {.amax = true}})},
        {"e4m3_in_blocks",
         large({.input = e4m3, .b = by_columns, .scale_a = per_block(128), .scale_b = per_square})},
        {"i4_weights_deep",
         with_shape(19, n, 4160,
                    {.input = bf16, .weights = i4, .b = by_columns, .scale_b = per_block(128, bf16)})},
        {"gated", large({.input = bf16, .b = by_columns, .shorthands = bias_relu, .gated = true})},
        {"gated_i4_weights", with_shape(19, 1500, 640,
                                        {.input = bf16,
                                         .weights = i4,
                                         .b = by_columns,
                                         .shorthands = bias_relu,
                                         .scale_b = per_block(64, bf16),
                                         .gated = true})},
        {"batch_with_every_sink",
         with_shape(
             300, 264, 72,
             {.shorthands = bias_relu, .sinks = every_sink, .a_batch = {m / 100}, .b_batch = {m / 100}})},
        {"groups_along_m", large({.input = bf16, .b = by_columns, .groups = along_m})},
        {"groups_along_k", with_shape(m / 3, n, 400, {.input = bf16, .a = by_columns, .groups = along_k})},
    };
}

/// One unsplit kernel of each way to share a tile; `turn` picks its shape. For 8-bit inputs also the FMA
/// kernel, which no target takes unasked.
std::vector<std::string> one_of_each_family(const std::vector<std::string>& kernels, DType input,
                                            std::size_t turn) {
    std::vector families = {"pingpong", "cooperative_cluster2x1", "cooperative_cluster1x2"};
    if (size_in_bits(input) == 8) {
        families.push_back("_fma");
    }
    std::vector<std::string> taken;
    for (const char* family : families) {
        std::vector<std::string> members;
        std::ranges::copy_if(kernels, std::back_inserter(members), [&](const std::string& kernel) {
            return kernel.find(family) != std::string::npos && kernel.ends_with("_split1");
        });
        if (!members.empty()) {
            taken.push_back(members[turn % members.size()]);
        }
    }
    return taken;
}

using EveryKernelOfAKind = DeviceTest<Case>;

TEST_P(EveryKernelOfAKind, IsExact) {
    const Product product(small_device(), variant().recipe);
    std::vector<std::string> kernels = applicable_kernels(product.plan());
    std::ranges::sort(kernels);
    if (on_emulator()) {
        kernels = one_of_each_family(kernels, variant().recipe.input, variant().name.size());
    }
    expect_exact(product, kernels);
}

// A large GPU takes several waves for these.
TW_ON_DEVICES(cuda, EveryKernelOfAKind, on_device("cuda:0", kinds(2900, 2096)));
TW_ON_DEVICES(hip, EveryKernelOfAKind, on_device("hip:0", kinds(2900, 2096)));
TW_ON_DEVICES(cpu, EveryKernelOfAKind, on_device("cpu", kinds(460, 304)));
TW_ON_DEVICES(full_emu, EveryKernelOfAKind, on_device("emu:sm_90a", kinds(460, 304)));

std::vector<OnDevice<Plain>> every_emulator() {
    std::vector<OnDevice<Plain>> parameters;
    for (const TargetInfo& target : targets()) {
        parameters.push_back({"emu:" + target.name, {}});
    }
    return parameters;
}

using EveryTarget = DeviceTest<>;

TEST_P(EveryTarget, RunsAFusedProductWithItsOwnInstruction) {
    const Recipe recipe{.m = 150, .n = 136, .k = 104, .b = {.column_major = true}, .formula = "every_kind"};
    EXPECT_TRUE(Product(device(), recipe).runs_right({.kernel = "split1"}));
}

TEST_P(EveryTarget, RunsTheOtherLayoutInBf16) {
    const Recipe recipe{
        .m = 72, .n = 88, .k = 100, .input = DType::bf16, .output = DType::f32, .a = {.column_major = true}};
    EXPECT_TRUE(Product(device(), recipe).runs_right({.kernel = "split1"}));
}

TW_ON_DEVICES(emu, EveryTarget, every_emulator());

} // namespace
} // namespace tilework::test
