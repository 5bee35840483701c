// The options of the subcommands that compute a tensor from files.
#include "options/operators.hpp"

namespace tilework::cli {
namespace {

/// After the options that it replaces.
void add_epilogue(CLI::App& command, std::string& formula, std::vector<std::string>& operands,
                  std::initializer_list<const char*> shorthands) {
    CLI::Option* epilogue =
        add_word(command, "--epilogue", "TEXT", formula, "Such as 'gelu(acc * s + bias) + residual'");
    for (const char* shorthand : shorthands) {
        epilogue->excludes(shorthand);
    }
    command.add_option("--with", operands, "An operand of the epilogue; give it once for each")
        ->type_name("NAME=FILE|NUMBER")
        ->allow_extra_args(false)
        ->needs(epilogue);
}

/// After the options that need a kernel.
void add_verification(CLI::App& command, bool& verify, std::string& check) {
    command.add_flag("--verify", verify, "Compare with an f64 reference before writing");
    CLI::Option* option =
        add_word(command, "--check", "FILE", check, "Verify this result instead of computing one");
    for (const char* needs_kernel : {"--output", "--device", "--kernel", "--explain"}) {
        option->excludes(needs_kernel);
    }
}

void add_distance_options(CLI::App& command, DistanceArguments& arguments) {
    command.footer(
        "A FILE is name.npy, name.safetensors or name.safetensors:TENSOR. An input may also be .fvecs,\n"
        ".bvecs, .fbin, .u8bin or .i8bin.");
    add_choices(command, arguments.choices, "Convert the inputs to this type");
    add_device(command, arguments.device);
    add_word(command, "--device-memory", "SIZE", arguments.device_memory,
             "The most of a GPU's memory to use, such as 4G; larger data goes there in parts");
    add_verification(command, arguments.verify, arguments.check);
}

} // namespace

void add_gemm(CLI::App& command) {
    GemmArguments& arguments = on_run(command, run_gemm);
    command.footer("A FILE is name.npy, name.safetensors or name.safetensors:TENSOR.");
    add_word(command, "A", "FILE", arguments.a, "The left factor, M×K")->required();
    add_word(command, "B", "FILE", arguments.b, "The right factor, K×N")->required();
    add_word(command, "-o,--output", "FILE", arguments.output, "Where D goes");
    add_device(command, arguments.device);
    add_choices(command, arguments.choices, "Convert the inputs to this type");
    add_word(command, "--bias", "FILE", arguments.bias, "Added before the activation");
    command.add_option("--alpha", arguments.alpha, "Multiplies the product");
    CLI::Option* c = add_word(command, "--c", "FILE", arguments.c, "Added to the product, times beta");
    c->needs(command.add_option("--beta", arguments.beta, "Multiplies C"));
    add_word(command, "--scale-a", "FILE|NUMBER", arguments.scale_a,
             "Multiplies A: all of it, rows or blocks");
    add_word(command, "--scale-b", "FILE|NUMBER", arguments.scale_b,
             "Multiplies B: all of it, columns or blocks");
    add_word(command, "--scale-d", "FILE|NUMBER", arguments.scale_d,
             "Multiplies the result before it is rounded");
    add_epilogue(command, arguments.epilogue, arguments.operands,
                 {"--alpha", "--beta", "--c", "--bias", "--activation", "--gated"});
    add_verification(command, arguments.verify, arguments.check);
}

void add_distance(CLI::App& command) {
    DistanceArguments& arguments = on_run(command, run_distance);
    add_word(command, "X", "FILE", arguments.x, "Points in rows, M×K")->required();
    add_word(command, "Y", "FILE", arguments.y, "Other points, N×K; by default X");
    add_word(command, "-o,--output", "FILE", arguments.output, "Where the M×N distances go");
    add_distance_options(command, arguments);
}

void add_knn(CLI::App& command) {
    DistanceArguments& arguments = on_run(command, run_distance);
    add_word(command, "QUERIES", "FILE", arguments.x, "A row for each query")->required();
    add_word(command, "DATA", "FILE", arguments.y, "The rows to search")->required();
    add_size(command, "-k", arguments.neighbours, "Neighbours of each query")->required();
    add_word(command, "-o,--output", "FILE", arguments.output, "Where their indices go, nearest first");
    add_word(command, "--distances", "FILE", arguments.distances, "Where their distances go");
    add_word(command, "--filter", "FILE", arguments.filter,
             "bool or u8 for each row, or for each query and row; 0 leaves the row out");
    add_distance_options(command, arguments);
    command.get_option("--check")->excludes("--distances");
}

void add_conv(CLI::App& command) {
    ConvArguments& arguments = on_run(command, run_conv);
    command.footer("A FILE is name.npy, name.safetensors or name.safetensors:TENSOR.");
    add_word(command, "X", "FILE", arguments.first, "The images; for a gradient, dy")->required();
    add_word(command, "W", "FILE", arguments.second, "The filters; for their gradient, the images")
        ->required();
    add_word(command, "-o,--output", "FILE", arguments.output, "Where the result goes");
    add_device(command, arguments.device);
    add_choices(command, arguments.choices, "Convert the inputs to this type");
    add_word(command, "--shape", "LIST", arguments.shape, "Of a gradient: the shape of X, or of W");
    add_word(command, "--bias", "FILE", arguments.bias, "A value for each channel, added first");
    add_epilogue(command, arguments.epilogue, arguments.operands, {"--activation"});
    add_verification(command, arguments.verify, arguments.check);
}

void add_attention(CLI::App& command) {
    AttentionArguments& arguments = on_run(command, run_attention);
    command.footer("A FILE is name.npy, name.safetensors or name.safetensors:TENSOR.");
    add_word(command, "Q", "FILE", arguments.q, "The queries: batch × heads × positions × head size")
        ->required();
    add_word(command, "K", "FILE", arguments.k, "The keys, which may have fewer heads")->required();
    add_word(command, "V", "FILE", arguments.v, "The values")->required();
    add_word(command, "-o,--output", "FILE", arguments.output, "Where the result goes");
    add_device(command, arguments.device);
    add_choices(command, arguments.choices, "Convert Q, K and V to this type");
    add_word(command, "--mask", "FILE", arguments.mask, "bool, where true is seen, or floats to add");
    add_word(command, "--cu-seqlens-q", "FILE", arguments.cu_seqlens_q,
             "Running sums of the packed queries' lengths");
    add_word(command, "--cu-seqlens-k", "FILE", arguments.cu_seqlens_k, "The same for the keys");
    add_word(command, "--page-table", "FILE", arguments.page_table, "Each sequence's pages of K and V");
    add_verification(command, arguments.verify, arguments.check);
}

} // namespace tilework::cli
