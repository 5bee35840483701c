// The subcommands that run an operator. Each function gives one its options and its action.
#pragma once

#include "options/common.hpp"

namespace tilework::cli {

/// These take tensors from files.
void add_gemm(CLI::App& command);
void add_distance(CLI::App& command);
void add_knn(CLI::App& command);
void add_conv(CLI::App& command);
void add_attention(CLI::App& command);

/// These take sizes, and have a subcommand for each operator.
void add_bench_group(CLI::App& group);
void add_tune_group(CLI::App& group);
void add_compile_group(CLI::App& group);

} // namespace tilework::cli
