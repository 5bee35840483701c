// The options of `bench`, `tune` and `compile`, which make a problem up from its sizes.
#include "options/operators.hpp"

namespace tilework::cli {
namespace {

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

} // namespace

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

void add_compile_group(CLI::App& group) {
    add_operators(with_subcommands(group), add_compile);
}

} // namespace tilework::cli
