// The subcommands and their arguments. An empty string is an option that was left out.
// Each prints its result and throws on failure.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilework::cli {

void list_devices(bool json);
void list_targets(bool json);

/// What every GEMM subcommand takes.
struct GemmChoices {
    std::string dtype;
    std::string b_dtype;
    std::string out_dtype;
    bool transpose_a = false;
    bool transpose_b = false;
    std::string activation;
    bool gated = false;
    std::string precision = "f32";
    bool fast_accumulation = false;
    std::string kernel;
    bool explain = false;
};

struct GemmArguments {
    std::string a;
    std::string b;
    std::string output;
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
    std::string device;
    bool verify = false;
    /// A result from elsewhere, to verify instead of running a kernel.
    std::string check;
};

void run_gemm(const GemmArguments& arguments);

/// A GEMM given by its sizes instead of files.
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

struct BenchGemmArguments {
    GemmSizes sizes;
    GemmChoices choices;
    std::string device;
    bool all_kernels = false;
    bool json = false;
};

void bench_gemm(const BenchGemmArguments& arguments);

struct CompileGemmArguments {
    GemmSizes sizes;
    GemmChoices choices;
    std::string target;
    std::string folder;
};

void compile_gemm(const CompileGemmArguments& arguments);

struct LayoutArguments {
    std::string target;
    std::string dtype = "f16";
    std::string instruction;
    std::string output;
};

void show_layout(const LayoutArguments& arguments);

} // namespace tilework::cli
