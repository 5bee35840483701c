// A rewrite for people: as text, and as a drawing.
#include <algorithm>
#include <map>

#include "core/text.hpp"
#include "graph/flow.hpp"

namespace tilework::graph {
namespace {

using tilework::detail::text;

std::string type_text(const Shape& shape, std::optional<DType> dtype) {
    return dtype ? text(detail::to_text(shape), " ", name(*dtype)) : "";
}

std::string names(std::span<const Node> graph, const std::vector<int>& nodes) {
    std::string list;
    for (const int node : nodes) {
        list += text(list.empty() ? "" : ", ", graph[node].name);
    }
    return list;
}

std::string describe(std::span<const Node> graph, const Fusion& fusion) {
    const auto typed = [](const View& view) { return type_text(view.shape, view.dtype); };
    std::string lines = text(graph[fusion.product].name, ": ",
                             graph[fusion.product].kind == Kind::dot ? "GEMM" : "convolution", " of ",
                             typed(fusion.inputs[0]), " by ", typed(fusion.inputs[1]), "\n");
    std::vector<int> outputs;
    std::ranges::transform(fusion.outputs, std::back_inserter(outputs), &View::node);
    for (const auto& [label, nodes] :
         {std::pair("fused before", fusion.prologue), std::pair("fused after", fusion.epilogue),
          std::pair("writes", outputs)}) {
        lines += nodes.empty() ? "" : text("  ", label, ": ", names(graph, nodes), "\n");
    }
    if (fusion.overwrites) {
        lines += text("  may overwrite: ", graph[fusion.inputs[*fusion.overwrites].node].name, "\n");
    }
    return lines + text("  call: ", fusion.call, "\n");
}

std::string quoted(const std::string& label) {
    std::string safe = "\"";
    for (const char c : label) {
        safe += c == '\n' ? "\\n" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
    }
    return safe + "\"";
}

std::string vertex(char side, int node, const std::string& label, bool is_fused) {
    return text("    ", side, node, " [label=", quoted(label), is_fused ? ", fillcolor=lightblue" : "",
                "];\n");
}

std::string edge(char side, int from, int to) {
    return text("    ", side, from, " -> ", side, to, ";\n");
}

std::string label_of(const Node& node) {
    return text(node.name, "\n", type_text(node.shape, node.dtype));
}

} // namespace

std::string describe(std::span<const Node> graph, const Rewrite& rewrite) {
    std::map<int, std::string> paragraphs;
    for (const Fusion& fusion : rewrite.fusions) {
        paragraphs[fusion.product] = describe(graph, fusion);
    }
    for (const auto& [product, node, reason] : rewrite.remarks) {
        paragraphs[product] += text(node == product ? "" : "  not fused: ", graph[node].name,
                                    node == product ? ": left alone, since " : ", since ", reason, "\n");
    }
    std::string whole;
    for (const auto& [product, paragraph] : paragraphs) {
        whole += paragraph;
    }
    return whole;
}

std::string draw(std::span<const Node> graph, const Rewrite& rewrite) {
    std::vector<bool> is_fused(graph.size());
    std::map<int, int> call_of;
    std::string after;
    for (const Fusion& fusion : rewrite.fusions) {
        for (const std::vector<int>& nodes : {fusion.prologue, {fusion.product}, fusion.epilogue}) {
            for (const int node : nodes) {
                is_fused[node] = true;
            }
        }
        for (const View& output : fusion.outputs) {
            call_of[output.node] = fusion.product;
        }
    }
    const auto read = [&](int input, int user) {
        after += edge('a', call_of.contains(input) ? call_of[input] : input, user);
    };
    for (const int node : rewrite.order) {
        const auto fusion = std::ranges::find(rewrite.fusions, node, &Fusion::product);
        if (fusion == rewrite.fusions.end()) {
            after += vertex('a', node, label_of(graph[node]), false);
            std::ranges::for_each(graph[node].inputs, [&](int input) { read(input, node); });
        } else {
            after += vertex('a', node, text(graph[node].name, "\n", names(graph, fusion->epilogue)), true);
            std::ranges::for_each(fusion->inputs, [&](const View& input) { read(input.node, node); });
        }
    }
    std::string before;
    for (int node = 0; node < std::ssize(graph); ++node) {
        before += vertex('b', node, label_of(graph[node]), is_fused[node]);
        for (const int input : graph[node].inputs) {
            before += edge('b', input, node);
        }
    }
    return text("digraph rewrite {\n  node [shape=box, style=filled, fillcolor=white];\n",
                "  subgraph cluster_before {\n    label=\"before\";\n", before, "  }\n",
                "  subgraph cluster_after {\n    label=\"after\";\n", after, "  }\n}\n");
}

} // namespace tilework::graph
