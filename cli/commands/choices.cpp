// From the words on the command line to the library's values.
#include "commands/choices.hpp"

#include <charconv>
#include <cstdlib>

#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {

GemmOptions options_of(const GemmChoices& choices) {
    return {.activation = parse_optional_activation(choices.activation),
            .gated = choices.gated,
            .precision = parse_precision(choices.precision),
            .fast_accumulation = choices.fast_accumulation,
            .kernel = choices.kernel};
}

DistanceOptions options_of(const DistanceChoices& choices) {
    DistanceOptions options{.metric = parse_metric(choices.metric),
                            .precision = parse_precision(choices.precision),
                            .kernel = choices.kernel};
    if (!choices.p.empty()) {
        if (options.metric != Metric::minkowski) {
            throw InvalidArgument(
                text("-p is the power of --metric minkowski, but the metric is ", choices.metric));
        }
        options.p = parse_number(choices.p).value_or(0);
        if (!(options.p > 0)) {
            throw InvalidArgument(text("-p is ", quote(choices.p), "; it must be a number above 0, or inf"));
        }
    }
    return options;
}

std::string metric_title(const DistanceOptions& options) {
    return text(name(options.metric),
                options.metric == Metric::minkowski ? text(" (p = ", options.p, ')') : "");
}

std::optional<double> parse_number(const std::string& word) {
    char* end = nullptr;
    const double number = std::strtod(word.c_str(), &end);
    return *end == '\0' ? std::optional(number) : std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view word) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
    return error == std::errc{} && end == word.end() ? std::optional(value) : std::nullopt;
}

Activation parse_optional_activation(const std::string& word) {
    return word.empty() ? Activation::none : parse_activation(word);
}

std::size_t parse_bytes(const std::string& word, const char* flag) {
    if (word.empty()) {
        return 0;
    }
    char* end = nullptr;
    double bytes = std::strtod(word.c_str(), &end);
    std::string unit = lower_case(end);
    std::erase(unit, ' ');
    for (const std::string prefix : {"", "k", "m", "g", "t"}) {
        const bool named = unit == prefix || unit == prefix + "b" || unit == prefix + "ib";
        if (named && bytes >= 1 && bytes < 0x1p63) {
            return static_cast<std::size_t>(bytes);
        }
        bytes *= 1024;
    }
    throw InvalidArgument(text(flag, " is ", quote(word), "; it must be a size such as 512M or 1.5GiB"));
}

std::optional<DType> parse_optional_dtype(const std::string& type_name) {
    return type_name.empty() ? std::nullopt : std::optional(parse_dtype(type_name));
}

} // namespace tilework::cli
