// The Hopper kernels compile without spilling registers or serialising wgmma. No GPU is needed.
#include <algorithm>
#include <array>
#include <set>

#include <gmock/gmock.h>

#include "support/distance_plans.hpp"
#include "support/nvrtc.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

using testing::HasSubstr;

constexpr std::int64_t rows_of_a = 256;
constexpr std::int64_t usual_depth = 1024;

Tensor floats(const Dimensions& shape) {
    return {nullptr, DType::f32, shape};
}

struct Variant {
    std::string name;
    std::string epilogue = "acc";
    DType input = DType::bf16;
    DType output = input;
    DType operands = input;
    bool transpose_a = false;
    bool transpose_b = true;
    /// An odd width misaligns the output and the operands.
    std::int64_t n = 512;
    std::string split = "split1";
    DType weights = input;
    /// Adds what the text of an epilogue cannot say.
    void (*amend)(GemmOptions&) = nullptr;
    bool grouped = false;
    /// Rows of A that TMA cannot load bring in the kernels that gather, and only those are tried.
    bool gathered = false;
};

void PrintTo(const Variant& variant, std::ostream* out) {
    *out << variant.name;
}

std::vector<Variant> variants() {
    const std::string layer = "gelu(acc + row) + matrix";
    const std::string heavy =
        "tanh(log(abs(acc * column) + scalar) / sqrt(matrix)) - erf(row) * sigmoid(other)";
    return {
        {.name = "plain"},
        {.name = "transposed_f16", .input = DType::f16, .transpose_a = true, .transpose_b = false},
        {.name = "f32_output", .epilogue = "relu(acc + row)", .output = DType::f32, .transpose_b = false},
        {.name = "alpha_beta", .epilogue = "2 * acc + 3 * matrix", .transpose_a = true},
        {.name = "alpha_beta_f32",
         .epilogue = "2 * acc + 3 * matrix",
         .output = DType::f32,
         .operands = DType::f32},
        {.name = "scaled", .epilogue = "silu(acc * column * row * scalar)", .operands = DType::f32},
        {.name = "layer", .epilogue = layer},
        {.name = "ragged", .n = 511},
        {.name = "ragged_layer", .epilogue = layer, .input = DType::f16, .n = 511},
        {.name = "gathered_layer", .epilogue = layer, .transpose_b = false, .n = 511, .gathered = true},
        {.name = "heavy", .epilogue = heavy},
        {.name = "ragged_heavy", .epilogue = heavy, .operands = DType::f64, .n = 511},
        {.name = "split", .epilogue = layer, .split = "split2"},
        {.name = "stream", .epilogue = layer, .split = "streamk"},
        {.name = "tf32", .input = DType::f32, .amend = [](GemmOptions& x) { x.precision = Precision::tf32; }},
        {.name = "integers",
         .epilogue = "acc + row",
         .input = DType::u8,
         .output = DType::i32,
         .operands = DType::i32,
         .weights = DType::i8},
        {.name = "fp8_with_amax",
         .epilogue = "acc * column * row",
         .input = DType::e4m3,
         .operands = DType::f32,
         .weights = DType::e5m2,
         .amend = [](GemmOptions& x) { x.amax = floats({}); }},
        {.name = "fp8_in_blocks",
         .input = DType::e4m3,
         .output = DType::bf16,
         .amend =
             [](GemmOptions& x) {
                 x.scale_a = floats({rows_of_a, usual_depth / 128});
                 x.scale_b = floats({usual_depth / 128, 4});
             }},
        {.name = "int4_weights",
         .epilogue = "acc + row",
         .weights = DType::i4,
         .amend = [](GemmOptions& x) { x.scale_b = floats({usual_depth / 64, 512}); }},
        {.name = "gated_groups",
         .amend =
             [](GemmOptions& x) {
                 x.gated = true;
                 x.activation = Activation::silu;
             },
         .grouped = true},
        {.name = "every_sink",
         .epilogue = "gelu(acc + row)",
         .amend =
             [](GemmOptions& x) {
                 x.preactivation = Tensor(nullptr, DType::bf16, {rows_of_a, 512});
                 x.amax = floats({});
                 x.row_sums = floats({rows_of_a});
                 x.column_sums = floats({512});
             }},
    };
}

