// From the words on the command line to the library's values.
#include "commands/gemm_choices.hpp"

namespace tilework::cli {

GemmOptions options_of(const GemmChoices& choices) {
    return {.activation =
                choices.activation.empty() ? Activation::none : parse_activation(choices.activation),
            .gated = choices.gated,
            .precision = parse_precision(choices.precision),
            .fast_accumulation = choices.fast_accumulation,
            .kernel = choices.kernel};
}

std::optional<DType> parse_optional_dtype(const std::string& type_name) {
    return type_name.empty() ? std::nullopt : std::optional(parse_dtype(type_name));
}

} // namespace tilework::cli
