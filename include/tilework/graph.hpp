// Rewrites a compiler's graph, so that each product and the element-wise work around it become one call.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tilework/gemm.hpp"

namespace tilework::graph {

/// A number times some symbols, which stand for extents that are known only at run time and are at least 1.
struct TILEWORK_API Extent {
    Extent(std::int64_t number = 1, std::vector<int> names = {});

    std::int64_t factor;
    /// In ascending order. A square has its symbol twice.
    std::vector<int> symbols;

    friend bool operator==(const Extent&, const Extent&) = default;
};

using Shape = std::vector<Extent>;
using Axes = std::vector<int>;

enum class Kind : std::uint8_t {
    input,
    /// Every element is `number`.
    constant,
    /// The result has the batch axes, then a's free axes, then b's.
    dot,
    conv,
    /// In row-major order, whatever the strides.
    reshape,
    /// The result's axis i is the input's `axes[i]`.
    transpose,
    /// The input's axis i is the result's `axes[i]`.
    broadcast,
    /// From `start` along the one axis in `axes`, with a step of 1.
    slice,
    convert,
    /// `function` of the inputs, which broadcast as in NumPy.
    elementwise,
    /// These two reduce `axes`, which the result may keep with one element.
    sum,
    max,
    /// Work that the caller's compiler fuses with element-wise work before it. It makes a new tensor.
    loop,
    /// Anything else. It reads its inputs from memory, and its result may be a view of them.
    other,
};

/// The axes of a dot's two factors, paired in order. The rest are free.
struct Contraction {
    Axes a_batch = {};
    Axes b_batch = {};
    Axes a_summed = {};
    Axes b_summed = {};
};

/// As in ConvOptions, with a value for each axis of pixels.
struct Convolution {
    /// Where each tensor has the axes of PyTorch's order: for x, the images, the channels and the pixels.
    Axes x_axes = {};
    Axes w_axes = {};
    Axes y_axes = {};
    std::vector<std::int64_t> stride = {};
    std::vector<std::int64_t> padding = {};
    std::vector<std::int64_t> padding_after = {};
    std::vector<std::int64_t> dilation = {};
    std::vector<std::int64_t> output_padding = {};
    std::int64_t groups = 1;
    bool transposed = false;
};

/// An operation and its result. Inputs are the indices of earlier nodes.
struct Node {
    Kind kind = Kind::other;
    /// For reports.
    std::string name = {};
    std::vector<int> inputs = {};
    /// Nothing for a value that is no tensor, or that tilework cannot read.
    std::optional<DType> dtype = std::nullopt;
    Shape shape = {};
    /// Its type is u8, and its elements are truth values: 0 or 1.
    bool is_mask = false;
    /// Any number for each device. A call's tensors are all on one.
    int place = 0;

    /// An epilogue's function, or add, subtract, multiply, divide, negate, reciprocal, square, cube, erfc,
    /// less, less_equal, greater, greater_equal, equal, not_equal, where(mask, x, y) or unless(mask, x, y),
    /// which is where(mask, y, x). One of another name is left alone.
    std::string function = {};
    double number = 0;
    Axes axes = {};
    Extent start = 0;
    Contraction contraction = {};
    Convolution convolution = {};
    Precision precision = Precision::f32;
    bool fast_accumulation = false;

    bool is_output = false;
    /// It is never dropped, and no node moves past it.
    bool has_effects = false;
    /// If not empty, why the node must stay as it is. Reports repeat it.
    std::string obstacle = {};
};

/// A node's value as a call sees it: reshaped to `split`, transposed by `order` and reshaped to `shape`.
struct View {
    int node = 0;
    Shape split = {};
    Axes order = {};
    Shape shape = {};
    /// The node's, except that a reduction is written in f32 or f64, for the caller to convert.
    DType dtype = DType::f32;

    friend bool operator==(const View&, const View&) = default;
};

/// One call, which computes `outputs` from `inputs` in place of a product and the nodes around it.
struct Fusion {
    int product = 0;
    /// The text of a `Call`.
    std::string call = {};
    std::vector<View> inputs = {};
    std::vector<View> outputs = {};
    /// The index of an input that nothing reads afterwards, and whose memory the only output may take.
    std::optional<int> overwrites = std::nullopt;
    /// The nodes before and after the product whose work the call does.
    std::vector<int> prologue = {};
    std::vector<int> epilogue = {};
};

/// Why a node is not in a product's call. If it is the product itself, there is no call.
struct Remark {
    int product = 0;
    int node = 0;
    std::string reason = {};
};

struct Rewrite {
    std::vector<Fusion> fusions = {};
    std::vector<Remark> remarks = {};
    /// The nodes that are still needed, in an order to run them in. A fusion's product stands for its call.
    std::vector<int> order = {};
};

/// Throws InvalidArgument for a graph that is malformed.
TILEWORK_API Rewrite rewrite(std::span<const Node> graph);

/// For each product, what was fused, and why the next operations were not.
TILEWORK_API std::string describe(std::span<const Node> graph, const Rewrite& rewrite);

/// The graph before and after, in Graphviz's language.
TILEWORK_API std::string draw(std::span<const Node> graph, const Rewrite& rewrite);

} // namespace tilework::graph

namespace tilework::detail {
struct CallScript;
}

namespace tilework::graph {

/// A fusion's call, ready for tensors of any size. Any thread may use it.
class TILEWORK_API Call {
public:
    /// The text is for compilers to keep in their programs. It starts with its format's version.
    explicit Call(std::string_view text);

    /// The tensors have the shapes and types of the fusion's views, and any strides.
    [[nodiscard]] Plan plan(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                            std::optional<Device> device = std::nullopt) const;

private:
    std::shared_ptr<const tilework::detail::CallScript> script_;
};

} // namespace tilework::graph
