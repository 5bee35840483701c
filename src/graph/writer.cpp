// Turns nodes into the statements of a call, and checks the call against the library's limits.
#include "graph/writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/program.hpp"
#include "core/text.hpp"
#include "graph/functions.hpp"
#include "graph/operands.hpp"
#include "graph/script.hpp"
#include "ops/gemm/types.hpp"

namespace tilework::graph::detail {
namespace {

using tilework::detail::needs_f64;
using tilework::detail::text;

/// Each takes registers and shared memory from the mainloop.
constexpr int most_stores = 3;
constexpr int most_matrices = 4;
/// A step may bring a number or an operand with it, and the scales add a few.
constexpr int most_steps = tilework::detail::max_epilogue_steps / 2 - 8;

std::string number_text(double number) {
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

class Writer {
public:
    Writer(const Flow& flow, const Product& product, const Members& members, std::set<int> side_work)
        : flow_(flow), product_(product), members_(members), side_work_(std::move(side_work)),
          results_(results_of(flow, members)) {
        for (const auto& [node, member] : members) {
            is_gated_ = is_gated_ || (member.halves != whole_width && !is_view(flow[node].kind));
        }
    }

    Draft write() {
        write_options();
        write_results();
        check_types();
        if (matrices() > most_matrices ||
            std::ssize(operands_) * (is_gated_ ? 2 : 1) + 4 > tilework::detail::max_epilogue_operands) {
            refuse(
                text("the epilogue would read more than ", most_matrices, " matrices, or too many operands"));
        }
        if (steps_ > most_steps) {
            refuse(text("the epilogue would have more than ", most_steps, " steps"));
        }
        if (draft_.refusal.empty()) {
            place_tensors();
        }
        return draft_;
    }

    /// The operands with a value for each element.
    [[nodiscard]] int matrices() const {
        const Extent all = elements(flow_[product_.node].shape);
        return static_cast<int>(std::ranges::count_if(operands_, [&](const Operand& operand) {
            return elements(flow_[operand.source.node].shape) * (operand.halves == whole_width ? 1 : 2) ==
                   all;
        }));
    }

private:
    struct Operand {
        Placed source;
        Halves halves;
        friend bool operator==(const Operand&, const Operand&) = default;
    };

    /// A value of the whole width is computed for each half of a gated product: `part` says which.
    struct Value {
        Placed placed;
        Halves halves;
        int part;
        friend bool operator==(const Value&, const Value&) = default;
    };

    void refuse(const std::string& reason) {
        draft_.refusal = draft_.refusal.empty() ? reason : draft_.refusal;
    }

    template <class... Words>
    void say(const Words&... words) {
        draft_.fusion.call += text(draft_.fusion.call.empty() ? "" : "; ", words...);
    }

    void write_options() {
        const Node& node = flow_[product_.node];
        say(product_.is_conv ? "conv " : "gemm ", script_version);
        if (node.precision != Precision::f32) {
            say("precision ", name(node.precision));
        }
        if (node.fast_accumulation && !product_.is_conv) {
            say("fast_accumulation");
        }
        if (is_gated_) {
            say("gated");
        }
        for (const auto& [label, factor] : {std::pair("scale_a ", 0), std::pair("scale_b ", 1)}) {
            if (product_.factors[factor].scale) {
                say(label, "t", first_operand_++);
            } else if (product_.factors[factor].number != 1) {
                say(label, number_text(product_.factors[factor].number));
            }
        }
        for (const auto& [label, side] : {std::pair("rows ", 0), std::pair("columns ", 1)}) {
            if (const std::optional<Cut>& cut = product_.cuts.at(side)) {
                say(label, cut->start, " ", product_.extents[product_.rows() + side].factor);
                if (!members_.contains(cut->node)) {
                    refuse("the call computes only a slice of the product");
                }
            }
        }
        if (product_.is_conv) {
            write_geometry(node.convolution);
        }
    }

    void write_geometry(const Convolution& conv) {
        const auto list = [&](const char* label, const std::vector<std::int64_t>& values) {
            say(label);
            for (const std::int64_t value : values) {
                draft_.fusion.call += text(" ", value);
            }
        };
        list("stride", conv.stride);
        list("padding", conv.padding);
        list("padding_after", conv.padding_after);
        list("dilation", conv.dilation);
        say("groups ", conv.groups);
        if (conv.transposed) {
            say("transposed");
            list("output_padding", conv.output_padding);
        }
    }

    /// Reductions come first, so that the last statement is a store.
    void write_results() {
        std::vector<int> stored;
        for (const int node : results_) {
            if (!is_reduction(flow_[node].kind)) {
                stored.push_back(node);
                continue;
            }
            const int input = flow_[node].inputs.front();
            if (is_gated_ && members_.at(input).halves == whole_width) {
                refuse("a gated product reduces only what it has gated");
            }
            const std::string value = member_value(input, 0);
            say(flow_[node].kind == Kind::max ? "amax y" : "column_sums y", output_of(node), " ", value);
        }
        std::ranges::stable_partition(stored,
                                      [&](int node) { return members_.at(node).halves != both_halves; });
        int stores = 0;
        for (const int node : stored) {
            const bool in_halves = is_gated_ && members_.at(node).halves == whole_width;
            for (int part = 0; part < (in_halves ? 2 : 1); ++part, ++stores) {
                const std::string value = member_value(node, part, true);
                say("store y", output_of(node), in_halves ? text(".", part) : "", " ", value);
            }
        }
        const auto reductions = static_cast<int>(results_.size() - stored.size());
        if (product_.is_conv && results_.size() > 1) {
            refuse("a convolution has only one output");
        } else if (stores == 0) {
            refuse("a call stores at least one matrix");
        } else if (stores > most_stores || reductions > 2) {
            refuse(text("the call would store more than ", most_stores, " matrices or 2 reductions"));
        } else if (is_gated_ && members_.at(stored.back()).halves != both_halves) {
            refuse("the two halves of the columns do not meet");
        }
    }

    [[nodiscard]] std::ptrdiff_t output_of(int node) const {
        return std::ranges::find(results_, node) - results_.begin();
    }

    void check_types() {
        bool is_wide = needs_f64(type_of(flow_[product_.factors[0].values.node]));
        bool has_narrow_store = false;
        for (const int node : results_) {
            const DType dtype = type_of(flow_[node]);
            is_wide = is_wide || (!is_reduction(flow_[node].kind) && needs_f64(dtype));
            has_narrow_store =
                has_narrow_store || (!is_reduction(flow_[node].kind) && size_in_bits(dtype) < 32);
            if (dtype == DType::i32 && flow_[product_.node].dtype != DType::i32) {
                refuse("only a product of integers stores i32");
            }
        }
        if (is_wide && (has_narrow_store || rounds_to_f32_)) {
            refuse("an epilogue in f64 does not round to a narrower type before its end, nor store one under "
                   "32 bits");
        } else if (!is_wide && computes_wide_) {
            refuse("an epilogue is in f64 only if its factors or a result are f64 or i32");
        }
    }

    std::string member_value(int node, int part, bool is_stored = false) {
        const Member& member = members_.at(node);
        // The store rounds.
        if (is_stored && flow_[node].kind == Kind::convert) {
            note_absorbed(node);
            return member_value(flow_[node].inputs.front(), part);
        }
        return value_of({{node, member.frame}, member.halves, member.halves == whole_width ? part : 0});
    }

    std::string value_of(const Value& value) {
        const auto known = std::ranges::find(values_, value, &std::pair<Value, std::string>::first);
        if (known != values_.end()) {
            return known->second;
        }
        std::string word = compute(value);
        values_.emplace_back(value, word);
        return word;
    }

    std::string compute(const Value& value) {
        const int index = value.placed.node;
        const Node& node = flow_[index];
        if (index == product_.node) {
            return value.part == 0 ? "acc" : "acc.1";
        }
        if (const std::optional<double> number = flow_.number(index)) {
            return number_text(*number);
        }
        if (!members_.contains(index)) {
            const Placed source = source_of(flow_, product_, value.placed);
            if (!side_work_.contains(source.node) || is_view(flow_[source.node].kind)) {
                return operand({source, value.halves}, value.part);
            }
            if (source.node != index) {
                return value_of({source, value.halves, value.part});
            }
        }
        if (node.kind == Kind::slice) {
            return member_value(node.inputs.front(), value.halves == second_half ? 1 : 0);
        }
        if (is_view(node.kind)) {
            return member_value(node.inputs.front(), value.part);
        }
        note_absorbed(index);
        std::vector<std::string> arguments;
        arguments.reserve(node.inputs.size());
        for (const int input : node.inputs) {
            arguments.push_back(argument(value, input));
        }
        return node.kind == Kind::convert ? converted(node, arguments.front()) : applied(node, arguments);
    }

    std::string argument(const Value& user, int input) {
        if (members_.contains(input)) {
            return member_value(input, user.part);
        }
        const std::optional<Frame> frame =
            frame_of_input(flow_[user.placed.node], user.placed.frame, flow_[input]);
        if (!frame) {
            refuse("an operand's extents are not known to be the product's");
        }
        return frame ? value_of({{input, *frame}, user.halves, user.part}) : "0";
    }

    std::string converted(const Node& node, const std::string& argument) {
        const DType from = type_of(flow_[node.inputs.front()]);
        rounds_to_f32_ = rounds_to_f32_ || (from == DType::f64 && node.dtype != DType::f64);
        const bool is_exact = size_in_bits(from) == 8 && from != DType::e8m0;
        return is_exact ? argument : rounded(argument, type_of(node));
    }

    std::string rounded(const std::string& word, DType dtype) {
        return dtype == DType::f16 || dtype == DType::bf16 ? step(text("round_to_", name(dtype), " ", word))
                                                           : word;
    }

    std::string applied(const Node& node, std::vector<std::string> arguments) {
        const Function& function = *find_function(node.function);
        computes_wide_ = computes_wide_ || needs_f64(type_of(node));
        if (function.kind == Function::Class::comparison) {
            // A comparison tells a number from its neighbour, so it must see each as the graph would round
            // it.
            for (std::size_t index = 0; index < arguments.size(); ++index) {
                const DType dtype = type_of(flow_[node.inputs[index]]);
                const bool is_rounded = arguments[index].starts_with('t') || flow_.number(node.inputs[index]);
                arguments[index] = is_rounded ? arguments[index] : rounded(arguments[index], dtype);
                computes_wide_ = computes_wide_ || needs_f64(dtype);
                rounds_to_f32_ = rounds_to_f32_ || (dtype == DType::f32 && !is_rounded);
            }
        }
        std::string_view steps = quantises(node) ? "multiply x divide 1 y" : function.steps;
        const std::string result = expanded(steps, arguments);
        return node.dtype == DType::i32 && function.kind == Function::Class::arithmetic ? wrapped(result)
                                                                                        : result;
    }

    /// A division by one scale, on the way to FP8 alone. One reciprocal then serves all elements, as in XLA.
    [[nodiscard]] bool quantises(const Node& node) const {
        const auto is_narrow = [&](int result) {
            return is_reduction(flow_[result].kind) || is_fp8(type_of(flow_[result]));
        };
        int divisor = node.inputs.back();
        while (flow_[divisor].kind == Kind::broadcast) {
            divisor = flow_[divisor].inputs.front();
        }
        return node.function == "divide" && elements(flow_[divisor].shape) == 1 &&
               std::ranges::all_of(results_, is_narrow);
    }

    /// Takes one term from the front of `steps`.
    std::string expanded(std::string_view& steps, const std::vector<std::string>& arguments) {
        std::string word(steps.substr(0, steps.find(' ')));
        steps.remove_prefix(std::min(word.size() + 1, steps.size()));
        if (word.size() == 1) {
            return word[0] >= 'x' ? arguments.at(word[0] - 'x') : word;
        }
        const int arity =
            std::ranges::find(tilework::detail::operations(), word, &tilework::detail::OperationInfo::name)
                ->arity;
        for (int index = 0; index < arity; ++index) {
            word += text(" ", expanded(steps, arguments));
        }
        return step(word);
    }

    /// Modulo 2^32, as an i32. In f64, adding 1.5 · 2^84 rounds to a multiple of 2^32.
    std::string wrapped(const std::string& word) {
        std::string_view steps = "subtract x subtract add add x y z z";
        return expanded(steps, {word, "0.5", number_text(0x1.8p84)});
    }

    std::string step(const std::string& words) {
        std::string name = text("v", steps_++);
        say(name, " ", words);
        return name;
    }

    std::string operand(const Operand& wanted, int part) {
        const std::ptrdiff_t index = std::ranges::find(operands_, wanted) - operands_.begin();
        if (index == std::ssize(operands_)) {
            operands_.push_back(wanted);
        }
        return text("t", first_operand_ + index,
                    is_gated_ && wanted.halves == whole_width ? text(".", part) : "");
    }

    void note_absorbed(int node) {
        if (std::ranges::count(draft_.fusion.epilogue, node) == 0) {
            draft_.fusion.epilogue.push_back(node);
        }
    }

    void place_tensors() {
        Extent inner_rows;
        for (const auto& [source, halves] : operands_) {
            inner_rows =
                inner_rows == 1 ? inner_rows_for(flow_, product_, source, halves).value_or(1) : inner_rows;
        }
        Fusion& fusion = draft_.fusion;
        const auto add = [&](std::vector<View>& views, const std::optional<View>& view) {
            if (!view) {
                refuse("the tensors repeat along different parts of the product's axes");
            }
            views.push_back(view.value_or(View{}));
        };
        for (int side = 0; side < 2; ++side) {
            const Placed& values = product_.factors[side].values;
            add(fusion.inputs,
                view_as(values, type_of(flow_[values.node]), product_.factor_axes(side, inner_rows)));
        }
        for (int side = 0; side < 2; ++side) {
            const Factor& factor = product_.factors[side];
            if (factor.scale) {
                add(fusion.inputs, product_.scale_view(flow_, side, inner_rows));
            }
            fusion.prologue.insert(fusion.prologue.end(), factor.absorbed.begin(), factor.absorbed.end());
        }
        for (const auto& [source, halves] : operands_) {
            add(fusion.inputs, view_in(flow_, product_, source, halves, inner_rows));
        }
        for (const int node : results_) {
            const auto& [frame, halves] = members_.at(node);
            std::optional<View> view = view_in(flow_, product_, {node, frame}, halves, inner_rows);
            if (view && is_reduction(flow_[node].kind)) {
                view->shape = flow_[node].kind == Kind::max ? Shape{} : Shape{view->shape.back()};
                view->dtype = view->dtype == DType::f64 ? DType::f64 : DType::f32;
                note_absorbed(node);
            }
            add(fusion.outputs, view);
        }
        fusion.product = product_.node;
        std::ranges::sort(fusion.prologue);
        std::ranges::sort(fusion.epilogue);
    }

    const Flow& flow_;
    const Product& product_;
    const Members& members_;
    std::set<int> side_work_;
    std::vector<int> results_;
    bool is_gated_ = false;

    Draft draft_;
    std::vector<std::pair<Value, std::string>> values_;
    std::vector<Operand> operands_;
    int first_operand_ = 2;
    int steps_ = 0;
    bool computes_wide_ = false;
    bool rounds_to_f32_ = false;
};

} // namespace

Draft write_fusion(const Flow& flow, const Product& product, const Members& members) {
    Writer plain(flow, product, members, {});
    Writer with_side_work(flow, product, members, side_work(flow, product, members));
    Draft without = plain.write();
    Draft with = with_side_work.write();
    // Reading a matrix costs an epilogue more than it does an element-wise kernel.
    const bool pays = with_side_work.matrices() <= std::max(plain.matrices(), 2);
    return with.refusal.empty() && pays ? std::move(with) : std::move(without);
}

} // namespace tilework::graph::detail
