// Keeps the graph's edges in both directions.
#include "graph/flow.hpp"

#include <algorithm>

namespace tilework::graph::detail {

std::vector<bool> needed_nodes(std::span<const Node> graph, const std::vector<std::vector<int>>& reads) {
    std::vector<bool> needed(graph.size());
    std::vector<int> pending;
    for (int node = 0; node < std::ssize(graph); ++node) {
        if (graph[node].is_output || graph[node].has_effects) {
            pending.push_back(node);
        }
    }
    while (!pending.empty()) {
        const int node = pending.back();
        pending.pop_back();
        if (!needed[node]) {
            needed[node] = true;
            pending.insert(pending.end(), reads[node].begin(), reads[node].end());
        }
    }
    return needed;
}

Flow::Flow(std::span<const Node> graph) : nodes_(graph.begin(), graph.end()), claims_(graph.size(), -1) {
    int era = 0;
    for (Node& node : nodes_) {
        if (node.dtype && (node.dtype == DType::i64 || size_in_bits(*node.dtype) < 8)) {
            node.dtype.reset();
        }
        const bool is_typed =
            node.dtype && std::ranges::all_of(node.inputs, [&](int input) { return !!nodes_[input].dtype; });
        const bool is_known = node.kind != Kind::loop && node.kind != Kind::other && node.kind != Kind::input;
        if (is_known && node.obstacle.empty() && (!is_typed || node.has_effects)) {
            node.obstacle = is_typed ? "it has side effects" : "it has a tensor that tilework cannot read";
        }
        if (is_known && !node.obstacle.empty()) {
            node.kind = is_product(node.kind) || is_view(node.kind) ? Kind::other : Kind::loop;
        }
        era += node.has_effects ? 1 : 0;
        eras_.push_back(era);
    }
    link();
}

void Flow::replace_by_function(int node, std::string_view function, int argument) {
    nodes_[node].kind = Kind::elementwise;
    nodes_[node].function = function;
    nodes_[node].inputs = {argument};
}

void Flow::link() {
    std::vector<std::vector<int>> reads;
    reads.reserve(nodes_.size());
    for (const Node& node : nodes_) {
        reads.push_back(node.inputs);
    }
    needed_ = needed_nodes(nodes_, reads);
    users_.assign(nodes_.size(), {});
    for (int node = 0; node < size(); ++node) {
        for (const int input : reads[node]) {
            if (needed_[node] && (users_[input].empty() || users_[input].back() != node)) {
                users_[input].push_back(node);
            }
        }
    }
}

std::optional<double> Flow::number(int node) const {
    while (is_view(nodes_[node].kind)) {
        node = nodes_[node].inputs.front();
    }
    return nodes_[node].kind == Kind::constant ? std::optional(nodes_[node].number) : std::nullopt;
}

std::optional<Placed> Flow::behind_view(const Placed& tensor, int product) const {
    const Node& node = nodes_[tensor.node];
    if (!is_view(node.kind) || node.kind == Kind::slice || !may_meet(tensor.node, product)) {
        return std::nullopt;
    }
    const int input = node.inputs.front();
    const std::optional<Frame> frame = frame_of_input(node, tensor.frame, nodes_[input]);
    return frame ? std::optional(Placed{input, *frame}) : std::nullopt;
}

void Flow::claim(const std::vector<int>& nodes) {
    for (const int node : nodes) {
        claims_[node] = static_cast<int>(claimed_.size());
    }
    claimed_.push_back(nodes);
}

std::vector<bool> Flow::downstream_of(int node) const {
    std::vector<bool> reached(nodes_.size());
    std::vector<bool> entered(claimed_.size());
    std::vector<int> pending = {node};
    while (!pending.empty()) {
        const int next = pending.back();
        pending.pop_back();
        if (reached[next]) {
            continue;
        }
        reached[next] = true;
        pending.insert(pending.end(), users_[next].begin(), users_[next].end());
        if (const int claim = claims_[next]; claim >= 0 && !entered[claim]) {
            entered[claim] = true;
            pending.insert(pending.end(), claimed_[claim].begin(), claimed_[claim].end());
        }
    }
    return reached;
}

} // namespace tilework::graph::detail
