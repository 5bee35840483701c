// Reads words and sizes, and each operator's choices.
#include "options/common.hpp"

#include "commands/choices.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

void add_activation(CLI::App& command, std::string& activation) {
    add_word(command, "--activation", "NAME", activation, "relu, gelu, gelu_tanh, silu, sigmoid or tanh");
}

} // namespace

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

} // namespace tilework::cli
