// The command line of `tilework`, and its exit statuses. No other file includes CLI11, which is slow to
// compile.
#include <csignal>
#include <iostream>
#include <memory>
#include <new>

#include <CLI/CLI.hpp>

#include "commands/choices.hpp"
#include "commands/commands.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"
#include "tilework/version.hpp"

namespace tilework::cli {
namespace {

constexpr int status_done = 0;
constexpr int status_failed = 1;
constexpr int status_bad_input = 2;

/// An empty value, which is what an unset shell variable gives, must not pass for an option left out.
CLI::Option* add_word(CLI::App& command, const std::string& flag, const std::string& placeholder,
                      std::string& value, const std::string& help) {
    return command.add_option(flag, value, help)->type_name(placeholder)->check([](const std::string& word) {
        return std::string(word.empty() ? "the value is empty" : "");
    });
}

/// CLI11's own reading of integers would take 010 for 8.
CLI::Option* add_size(CLI::App& command, const std::string& flag, std::int64_t& size,
                      const std::string& help) {
    const auto parse = [flag, &size](const std::string& word) {
        size = parse_integer(word).value_or(0);
        if (size < 1) {
            throw InvalidArgument(
                text(flag, " is ", quote(word), "; it must be a whole number of at least 1"));
        }
    };
    return command.add_option_function<std::string>(flag, parse, help)->type_name("SIZE");
}

CLI::Option* add_device(CLI::App& command, std::string& device) {
    return add_word(command, "--device", "NAME", device,
                    "cpu, cuda:N, hip:N or emu:TARGET; by default the best one present");
}

void add_activation(CLI::App& command, std::string& activation) {
    add_word(command, "--activation", "NAME", activation, "relu, gelu, gelu_tanh, silu, sigmoid or tanh");
}

void add_common_choices(CLI::App& command, Choices& choices, const std::string& dtype_help) {
    add_word(command, "--dtype", "TYPE", choices.dtype, dtype_help);
    add_word(command, "--kernel", "NAME", choices.kernel, "A kernel's name or a part of it");
    command.add_flag("--explain", choices.explain, "Print the plan: the kernel, and why not the others");
}

void add_choices(CLI::App& command, GemmChoices& choices, const std::string& dtype_help) {
    add_common_choices(command, choices, dtype_help);
    add_word(command, "--b-dtype", "TYPE", choices.b_dtype, "Another type for B, such as i4 beside bf16");
    add_word(command, "--out-dtype", "TYPE", choices.out_dtype,
             "The type of D: by default the wider input's, bf16 for FP8, i32 or f32 for integers");
    command.add_flag("--transpose-a", choices.transpose_a, "A is stored as K×M");
    command.add_flag("--transpose-b", choices.transpose_b,
                     "B is stored as N×K, like a torch.nn.Linear weight");
    add_activation(command, choices.activation);
    command.add_flag("--gated", choices.gated, "D = activation(first half of the columns) * second half");
    add_word(command, "--precision", "NAME", choices.precision,
             "Of f32 products: f32 (default), tf32x3 or tf32");
    command.add_flag("--fast-accumulation", choices.fast_accumulation,
                     "Let a GPU keep FP8 sums in about 14 bits");
}

void add_choices(CLI::App& command, DistanceChoices& choices, const std::string& dtype_help) {
    add_common_choices(command, choices, dtype_help);
    add_word(
        command, "--metric", "NAME", choices.metric,
        "euclidean (default), sqeuclidean, cosine, cityblock, inner_product, ...: SciPy's name or cuVS's");
    add_word(command, "-p", "NUMBER", choices.p, "The power of minkowski; by default 2");
    add_word(command, "--precision", "NAME", choices.precision, "Of f32 products: tf32x3 (default) or f32");
}

void add_choices(CLI::App& command, ConvChoices& choices, const std::string& dtype_help) {
    add_common_choices(command, choices, dtype_help);
    add_word(command, "--direction", "NAME", choices.direction,
             "forward (default), backward_data or backward_weight");
    add_word(command, "--stride", "LIST", choices.stride, "One for all axes, or one for each, as in 2,1");
    add_word(command, "--padding", "LIST", choices.padding,
             "Zeros at both ends of an axis, or BEFORE:AFTER; or same, or valid");
    add_word(command, "--dilation", "LIST", choices.dilation, "The distance between taps");
    add_size(command, "--groups", choices.groups, "Groups of channels, each with its own filters");
    CLI::Option* transposed =
        command.add_flag("--transposed", choices.transposed, "The convolution's adjoint");
    add_word(command, "--output-padding", "LIST", choices.output_padding, "Further elements at the end of Y")
        ->needs(transposed);
    command.add_flag("--channels-last", choices.channels_last, "Images are N×H×W×C, and filters ohwi");
    add_word(command, "--filter-layout", "NAME", choices.filter_layout, "oihw, ohwi or hwio");
    add_word(command, "--out-dtype", "TYPE", choices.out_dtype,
             "The result's type: by default the inputs', or i32 for integers");
    add_activation(command, choices.activation);
    add_word(command, "--precision", "NAME", choices.precision, "Of f32 products: f32 (default) or tf32");
}

void add_choices(CLI::App& command, AttentionChoices& choices, const std::string& dtype_help) {
    add_common_choices(command, choices, dtype_help);
    command.add_flag("--causal", choices.causal, "A query sees no key past the diagonal");
    add_word(command, "--window", "LEFT,RIGHT", choices.window,
             "The keys seen on each side of the diagonal; -1 for all");
    command.add_flag("--bottom-right", choices.bottom_right, "The diagonal ends at the last query and key");
    add_word(command, "--scale", "NUMBER", choices.scale, "Of the scores; by default 1 / sqrt(head size)");
}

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

void add_sizes(CLI::App& command, GemmSizes& sizes) {
    add_size(command, "-m", sizes.m, "Rows of A and D")->required();
    add_size(command, "-n", sizes.n, "Columns of B")->required();
    add_size(command, "-k", sizes.k, "Columns of A and rows of B")->required();
    add_size(command, "--batch", sizes.batch, "So many products, each with its own A and B");
    add_word(command, "--scale-a", "RECIPE", sizes.scale_a, "tensor, row, mx, or blocks such as 1x128");
    add_word(command, "--scale-b", "RECIPE", sizes.scale_b, "tensor, column, mx, or blocks such as 128x128");
    command.add_flag("--bias", sizes.bias, "Add a row before the activation");
    command.add_flag("--residual", sizes.residual, "Add a matrix after the activation");
}

/// Makes `run` the command's action, and returns the arguments for its options to fill.
template <class Arguments>
Arguments& on_run(CLI::App& command, void (*run)(const Arguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    command.callback([arguments, run] { run(*arguments); });
    return *arguments;
}

void add_listing(CLI::App& command, void (*list)(bool json)) {
    const CLI::Option* json = command.add_flag("--json")->description("Print JSON");
    command.callback([json, list] { list(json->count() > 0); });
}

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

std::shared_ptr<Recipe> add_attention_recipe(CLI::App& command) {
    const auto recipe = std::make_shared<AttentionRecipe>();
    add_size(command, "--batch", recipe->batch, "Sequences; by default 1");
    add_size(command, "--heads", recipe->heads, "Of the queries; by default 1");
    add_size(command, "--key-heads", recipe->key_heads, "By default as many");
    add_size(command, "-m", recipe->queries, "Queries in a sequence")->required();
    add_size(command, "-n", recipe->keys, "Keys in a sequence; by default as many");
    add_size(command, "-d", recipe->head_size, "The head size")->required();
    command.add_flag("--backward", recipe->backward, "The gradients of Q, K and V");
    add_choices(command, recipe->choices, "The inputs' type; by default bf16 on a GPU and f32 on the CPU");
    return recipe;
}

std::shared_ptr<Recipe> add_row_recipe(CLI::App& command, std::string_view function) {
    const auto recipe = std::make_shared<RowRecipe>();
    recipe->function = function;
    add_size(command, "-m", recipe->rows, "Rows")->required();
    add_size(command, "-n", recipe->columns, "Elements of a row")->required();
    add_common_choices(command, recipe->choices,
                       "The input's type; by default bf16 on a GPU and f32 on the CPU");
    add_word(command, "--out-dtype", "TYPE", recipe->out_dtype, "The result's type; by default the input's");
    return recipe;
}

std::shared_ptr<Recipe> add_conv_recipe(CLI::App& command) {
    const auto recipe = std::make_shared<ConvRecipe>();
    add_size(command, "-n,--batch", recipe->batch, "Images; by default 1");
    add_size(command, "-c", recipe->channels, "Channels of X, over all groups")->required();
    add_size(command, "-k", recipe->out_channels, "Channels of Y, over all groups")->required();
    add_word(command, "--size", "LIST", recipe->size, "Pixels of X along each axis, such as 56x56")
        ->required();
    add_word(command, "--filter", "LIST", recipe->filter, "Taps along every axis, or along each")->required();
    command.add_flag("--bias", recipe->bias, "Add a value for each channel before the activation");
    command.add_flag("--residual", recipe->residual, "Add a tensor after the activation");
    add_choices(command, recipe->choices, "The inputs' type; by default f16 on a GPU and f32 on the CPU");
    return recipe;
}

std::shared_ptr<Recipe> add_gemm_recipe(CLI::App& command) {
    const auto recipe = std::make_shared<GemmRecipe>();
    add_sizes(command, recipe->sizes);
    add_choices(command, recipe->choices, "The inputs' type; by default bf16 on a GPU and f32 on the CPU");
    command.get_option("--residual")->excludes("--gated");
    return recipe;
}

std::shared_ptr<Recipe> add_distance_recipe(CLI::App& command, bool searches) {
    const auto recipe = std::make_shared<DistanceRecipe>();
    add_size(command, "-m", recipe->m, searches ? "Queries" : "Rows of X")->required();
    add_size(command, "-n", recipe->n, searches ? "Rows of the data" : "Rows of Y")->required();
    add_size(command, searches ? "-d" : "-k,-d", recipe->dimension, "Elements of a row")->required();
    if (searches) {
        add_size(command, "-k", recipe->neighbours, "Neighbours of each query")->required();
    }
    add_choices(command, recipe->choices, "The inputs' type; by default f16 on a GPU and f32 on the CPU");
    return recipe;
}

template <void (*run)(const BenchArguments&)>
void add_bench(CLI::App& command, std::shared_ptr<Recipe> recipe) {
    BenchArguments& arguments = on_run(command, run);
    arguments.recipe = std::move(recipe);
    add_device(command, arguments.device);
    command.add_flag("--all-kernels", arguments.all_kernels,
                     run == run_bench ? "Time every kernel that applies"
                                      : "List every kernel, not only the best");
    command.add_flag("--json", arguments.json, "Print JSON")->excludes("--explain");
}

void add_compile(CLI::App& command, std::shared_ptr<Recipe> recipe) {
    CompileArguments& arguments = on_run(command, run_compile);
    arguments.recipe = std::move(recipe);
    add_word(command, "--target", "NAME", arguments.target, "One of `tilework targets`")->required();
    add_word(command, "-o,--output", "FOLDER", arguments.folder, "Where the files go")->required();
}

/// Gives the group a subcommand for each operator.
void add_operators(CLI::App& group, void (*add)(CLI::App&, std::shared_ptr<Recipe>)) {
    CLI::App& gemm = *group.add_subcommand("gemm", "A GEMM of these sizes");
    add(gemm, add_gemm_recipe(gemm));
    CLI::App& distance = *group.add_subcommand("distance", "Pairwise distances of these sizes");
    add(distance, add_distance_recipe(distance, false));
    CLI::App& knn = *group.add_subcommand("knn", "A search for neighbours of these sizes");
    add(knn, add_distance_recipe(knn, true));
    CLI::App& conv = *group.add_subcommand("conv", "A convolution of these sizes, or one of its gradients");
    add(conv, add_conv_recipe(conv));
    CLI::App& attention = *group.add_subcommand("attention", "Attention of these sizes, or its gradients");
    add(attention, add_attention_recipe(attention));
    for (const char* function : {"softmax", "layer_norm", "rms_norm"}) {
        CLI::App& rows = *group.add_subcommand(function, "Along the rows of a matrix of these sizes");
        add(rows, add_row_recipe(rows, function));
    }
}

void add_layout(CLI::App& command) {
    LayoutArguments& arguments = on_run(command, show_layout);
    add_word(command, "--target", "NAME", arguments.target, "One of `tilework targets`")->required();
    add_word(command, "--dtype", "TYPE", arguments.dtype, "The inputs' type; by default f16");
    add_word(command, "--instruction", "NAME", arguments.instruction,
             "Another of the target's instructions, by its name or a part of it");
    add_word(command, "-o,--output", "FILE", arguments.output,
             "Draw an SVG picture instead of printing text");
}

/// CLI11's message for a missing subcommand does not say which there are.
void require_subcommand(const CLI::App& group) {
    if (group.get_subcommands().empty()) {
        throw InvalidArgument(
            text("a subcommand is missing\n\n", group.help(group.get_parent() ? "tilework" : "")));
    }
}

CLI::App& with_subcommands(CLI::App& group) {
    return *group.require_subcommand(0, 1)->callback([&group] { require_subcommand(group); });
}

/// Returns the arguments that the group takes in place of an operator.
std::shared_ptr<ReplayArguments> add_replay(CLI::App& group) {
    auto arguments = std::make_shared<ReplayArguments>();
    CLI::Option* replay =
        add_word(group, "--replay", "FILE", arguments->file,
                 "Instead of an operator: MIOpenDriver, hipblaslt-bench and ckProfiler lines; - for stdin");
    add_device(group, arguments->device);
    add_size(group, "--max-seconds", arguments->max_seconds,
             "Refuse a call that is expected to take longer; by default 300")
        ->type_name("N")
        ->needs(replay);
    group.add_flag("--json", arguments->json, "Print JSON");
    for (CLI::App* command : group.get_subcommands({})) {
        command->excludes(replay);
    }
    return arguments;
}

void add_bench_group(CLI::App& group) {
    add_operators(with_subcommands(group), add_bench<run_bench>);
    const auto arguments = add_replay(group);
    group.get_option("--device")->needs("--replay");
    group.get_option("--json")->needs("--replay");
    group.callback([&group, arguments] {
        arguments->file.empty() ? require_subcommand(group) : run_replay(*arguments);
    });
}

void add_tune_group(CLI::App& group) {
    group.footer("Winners go to $TILEWORK_TUNING, or else to ~/.config/tilework/tuning.txt.");
    add_operators(with_subcommands(group), add_bench<run_tune>);
    const auto arguments = add_replay(group);
    CLI::Option* recording = add_word(group, "--recording", "FILE", arguments->file,
                                      "Instead of an operator: what TILEWORK_RECORD=FILE has recorded")
                                 ->excludes("--replay");
    for (CLI::App* command : group.get_subcommands({})) {
        command->excludes(recording)
            ->excludes(group.get_option("--device"))
            ->excludes(group.get_option("--json"));
    }
    group.callback([&group, arguments, recording] {
        arguments->file.empty()   ? require_subcommand(group)
        : recording->count() == 0 ? run_tune_replay(*arguments)
                                  : run_tune_recording(*arguments);
    });
}

void add_pack(CLI::App& command) {
    PackArguments& arguments = on_run(command, run_pack);
    command.footer("A program uses the pack if TILEWORK_PACK names it.");
    command.add_option("RECORDING", arguments.recordings, "What TILEWORK_RECORD=FILE has recorded")
        ->type_name("FILE")
        ->required();
    command
        .add_option("--target", arguments.targets,
                    "Of `tilework targets`, or as sm_90a:114 with its multiprocessors")
        ->type_name("NAME,...")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->required();
    add_word(command, "-o,--output", "FILE", arguments.output, "Where the pack goes")->required();
}

int run(int count, char** words) {
    CLI::App app("Composable tile kernels for GPUs and CPUs", "tilework");
    with_subcommands(app).set_version_flag("--version", text("tilework ", version()));
    add_listing(*app.add_subcommand("devices", "List the devices that are present"), list_devices);
    add_listing(*app.add_subcommand("targets", "List the known GPU targets"), list_targets);
    add_gemm(*app.add_subcommand("gemm", "D = epilogue(A × B), on tensors from files"));
    add_distance(*app.add_subcommand("distance", "The distances between the rows of files"));
    add_knn(*app.add_subcommand("knn", "Each query's nearest rows in a file"));
    add_conv(*app.add_subcommand("conv", "Y = epilogue(X ⋆ W) or a gradient, on tensors from files"));
    add_attention(*app.add_subcommand("attention", "softmax(Q Kᵀ) V, on tensors from files"));
    add_bench_group(*app.add_subcommand("bench", "Verify an operator on random data, then time it"));
    add_tune_group(
        *app.add_subcommand("tune", "Verify and time a problem's kernels, and remember the fastest"));
    add_pack(*app.add_subcommand("pack", "Compile a recorded run's kernels, so that it needs no compiler"));
    add_operators(with_subcommands(*app.add_subcommand("compile", "Save an operator's GPU kernels")),
                  add_compile);
    add_layout(*app.add_subcommand("layout", "Show which lane and register holds each element of a product"));

    try {
        app.parse(count, words);
    } catch (const CLI::Success& request) {
        app.exit(request);
    } catch (const CLI::ParseError& error) {
        throw InvalidArgument(text(error.what(), "\nRun with --help for the options."));
    }
    if (!std::cout.flush()) {
        throw Error("cannot write to standard output");
    }
    return status_done;
}

int fail(int status, const char* message) {
    std::cerr << "tilework: " << message << '\n';
    return status;
}

} // namespace
} // namespace tilework::cli

int main(int count, char** words) {
    namespace cli = tilework::cli;
    // At a limit on file size, a write should fail and be cleaned up after, not end the process.
    std::signal(SIGXFSZ, SIG_IGN);
    try {
        return cli::run(count, words);
    } catch (const tilework::InvalidArgument& error) {
        return cli::fail(cli::status_bad_input, error.what());
    } catch (const tilework::Unsupported& error) {
        return cli::fail(cli::status_bad_input, error.what());
    } catch (const std::bad_alloc&) {
        return cli::fail(cli::status_failed, "out of host memory");
    } catch (const std::exception& error) {
        return cli::fail(cli::status_failed, error.what());
    }
}
