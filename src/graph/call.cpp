// Reads the text of a call once, and plans it for each set of tensors.
#include <algorithm>
#include <charconv>

#include "core/expression_node.hpp"
#include "core/matrix.hpp"
#include "core/text.hpp"
#include "graph/script.hpp"
#include "ops/gemm/call.hpp"
#include "ops/planner.hpp"
#include "tilework/conv.hpp"
#include "tilework/error.hpp"
#include "tilework/graph.hpp"

namespace tilework::detail {

struct CallScript {
    struct Term {
        /// 'a' for the accumulator, 't', 'y' or 'v', or 0 for a number.
        char kind = 0;
        std::size_t index = 0;
        std::optional<int> half = std::nullopt;
        double number = 1;
    };

    struct Step {
        Operation operation;
        std::array<Term, 2> arguments;
    };

    struct Output {
        Sink::Kind kind;
        Term tensor;
        Term value;
    };

    bool is_conv = false;
    GemmOptions gemm = {};
    ConvOptions conv = {};
    std::array<Term, 2> scales = {};
    /// The start and the length of the part of a's rows, and of b's columns, that is multiplied.
    std::array<std::optional<std::array<std::int64_t, 2>>, 2> cuts = {};
    std::vector<Step> steps = {};
    std::vector<Output> outputs = {};
    std::size_t input_count = 2;
    std::size_t output_count = 0;
};

namespace {

using Term = CallScript::Term;
using Words = std::vector<std::string_view>;

Words split(std::string_view whole, std::string_view separator) {
    Words parts;
    for (std::size_t end = 0; end != std::string_view::npos;
         whole.remove_prefix(std::min(whole.size(), parts.back().size() + separator.size()))) {
        end = whole.find(separator);
        parts.push_back(whole.substr(0, end));
    }
    return parts;
}

class Reader {
public:
    explicit Reader(std::string_view text) {
        const Words statements = split(text, "; ");
        statement_ = statements.front();
        const Words title = split(statement_, " ");
        require(title.size() == 2 && (title[0] == "gemm" || title[0] == "conv"));
        if (title[1] != graph::detail::script_version) {
            throw Unsupported(detail::text("call: its format has version ", title[1],
                                           ", and this tilework reads ", graph::detail::script_version,
                                           "; compile the program again"));
        }
        script.is_conv = title[0] == "conv";
        for (const std::string_view statement : std::span(statements).subspan(1)) {
            statement_ = statement;
            read(split(statement, " "));
        }
        const std::size_t most = script.is_conv ? 1 : max_taps + 1;
        require(statement_.starts_with("store ") && script.outputs.size() <= most);
    }

    CallScript script;

private:
    void require(bool holds) const {
        if (!holds) {
            throw InvalidArgument(text("call: \"", statement_, "\" is not what the rewriter writes"));
        }
    }

    template <class Number>
    [[nodiscard]] Number number(std::string_view word) const {
        Number value{};
        const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
        require(error == std::errc{} && end == word.end());
        return value;
    }

    Term term(std::string_view word, std::string_view kinds) {
        if (word.empty() || kinds.find(word.front()) == std::string_view::npos) {
            require(kinds != "y");
            return {.number = number<double>(word)};
        }
        Term found{.kind = word.front()};
        if (word.ends_with(".0") || word.ends_with(".1")) {
            require(script.gemm.gated);
            found.half = word.back() - '0';
            word.remove_suffix(2);
        }
        found.index = word == "acc" ? 0 : number<std::uint8_t>(word.substr(1));
        require(found.kind != 'v' || found.index < script.steps.size());
        if (found.kind == 't' || found.kind == 'y') {
            std::size_t& count = found.kind == 't' ? script.input_count : script.output_count;
            count = std::max(count, found.index + 1);
        }
        return found;
    }

    bool read_geometry(const Words& words) {
        ConvOptions& conv = script.conv;
        for (const auto& [label, values] :
             {std::pair("stride", &conv.stride), std::pair("padding", &conv.padding),
              std::pair("padding_after", &conv.padding_after), std::pair("dilation", &conv.dilation),
              std::pair("output_padding", &conv.output_padding)}) {
            if (words[0] == label) {
                for (const std::string_view word : std::span(words).subspan(1)) {
                    values->push_back(number<std::int64_t>(word));
                }
                return true;
            }
        }
        if (words[0] == "groups" && words.size() == 2) {
            conv.groups = number<std::int64_t>(words[1]);
            return true;
        }
        conv.transposed = conv.transposed || statement_ == "transposed";
        return statement_ == "transposed";
    }

