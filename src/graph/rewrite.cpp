// The rewriter's steps, and the order of the graph that it leaves.
#include <algorithm>
#include <functional>
#include <queue>

#include "graph/activations.hpp"
#include "graph/checks.hpp"
#include "graph/growth.hpp"
#include "tilework/error.hpp"

namespace tilework::graph {
namespace detail {
namespace {

/// The rewritten graph, in which a fusion's product stands for its call and for each of its results.
class Schedule {
public:
    Schedule(std::span<const Node> graph, const std::vector<Fusion>& fusions)
        : graph_(graph), reads_(graph.size()), users_(graph.size()), is_result_(graph.size()) {
        for (std::size_t node = 0; node < graph.size(); ++node) {
            reads_[node] = graph[node].inputs;
        }
        for (const Fusion& fusion : fusions) {
            for (const View& output : fusion.outputs) {
                reads_[output.node] = {fusion.product};
                is_result_[output.node] = true;
            }
            reads_[fusion.product].clear();
            is_result_[fusion.product] = false;
            for (const View& input : fusion.inputs) {
                reads_[fusion.product].push_back(input.node);
            }
        }
        sort();
    }

    [[nodiscard]] std::vector<int> order() const {
        std::vector<int> nodes;
        std::ranges::copy_if(sorted_, std::back_inserter(nodes), [&](int node) { return !is_result_[node]; });
        return nodes;
    }

    /// An operand that lies as the only output does, in memory of its own that nothing reads afterwards.
    [[nodiscard]] std::optional<int> overwritable(const Fusion& fusion) const {
        for (int index = 2; fusion.outputs.size() == 1 && index < std::ssize(fusion.inputs); ++index) {
            const int node = fusion.inputs[index].node;
            const Kind kind = graph_[node].kind;
            View as_output = fusion.inputs[index];
            as_output.node = fusion.outputs.front().node;
            const bool owns_memory =
                !is_view(kind) && kind != Kind::input && kind != Kind::constant && kind != Kind::other;
            if (owns_memory && as_output == fusion.outputs.front() &&
                std::ranges::count(fusion.inputs, node, &View::node) == 1 &&
                is_dead_after(node, fusion.product, true)) {
                return index;
            }
        }
        return std::nullopt;
    }

private:
    /// Nodes keep their order unless one must wait. So none passes an operation with effects, since no fusion
    /// spans one.
    void sort() {
        const std::vector<bool> needed = needed_nodes(graph_, reads_);
        std::vector<std::size_t> missing(graph_.size());
        std::priority_queue<int, std::vector<int>, std::greater<>> ready;
        for (int node = 0; node < std::ssize(graph_); ++node) {
            if (needed[node]) {
                missing[node] = reads_[node].size();
                for (const int input : reads_[node]) {
                    users_[input].push_back(node);
                }
                if (missing[node] == 0) {
                    ready.push(node);
                }
            }
        }
        places_.resize(graph_.size());
        while (!ready.empty()) {
            const int node = ready.top();
            ready.pop();
            places_[node] = sorted_.size();
            sorted_.push_back(node);
            for (const int user : users_[node]) {
                if (--missing[user] == 0) {
                    ready.push(user);
                }
            }
        }
        if (std::ssize(sorted_) != std::ranges::count(needed, true)) {
            throw Error("rewrite: the fusions form a cycle, which is a fault in tilework");
        }
    }

    [[nodiscard]] bool is_dead_after(int node, int call, bool is_read_by_call) const {
        return !graph_[node].is_output && std::ranges::all_of(users_[node], [&](int user) {
            const Kind kind = graph_[user].kind;
            return user == call ? is_read_by_call
                   : is_view(kind)
                       ? is_dead_after(user, call, false)
                       : is_result_of(user, node) || (kind != Kind::other && places_[user] < places_[call]);
        });
    }

    /// A fusion's other results only stand after its product. They do not read it.
    [[nodiscard]] bool is_result_of(int node, int product) const {
        return is_result_[node] && reads_[node].front() == product;
    }

    std::span<const Node> graph_;
    std::vector<std::vector<int>> reads_;
    std::vector<std::vector<int>> users_;
    std::vector<bool> is_result_;
    std::vector<int> sorted_;
    std::vector<std::size_t> places_;
};

} // namespace
} // namespace detail

Rewrite rewrite(std::span<const Node> graph) {
    detail::check_graph(graph);
    detail::Flow flow(graph);
    Rewrite result;
    std::vector<detail::Product> products;
    for (int node = 0; node < flow.size(); ++node) {
        if (detail::is_product(graph[node].kind) && flow.is_needed(node)) {
            products.push_back(detail::normalise(flow, node));
        }
    }
    detail::recognise_activations(flow);
    for (const detail::Product& product : products) {
        if (product.refusal.empty()) {
            flow.set_inputs(product.node, product.reads());
        }
    }
    flow.link();
    for (detail::Product& product : products) {
        if (product.refusal.empty()) {
            detail::absorb_slices(flow, product);
            result.remarks.insert(result.remarks.end(), product.remarks.begin(), product.remarks.end());
            result.fusions.push_back(detail::grow(flow, product, result.remarks));
        } else {
            result.remarks.push_back({product.node, product.node, product.refusal});
        }
    }
    const detail::Schedule schedule(graph, result.fusions);
    result.order = schedule.order();
    for (Fusion& fusion : result.fusions) {
        fusion.overwrites = schedule.overwritable(fusion);
    }
    return result;
}

} // namespace tilework::graph