Plan plan_for(const Variant& variant, const std::string& kernel = "") {
    const std::int64_t n = variant.n;
    const auto matrix = [&](DType dtype, std::int64_t rows, std::int64_t columns, bool transposed) {
        return transposed ? Tensor(nullptr, dtype, {columns, rows}).transposed()
                          : Tensor(nullptr, dtype, {rows, columns});
    };
    Operands operands;
    for (const auto& [name, shape] :
         std::to_array<std::pair<std::string, Dimensions>>({{"scalar", {}},
                                                            {"row", {n}},
                                                            {"column", {rows_of_a, 1}},
                                                            {"matrix", {rows_of_a, n}},
                                                            {"other", {rows_of_a, n}}})) {
        if (variant.epilogue.find(name) != std::string::npos) {
            operands[name] = Tensor(nullptr, variant.operands, shape);
        }
    }
    GemmOptions options{
        .epilogue = parse_epilogue(variant.epilogue, operands), .target = "sm_90a", .kernel = kernel};
    if (variant.amend != nullptr) {
        variant.amend(options);
    }
    const std::int64_t depth = variant.gathered ? usual_depth - 1 : usual_depth;
    const Tensor a = matrix(variant.input, rows_of_a, depth, variant.transpose_a);
    const Tensor d(nullptr, variant.output, {rows_of_a, options.gated ? n / 2 : n});
    return variant.grouped
               ? plan_grouped_gemm(a, Tensor(nullptr, variant.weights, {3, n, usual_depth}).transposed(),
                                   Tensor(nullptr, DType::i32, {3}), d, options)
               : plan_gemm(a, matrix(variant.weights, depth, n, variant.transpose_b), d, options);
}

class EveryTileShape : public NeedsNvrtc, public testing::WithParamInterface<Variant> {};

// Each variant takes the shapes with the fewest registers to spare, the smallest, and a third of the others.
// The quick run leaves those others out.
TEST_P(EveryTileShape, CompilesCleanly) {
    const Plan chosen = plan_for(GetParam());
    std::vector<RejectedKernel> kernels = chosen.rejected();
    kernels.push_back({chosen.kernel(), "", true});
    const auto quick = testing::ContainsRegex(
        "gathering_64x128|gathering_128x64|64x32|128x256|256x1|192x192|128x1[69]._pingpong");
    std::ranges::sort(kernels, {}, &RejectedKernel::kernel);
    int compiled = 0;
    std::size_t turn = GetParam().name.size();
    for (const auto& [name, reason, applicable] : kernels) {
        // Clusters are arguments of a kernel, so one of them stands for all.
        if (applicable && name.ends_with("cluster1x1_" + GetParam().split) &&
            name.starts_with("hopper_gathering") == GetParam().gathered &&
            (testing::Value(name, quick) || (is_set_to("TILEWORK_FULL_TESTS", "1") && ++turn % 3 == 0))) {
            for (const CompiledKernel& launch : plan_for(GetParam(), name).compile()) {
                EXPECT_TRUE(is_clean(launch.compiler_log)) << name << ", " << launch.entry;
                EXPECT_LE(launch.shared_memory_bytes, hopper().shared_memory_bytes) << name;
            }
            ++compiled;
        }
    }
    EXPECT_GE(compiled, 2);
}

INSTANTIATE_TEST_SUITE_P(Hopper, EveryTileShape, testing::ValuesIn(variants()),
                         testing::PrintToStringParamName());

using Compilation = NeedsNvrtc;

std::string largest_fragment_kernel(const Variant& variant) {
    std::string largest;
    for (const auto& [name, reason, applicable] : plan_for(variant).rejected()) {
        if (applicable && name.starts_with("fragment_mma.sync") && name.ends_with(variant.split) &&
            (largest.empty() || name.find("_128x") != std::string::npos)) {
            largest = name;
        }
    }
    return largest.empty() ? "none applies" : largest;
}

TEST_F(Compilation, FragmentKernelsDoNotSpill) {
    for (const Variant& variant : variants()) {
        if (is_set_to("TILEWORK_FULL_TESTS", "1") || variant.name == "layer") {
            const Plan plan = plan_for(variant, largest_fragment_kernel(variant));
            for (const CompiledKernel& launch : plan.compile()) {
                EXPECT_TRUE(is_clean(launch.compiler_log)) << variant.name << ", " << launch.entry;
            }
        }
    }
}

