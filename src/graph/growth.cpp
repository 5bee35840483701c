// Takes in every node that an epilogue could compute, and then drops those that pass a limit or do not pay.
#include "graph/growth.hpp"

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "graph/checks.hpp"
#include "graph/functions.hpp"
#include "graph/operands.hpp"
#include "graph/writer.hpp"
#include "tilework/error.hpp"

namespace tilework::graph::detail {
namespace {

using tilework::detail::text;

/// Choosing among the members takes time that grows with the cube of their number.
constexpr std::size_t most_members = 96;

/// A node's place in the epilogue, or why it has none.
struct Verdict {
    Member member = {};
    std::string refusal = {};
};

Verdict refused(std::string reason) {
    return {.refusal = std::move(reason)};
}

class Growth {
public:
    Growth(const Flow& flow, const Product& product)
        : flow_(flow), product_(product), downstream_(flow.downstream_of(product.node)) {
        all_[product.node] = {product.frame};
        std::set<int> pending(flow.users(product.node).begin(), flow.users(product.node).end());
        // From the first to the last, so that a node's inputs have been decided.
        while (!pending.empty()) {
            const int node = pending.extract(pending.begin()).value();
            if (Verdict verdict = judge(node); verdict.refusal.empty()) {
                all_[node] = std::move(verdict.member);
                pending.insert(flow.users(node).begin(), flow.users(node).end());
            } else {
                reasons_[node] = std::move(verdict.refusal);
            }
        }
    }

    Members choose() {
        Members members = all_;
        for (std::string refusal; !(refusal = write_fusion(flow_, product_, members).refusal).empty();) {
            if (members.size() == 1) {
                throw Error(
                    text("rewrite: no call computes ", flow_[product_.node].name, " alone: ", refusal));
            }
            reasons_[members.rbegin()->first] = refusal;
            members.erase(std::prev(members.end()));
        }
        while (true) {
            Members best = members;
            for (auto member = members.rbegin(); member->first != product_.node; ++member) {
                Members rest = without(members, member->first);
                if (traffic(rest) < traffic(best) && write_fusion(flow_, product_, rest).refusal.empty()) {
                    best = std::move(rest);
                }
            }
            if (best.size() == members.size()) {
                return members;
            }
            members = std::move(best);
        }
    }

    void explain(const Members& members, std::vector<Remark>& remarks) const {
        std::set<int> left;
        for (const auto& [node, member] : members) {
            std::ranges::copy_if(flow_.users(node), std::inserter(left, left.end()),
                                 [&](int user) { return !members.contains(user); });
        }
        for (const int node : left) {
            const auto known = reasons_.find(node);
            remarks.push_back(
                {product_.node, node,
                 known != reasons_.end() ? known->second : "the call would write more than it saves"});
        }
    }

private:
    [[nodiscard]] Verdict judge(int index) const {
        const Node& node = flow_[index];
        if (!node.obstacle.empty() || node.kind == Kind::loop || node.kind == Kind::other ||
            is_product(node.kind)) {
            return refused(node.obstacle.empty() || is_product(node.kind) ? "it is not element-wise"
                                                                          : node.obstacle);
        }
        if (flow_.is_claimed(index)) {
            return refused("it is in another product's epilogue");
        }
        if (!flow_.may_meet(index, product_.node)) {
            return refused("an operation with side effects comes between");
        }
        if (all_.size() == most_members) {
            return refused(text("an epilogue has at most ", most_members, " nodes"));
        }
        const int first = *std::ranges::find_if(node.inputs, [&](int input) { return all_.contains(input); });
        const bool follows_end = std::ranges::any_of(node.inputs, [&](int input) {
            return all_.contains(input) && (is_reduction(flow_[input].kind) || is_fp8(type_of(flow_[input])));
        });
        if (follows_end) {
            return refused("it follows a reduction or a conversion to FP8, with which an epilogue ends");
        }
        if (node.place != flow_[product_.node].place) {
            return refused("it is on another device");
        }
        return is_view(node.kind)        ? judge_view(node, first)
               : is_reduction(node.kind) ? judge_reduction(node, first)
                                         : judge_step(index, first);
    }

    [[nodiscard]] Verdict judge_view(const Node& node, int input) const {
        const auto& [frame, halves] = all_.at(input);
        if (node.kind == Kind::slice) {
            return judge_slice(node, all_.at(input));
        }
        if (node.kind == Kind::transpose) {
            Frame turned;
            for (const int axis : node.axes) {
                turned.push_back(frame[axis]);
            }
            return {{turned, halves}};
        }
        const bool keeps_order = node.kind == Kind::reshape || std::ranges::is_sorted(node.axes);
        const std::optional<Frame> result = keeps_order ? reshaped(frame, node.shape) : std::nullopt;
        return result                       ? Verdict{{*result, halves}}
               : node.kind == Kind::reshape ? refused("it mixes parts of the product's axes")
                                            : refused("it repeats the product");
    }

    [[nodiscard]] Verdict judge_slice(const Node& node, Member member) const {
        const int axis = node.axes.front();
        const Digit columns = product_.whole(product_.columns());
        const Extent& half = node.shape[axis];
        if (product_.is_conv || member.halves != whole_width || member.frame[axis] != Digits{columns} ||
            half * 2 != columns.extent || (node.start != 0 && node.start != half)) {
            return refused("it takes a part that is not a half of the columns");
        }
        member.frame[axis] = half == 1 ? Digits{} : Digits{{columns.axis, 1, half}};
        return {{member.frame, node.start == 0 ? first_half : second_half}};
    }