    void read(const Words& words) {
        const std::string_view first = words[0];
        const bool is_gemm = !script.is_conv;
        if (first == text("v", script.steps.size()) && words.size() > 2) {
            const auto functions = operations().subspan(static_cast<std::size_t>(Operation::add));
            const auto function = std::ranges::find(functions, words[1], &OperationInfo::name);
            require(function != functions.end() && std::ssize(words) == 2 + function->arity);
            script.steps.push_back({function->operation, {term(words[2], "atv"), term(words.back(), "atv")}});
        } else if ((first == "store" || first == "amax" || first == "column_sums") && words.size() == 3) {
            const Sink::Kind kind = first == "store"  ? Sink::Kind::store
                                    : first == "amax" ? Sink::Kind::amax
                                                      : Sink::Kind::column_sums;
            script.outputs.push_back({kind, term(words[1], "y"), term(words[2], "atv")});
        } else if (first == "precision" && words.size() == 2) {
            script.gemm.precision = script.conv.precision = parse_precision(words[1]);
        } else if (is_gemm && (first == "scale_a" || first == "scale_b") && words.size() == 2) {
            script.scales.at(first == "scale_a" ? 0 : 1) = term(words[1], "t");
        } else if (is_gemm && (first == "rows" || first == "columns") && words.size() == 3) {
            script.cuts.at(first == "rows" ? 0 : 1) = {number<std::int64_t>(words[1]),
                                                       number<std::int64_t>(words[2])};
        } else if (is_gemm && (statement_ == "gated" || statement_ == "fast_accumulation")) {
            (statement_ == "gated" ? script.gemm.gated : script.gemm.fast_accumulation) = true;
        } else {
            require(script.is_conv && read_geometry(words));
        }
    }

    std::string_view statement_;
};

/// Along one of the last two axes. A tensor with one element there is the same in every part.
Tensor narrowed(const Tensor& whole, int from_end, std::int64_t start, std::int64_t length) {
    const int axis = whole.rank() - from_end;
    if (axis < 0 || whole.shape()[axis] == 1) {
        return whole;
    }
    Dimensions shape = whole.shape();
    if (start < 0 || length < 0 || start > shape[axis] - length) {
        throw InvalidArgument(text("call: it takes ", length, " from ", start, " on, of ", to_string(shape)));
    }
    shape[axis] = length;
    const std::int64_t offset = start * whole.strides()[axis] * size_in_bytes(whole.dtype());
    return {detail::advanced(whole.data(), offset), whole.dtype(), shape, whole.strides(), whole.device()};
}

Tensor part_of(const Tensor& whole, std::optional<int> half) {
    const std::int64_t length = whole.rank() == 0 ? 0 : whole.shape()[whole.rank() - 1] / 2;
    return half ? narrowed(whole, 1, *half * length, length) : whole;
}

/// The script's values on one set of inputs.
class Values {
public:
    Values(const CallScript& script, std::span<const Tensor> inputs)
        : inputs_(inputs), operands_(2 * inputs.size()) {
        steps_.reserve(script.steps.size());
        for (const auto& [operation, arguments] : script.steps) {
            steps_.push_back(combine(operation, of(arguments[0]), of(arguments[1])));
        }
    }

    Expression of(const Term& term) {
        if (term.kind == 0 || term.kind == 'v') {
            return term.kind == 0 ? Expression(term.number) : steps_[term.index];
        }
        if (term.kind == 'a') {
            return term.half == 1 ? second_half_ : acc;
        }
        Expression& operand = operands_[2 * term.index + term.half.value_or(0)];
        if (operand.node() == nullptr) {
            operand = part_of(inputs_[term.index], term.half);
        }
        return operand;
    }

private:
    std::span<const Tensor> inputs_;
    std::vector<Expression> operands_;
    std::vector<Expression> steps_;
    Expression second_half_ = second_half();
};

} // namespace
} // namespace tilework::detail

namespace tilework::graph {

Call::Call(std::string_view text)
    : script_(std::make_shared<const tilework::detail::CallScript>(tilework::detail::Reader(text).script)) {}

Plan Call::plan(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                std::optional<Device> device) const {
    using namespace tilework::detail;
    const CallScript& script = *script_;
    if (inputs.size() != script.input_count || outputs.size() != script.output_count) {
        throw InvalidArgument(text("call: it has ", inputs.size(), " inputs and ", outputs.size(),
                                   " outputs; it needs ", script.input_count, " and ", script.output_count));
    }
    Values values(script, inputs);
    std::vector<Tap> taps;
    taps.reserve(script.outputs.size());
    for (const auto& [kind, tensor, value] : script.outputs) {
        taps.push_back({kind, values.of(value), part_of(outputs[tensor.index], tensor.half)});
    }
    const Tap& d = taps.back();
    if (script.is_conv) {
        ConvOptions options = script.conv;
        options.epilogue = d.value;
        options.device = device;
        return plan_conv(inputs[0], inputs[1], d.tensor, options);
    }
    const auto cut = [&](int side, const Tensor& tensor) {
        const auto& part = script.cuts.at(side);
        return part ? narrowed(tensor, 2 - side, (*part)[0], (*part)[1]) : tensor;
    };
    const auto scale = [&](int side) {
        const Term& term = script.scales.at(side);
        return term.kind == 't' ? Scale(cut(side, inputs[term.index])) : Scale(term.number);
    };
    GemmOptions options = script.gemm;
    options.epilogue = d.value;
    options.scale_a = scale(0);
    options.scale_b = scale(1);
    options.device = device;
    const std::span<const Tap> further(taps.data(), taps.size() - 1);
    return make_plan(std::make_unique<GemmCall>(check_call(cut(0, inputs[0]), cut(1, inputs[1]), nullptr,
                                                           d.tensor, options, further)),
                     options);
}

} // namespace tilework::graph