void expect_clean_on_hopper(const Plan& plan, const std::string& instruction) {
    EXPECT_THAT(plan.instruction(), testing::StartsWith(instruction));
    for (const CompiledKernel& launch : plan.compile()) {
        EXPECT_TRUE(is_clean(launch.compiler_log)) << plan.kernel() << ", " << launch.entry;
        EXPECT_LE(launch.shared_memory_bytes, hopper().shared_memory_bytes) << launch.entry;
    }
}

TEST_F(Compilation, TheBenchmarksDistancesDoNotSpill) {
    const auto plan = [](Metric metric, DType type, std::int64_t rows, std::int64_t depth) {
        return distance_plan(type, rows, rows, depth, {.metric = metric, .target = "sm_90a"});
    };
    for (const Metric metric : {Metric::sqeuclidean, Metric::cosine}) {
        expect_clean_on_hopper(plan(metric, DType::f16, 2048, 512), "wgmma");
        expect_clean_on_hopper(plan(metric, DType::f16, 4096, 512), "wgmma");
    }
    expect_clean_on_hopper(plan(Metric::euclidean, DType::f32, 4096, 512), "wgmma");
    expect_clean_on_hopper(plan(Metric::euclidean, DType::f32, 16384, 128), "wgmma");
    expect_clean_on_hopper(plan(Metric::cityblock, DType::f32, 2048, 512), "fma");
}

TEST_F(Compilation, TheBenchmarksSearchesDoNotSpill) {
    for (const std::int64_t neighbours : {10, 64}) {
        expect_clean_on_hopper(search_plan("sm_90a", 4096, 1'000'000, neighbours), "wgmma");
    }
}

TEST_F(Compilation, LocalMemoryIsCaught) {
    std::string source =
        plan_for({.name = "plain"}, "128x256_cooperative_cluster1x1_split1").compile().at(0).source;
    const std::string_view one_accumulator = "return x0;";
    source.replace(source.find(one_accumulator), one_accumulator.size(),
                   "volatile f32 table[64]; table[static_cast<int>(x0) & 63] = x0; return table[7];");
    const std::string log = detail::jit::compile_cubin(source, hopper()).log;
    EXPECT_FALSE(is_clean(log));
    EXPECT_THAT(log, testing::ContainsRegex("[1-9][0-9]* bytes stack frame"));
}

TEST_F(Compilation, ASerialisedWgmmaIsCaught) {
    const std::string source = R"(
        #include "tilework/kernel/isa/wgmma.hpp"
        using namespace tilework::kernel;
        extern "C" __global__ void touches_a_sum_in_flight(u64 a, u64 b, f32* out, int steps) {
            f32 sum[8] = {};
            for (int step = 0; step < steps; ++step) {
                wgmma_fence();
                wgmma<bf16, bf16, 16, false, false>(sum, a, b, true);
                wgmma_commit();
                wgmma_wait<1>();
                sum[0] *= out[step];
            }
            wgmma_wait<0>();
            out[0] = sum[0];
        })";
    const std::string log = detail::jit::compile_cubin(source, hopper()).log;
    EXPECT_FALSE(is_clean(log));
    EXPECT_THAT(log, HasSubstr("instructions are serialized"));
}

TEST_F(Compilation, SizesAndNumbersNeedNoNewKernel) {
    std::set<std::string> sources;
    for (const int size : {64, 1000, 4096}) {
        const Tensor square(nullptr, DType::f16, {size, size});
        for (const char* cluster : {"1x1", "2x1"}) {
            const GemmOptions options{.alpha = 0.5 * size,
                                      .target = "sm_90a",
                                      .kernel = std::string("64x64_single_cluster") + cluster + "_split1"};
            sources.insert(plan_gemm(square, square, square, options).compile().at(0).source);
        }
    }
    EXPECT_EQ(sources.size(), 1);
}

TEST_F(Compilation, NoNameOfTheUsersReachesTheSource) {
    const Tensor square(nullptr, DType::f16, {64, 64});
    const Expression epilogue = parse_epilogue("acc + unusual_name * 12345.5", {{"unusual_name", square}});
    const std::string source =
        plan_gemm(square, square, square, {.epilogue = epilogue, .target = "sm_90a"}).compile().at(0).source;
    EXPECT_THAT(source, testing::Not(testing::ContainsRegex("unusual|12345")));
}

} // namespace
} // namespace tilework::test