    [[nodiscard]] bool is_magnitude(int index) const {
        const Node& node = flow_[index];
        return is_view(node.kind) || node.kind == Kind::convert
                   ? is_magnitude(node.inputs.front())
                   : node.kind == Kind::elementwise && node.function == "abs";
    }

    [[nodiscard]] Verdict judge_reduction(const Node& node, int input) const {
        const auto& [frame, halves] = all_.at(input);
        Digits kept;
        for (const int axis : other_axes(frame.size(), node.axes)) {
            kept.insert(kept.end(), frame[axis].begin(), frame[axis].end());
        }
        const Extent count = elements(node.shape);
        const bool keeps_columns =
            count * (halves == whole_width ? 1 : 2) == product_.extents[product_.columns()] &&
            std::ranges::all_of(kept, [&](const Digit& digit) { return digit.axis == product_.columns(); });
        const bool fits = node.kind == Kind::max ? kept.empty() && is_magnitude(input) : keeps_columns;
        // A sum in f64 needs an epilogue in f64.
        const bool is_precise = node.dtype != DType::f64 || flow_[product_.node].dtype == DType::f64;
        const std::optional<Frame> result = reshaped({kept}, node.shape);
        if (product_.is_conv || !fits || !is_real(node.dtype) || !is_precise || !result) {
            return refused("an epilogue reduces only a GEMM, to its largest magnitude or its columns' sums");
        }
        return {{*result, halves}};
    }

    [[nodiscard]] Verdict judge_step(int index, int first) const {
        const Node& node = flow_[index];
        if (std::string refusal = refusal_of_step(flow_, index); !refusal.empty()) {
            return refused(std::move(refusal));
        }
        const std::optional<Frame> frame = reshaped(all_.at(first).frame, node.shape);
        if (!frame) {
            return refused("it repeats the product");
        }
        Halves halves = all_.at(first).halves;
        for (const int input : node.inputs) {
            const std::optional<Frame> place = frame_of_input(node, *frame, flow_[input]);
            if (const auto member = all_.find(input); member != all_.end()) {
                if (place != member->second.frame ||
                    (halves == whole_width) != (member->second.halves == whole_width)) {
                    return refused("it combines different elements of the product");
                }
                halves = static_cast<Halves>(halves | member->second.halves);
            } else if (downstream_[input]) {
                return refused(text("it also needs ", flow_[input].name, ", which needs the product first"));
            } else if (!flow_.number(input) &&
                       (!place || !inner_rows_for(flow_, product_,
                                                  source_of(flow_, product_, {input, *place}), halves))) {
                return refused(text(flow_[input].name,
                                    " repeats along only a part of the product's rows, columns or batch"));
            }
        }
        return {{*frame, halves}};
    }

    /// Less a node and all that depend on it.
    [[nodiscard]] Members without(const Members& members, int dropped) const {
        Members rest;
        for (const auto& [node, member] : members) {
            const auto is_gone = [&](int input) { return members.contains(input) && !rest.contains(input); };
            if (node != dropped && std::ranges::none_of(flow_[node].inputs, is_gone)) {
                rest.emplace(node, member);
            }
        }
        return rest;
    }

    /// Whether some reader takes the node from memory, and could not compute it on the way.
    [[nodiscard]] bool must_be_stored(int node) const {
        return flow_[node].is_output || std::ranges::any_of(flow_.users(node), [&](int user) {
                   const Kind kind = flow_[user].kind;
                   return is_view(kind) ? must_be_stored(user)
                                        : kind == Kind::other || is_product(kind) || flow_.is_claimed(user);
               });
    }

    /// The bits that are moved for each two of the product's elements: those that the call writes, and those
    /// of the kernels that do what it leaves.
    [[nodiscard]] int traffic(const Members& members) const {
        const int reading = 2 * size_in_bits(type_of(flow_[product_.node]));
        int bits = 0;
        for (const auto& [index, member] : all_) {
            const Node& node = flow_[index];
            const int writing = size_in_bits(type_of(node)) * (member.halves == whole_width ? 2 : 1);
            if (is_view(node.kind)) {
                continue;
            }
            if (members.contains(index)) {
                bits += !is_reduction(node.kind) && is_read_outside(flow_, members, index) ? writing : 0;
            } else if (is_reduction(node.kind) || is_costly(node)) {
                bits += reading + (is_costly(node) && must_be_stored(index) ? writing : 0);
            } else if (must_be_stored(index)) {
                bits += reading + writing;
            }
        }
        return bits;
    }

    /// An activation takes time, and an added tensor traffic, in each kernel that would compute it on the
    /// way.
    [[nodiscard]] bool is_costly(const Node& node) const {
        const auto is_number = [&](int input) { return flow_.number(input).has_value(); };
        return node.kind == Kind::elementwise &&
               (find_function(node.function)->kind == Function::Class::activation ||
                node.function == "relu" ||
                (node.function == "add" && std::ranges::none_of(node.inputs, is_number)));
    }

    const Flow& flow_;
    const Product& product_;
    std::vector<bool> downstream_;
    Members all_;
    std::map<int, std::string> reasons_;
};

} // namespace

Fusion grow(Flow& flow, const Product& product, std::vector<Remark>& remarks) {
    Growth growth(flow, product);
    const Members members = growth.choose();
    Fusion fusion = write_fusion(flow, product, members).fusion;
    growth.explain(members, remarks);
    std::vector<int> claimed = fusion.epilogue;
    claimed.push_back(product.node);
    flow.claim(claimed);
    return fusion;
}

} // namespace tilework::graph::detail
