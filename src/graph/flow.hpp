// The graph as the rewriter works on it: who reads what, and what each fusion has claimed.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/frames.hpp"
#include "ops/gemm/types.hpp"

namespace tilework::graph::detail {

constexpr bool is_view(Kind kind) {
    return kind == Kind::reshape || kind == Kind::transpose || kind == Kind::broadcast || kind == Kind::slice;
}

constexpr bool is_product(Kind kind) {
    return kind == Kind::dot || kind == Kind::conv;
}

constexpr bool is_reduction(Kind kind) {
    return kind == Kind::sum || kind == Kind::max;
}

constexpr bool is_real(std::optional<DType> dtype) {
    return dtype && tilework::detail::is_real(*dtype);
}

/// Of a node that has been found to have one.
inline DType type_of(const Node& node) {
    return node.dtype.value_or(DType::i64);
}

/// Marks what the outputs and the effects need. `reads` gives each node's inputs.
std::vector<bool> needed_nodes(std::span<const Node> graph, const std::vector<std::vector<int>>& reads);

class Flow {
public:
    /// A node with an obstacle, or with a tensor that tilework cannot read, counts as `other`.
    explicit Flow(std::span<const Node> graph);

    [[nodiscard]] const Node& operator[](int node) const { return nodes_[node]; }
    [[nodiscard]] int size() const { return static_cast<int>(nodes_.size()); }

    /// These two change what a node reads, which shows in `users` after `link`.
    void replace_by_function(int node, std::string_view function, int argument);
    void set_inputs(int node, std::vector<int> inputs) { nodes_[node].inputs = std::move(inputs); }
    void link();

    void set_shape(int node, const Shape& shape) { nodes_[node].shape = shape; }

    /// Those that are needed, in ascending order.
    [[nodiscard]] const std::vector<int>& users(int node) const { return users_[node]; }
    [[nodiscard]] bool is_needed(int node) const { return needed_[node]; }

    /// Whether no operation with effects lies between the two.
    [[nodiscard]] bool may_meet(int first, int second) const { return eras_[first] == eras_[second]; }

    /// Looks through views.
    [[nodiscard]] std::optional<double> number(int node) const;

    /// One step up through a reshape, transpose or broadcast that may meet `product`.
    [[nodiscard]] std::optional<Placed> behind_view(const Placed& tensor, int product) const;

    /// These nodes will run as one.
    void claim(const std::vector<int>& nodes);
    [[nodiscard]] bool is_claimed(int node) const { return claims_[node] >= 0; }

    /// Marks the nodes that cannot run before this one, now that some run as one.
    [[nodiscard]] std::vector<bool> downstream_of(int node) const;

private:
    std::vector<Node> nodes_;
    std::vector<int> eras_;
    std::vector<bool> needed_;
    std::vector<std::vector<int>> users_;
    std::vector<int> claims_;
    std::vector<std::vector<int>> claimed_;
};

} // namespace tilework::graph::detail
