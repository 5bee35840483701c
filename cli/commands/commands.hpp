// The subcommands and their arguments. An empty string is an option that was left out.
// Each prints its result and throws on failure.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tilework/device.hpp"

namespace tilework::cli {

void list_devices(bool json);
void list_targets(bool json);

/// What every operator's subcommands take.
struct Choices {
    std::string dtype;
    std::string kernel;
    bool explain = false;
};

struct GemmChoices : Choices {
    std::string b_dtype;
    std::string out_dtype;
    bool transpose_a = false;
    bool transpose_b = false;
    std::string activation;
    bool gated = false;
    std::string precision = "f32";
    bool fast_accumulation = false;
};

/// Of a subcommand that computes one tensor from files.
struct JobArguments {
    std::string output;
    std::string device;
    bool verify = false;
    /// A result from elsewhere, to verify instead of running a kernel.
    std::string check;
};

struct GemmArguments : JobArguments {
    std::string a;
    std::string b;
    double alpha = 1;
    double beta = 0;
    std::string c;
    std::string bias;
    /// Each is a file or a number.
    std::string scale_a;
    std::string scale_b;
    std::string scale_d;
    std::string epilogue;
    /// Each is NAME=FILE or NAME=NUMBER.
    std::vector<std::string> operands;
    GemmChoices choices;
};

void run_gemm(const GemmArguments& arguments);

struct DistanceChoices : Choices {
    std::string metric = "euclidean";
    std::string p;
    std::string precision = "tf32x3";
};

/// Of `distance`, and with `neighbours` of `knn`, where x is the queries and `output` takes the indices.
struct DistanceArguments {
    std::string x;
    std::string y;
    std::int64_t neighbours = 0;
    std::string output;
    std::string distances;
    std::string filter;
    DistanceChoices choices;
    std::string device;
    std::string device_memory;
    bool verify = false;
    std::string check;
};

void run_distance(const DistanceArguments& arguments);

struct ConvChoices : Choices {
    std::string direction = "forward";
    /// Each is a list, with one value for all axes or one for each.
    std::string stride;
    std::string padding;
    std::string dilation;
    std::string output_padding;
    std::int64_t groups = 1;
    bool transposed = false;
    bool channels_last = false;
    std::string filter_layout;
    std::string out_dtype;
    std::string activation;
    std::string precision = "f32";
};

struct ConvArguments : JobArguments {
    /// x and w, dy and w, or dy and x.
    std::string first;
    std::string second;
    /// Of a gradient, as its file has it.
    std::string shape;
    std::string bias;
    std::string epilogue;
    std::vector<std::string> operands;
    ConvChoices choices;
};

void run_conv(const ConvArguments& arguments);

struct AttentionChoices : Choices {
    bool causal = false;
    bool bottom_right = false;
    std::string window;
    std::string scale;
};

struct AttentionArguments : JobArguments {
    std::string q;
    std::string k;
    std::string v;
    std::string mask;
    std::string cu_seqlens_q;
    std::string cu_seqlens_k;
    std::string page_table;
    AttentionChoices choices;
};

void run_attention(const AttentionArguments& arguments);

class Synthetic;

/// A call given by its sizes instead of files.
struct Recipe {
    Recipe() = default;
    Recipe(const Recipe&) = default;
    Recipe& operator=(const Recipe&) = delete;
    virtual ~Recipe() = default;

    [[nodiscard]] virtual const Choices& common_choices() const = 0;
    /// The device's kind decides the type if the choices leave it out.
    [[nodiscard]] virtual std::unique_ptr<Synthetic> make(DeviceKind device) const = 0;
};

struct GemmSizes {
    std::int64_t m = 0;
    std::int64_t n = 0;
    std::int64_t k = 0;
    std::int64_t batch = 1;
    /// Each names a recipe.
    std::string scale_a;
    std::string scale_b;
    bool bias = false;
    bool residual = false;
};

struct GemmRecipe : Recipe {
    GemmSizes sizes;
    GemmChoices choices;

    [[nodiscard]] const Choices& common_choices() const override { return choices; }
    [[nodiscard]] std::unique_ptr<Synthetic> make(DeviceKind device) const override;
};

struct DistanceRecipe : Recipe {
    std::int64_t m = 0;
    std::int64_t n = 0;
    std::int64_t dimension = 0;
    /// 0 for pairwise distances.
    std::int64_t neighbours = 0;
    DistanceChoices choices;

    [[nodiscard]] const Choices& common_choices() const override { return choices; }
    [[nodiscard]] std::unique_ptr<Synthetic> make(DeviceKind device) const override;
};

struct ConvRecipe : Recipe {
    std::int64_t batch = 1;
    std::int64_t channels = 0;
    std::int64_t out_channels = 0;
    /// Lists of extents.
    std::string size;
    std::string filter;
    bool bias = false;
    bool residual = false;
    ConvChoices choices;

    [[nodiscard]] const Choices& common_choices() const override { return choices; }
    [[nodiscard]] std::unique_ptr<Synthetic> make(DeviceKind device) const override;
};

struct AttentionRecipe : Recipe {
    std::int64_t batch = 1;
    std::int64_t heads = 1;
    std::int64_t queries = 0;
    std::int64_t head_size = 0;
    /// 0 for as many as the queries have.
    std::int64_t key_heads = 0;
    std::int64_t keys = 0;
    bool backward = false;
    AttentionChoices choices;

    [[nodiscard]] const Choices& common_choices() const override { return choices; }
    [[nodiscard]] std::unique_ptr<Synthetic> make(DeviceKind device) const override;
};

struct RowRecipe : Recipe {
    std::string_view function;
    std::int64_t rows = 0;
    std::int64_t columns = 0;
    std::string out_dtype;
    Choices choices;

    [[nodiscard]] const Choices& common_choices() const override { return choices; }
    [[nodiscard]] std::unique_ptr<Synthetic> make(DeviceKind device) const override;
};

struct BenchArguments {
    std::shared_ptr<const Recipe> recipe;
    std::string device;
    bool all_kernels = false;
    bool json = false;
};

void run_bench(const BenchArguments& arguments);

struct ReplayArguments {
    std::string file;
    std::string device;
    /// A call that is expected to take longer is refused.
    std::int64_t max_seconds = 300;
    bool json = false;
};

void run_replay(const ReplayArguments& arguments);

/// The same arguments, but the winners are remembered.
void run_tune(const BenchArguments& arguments);
void run_tune_replay(const ReplayArguments& arguments);
/// The file is a recording.
void run_tune_recording(const ReplayArguments& arguments);

struct PackArguments {
    std::vector<std::string> recordings;
    std::vector<std::string> targets;
    std::string output;
};

void run_pack(const PackArguments& arguments);

struct CompileArguments {
    std::shared_ptr<const Recipe> recipe;
    std::string target;
    std::string folder;
};

void run_compile(const CompileArguments& arguments);

struct LayoutArguments {
    std::string target;
    std::string dtype = "f16";
    std::string instruction;
    std::string output;
};

void show_layout(const LayoutArguments& arguments);

} // namespace tilework::cli
