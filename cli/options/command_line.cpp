// The list of subcommands, and the options of those that run no operator.
#include "options/command_line.hpp"

#include <iostream>

#include "options/operators.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"
#include "tilework/version.hpp"

namespace tilework::cli {
namespace {

void add_listing(CLI::App& command, void (*list)(bool json)) {
    const CLI::Option* json = command.add_flag("--json")->description("Print JSON");
    command.callback([json, list] { list(json->count() > 0); });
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

void add_pack(CLI::App& command) {
    PackArguments& arguments = on_run(command, run_pack);
    command.footer("A program uses the pack if TILEWORK_PACK names it.");
    command
        .add_option("RECORDING", arguments.recordings,
                    "What TILEWORK_RECORD=FILE has recorded, or an earlier pack")
        ->type_name("FILE")
        ->required();
    command
        .add_option(
            "--target", arguments.targets,
            "Of `tilework targets`, or as sm_90a:114 with its multiprocessors; by default an earlier pack's")
        ->type_name("NAME,...")
        ->delimiter(',')
        ->allow_extra_args(false);
    add_word(command, "-o,--output", "FILE", arguments.output, "Where the pack goes")->required();
}

} // namespace

void run_command_line(int count, char** words) {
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
    add_compile_group(*app.add_subcommand("compile", "Save an operator's GPU kernels"));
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
}

} // namespace tilework::cli
