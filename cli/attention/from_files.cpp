// `tilework attention`: attention on tensors from files.
#include "attention/call.hpp"
#include "commands/choices.hpp"
#include "commands/file_job.hpp"
#include "commands/inputs.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"
#include "verify/attention_reference.hpp"

namespace tilework::cli {
namespace {

class LoadedAttention final : public FileJob {
public:
    explicit LoadedAttention(const AttentionArguments& arguments)
        : q_(read(arguments.q, arguments)), k_(read(arguments.k, arguments)),
          v_(read(arguments.v, arguments)), options_(read_options(arguments)),
          output_(q_.dtype(), attention_shape(q_, k_, v_, options_)) {}

    [[nodiscard]] std::string title() const override {
        return text("attention of ", shape_and_type(q_), " to ", shape_and_type(k_));
    }

    [[nodiscard]] const Array& output() const override { return output_; }

    [[nodiscard]] Plan plan(Device device) const override {
        AttentionCall on_device = call();
        on_device.options.device = device;
        return on_device.plan();
    }

    [[nodiscard]] Verdict verdict_on(const Tensor& result, bool /*from_cpu*/) const override {
        return judge(result, attention_references(call()).front());
    }

private:
    Tensor read(const std::string& file, const AttentionArguments& arguments) {
        return inputs_.read_as(file, parse_optional_dtype(arguments.choices.dtype));
    }

    AttentionOptions read_options(const AttentionArguments& arguments) {
        const auto as_stored = [&](const std::string& file) {
            return file.empty() ? std::nullopt : std::optional(inputs_.read_as(file, std::nullopt));
        };
        AttentionOptions options = options_of(arguments.choices);
        options.mask = as_stored(arguments.mask);
        if (options.mask && is_wide_float(options.mask->dtype()) && options.mask->dtype() != q_.dtype()) {
            options.mask =
                inputs_.read_as(arguments.mask, q_.dtype() == DType::f64 ? DType::f64 : DType::f32);
        }
        options.cu_seqlens_q = as_stored(arguments.cu_seqlens_q);
        options.cu_seqlens_k = as_stored(arguments.cu_seqlens_k);
        options.page_table = as_stored(arguments.page_table);
        return options;
    }

    [[nodiscard]] AttentionCall call() const { return {q_, k_, v_, output_.tensor(), options_}; }

    Inputs inputs_{std::nullopt};
    Tensor q_;
    Tensor k_;
    Tensor v_;
    AttentionOptions options_;
    Array output_;
};

} // namespace

AttentionOptions options_of(const AttentionChoices& choices) {
    AttentionOptions options{.causal = choices.causal,
                             .corner = choices.bottom_right ? Corner::bottom_right : Corner::top_left,
                             .kernel = choices.kernel};
    if (!choices.scale.empty()) {
        options.scale = parse_number(choices.scale);
        if (!options.scale) {
            throw InvalidArgument(text("--scale is ", quote(choices.scale), "; it must be a number"));
        }
    }
    if (const std::string_view window = choices.window; !window.empty()) {
        const auto reach = [&](std::string_view word) {
            const std::optional<std::int64_t> keys = parse_integer(word);
            if (!keys || *keys < -1) {
                throw InvalidArgument(
                    text("--window is ", quote(choices.window),
                         "; it must be LEFT,RIGHT or one number for both, with -1 for no limit"));
            }
            return *keys < 0 ? std::nullopt : keys;
        };
        const std::size_t comma = window.find(',');
        options.window_left = reach(window.substr(0, comma));
        options.window_right = reach(comma == std::string_view::npos ? window : window.substr(comma + 1));
    }
    return options;
}

void run_attention(const AttentionArguments& arguments) {
    run_file_job({.command = "attention", .tensor = "o", .result = "the output"}, arguments,
                 arguments.choices.explain, [&] { return std::make_unique<LoadedAttention>(arguments); });
}

} // namespace tilework::cli
