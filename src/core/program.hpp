// An epilogue as back ends see it: a straight line of steps over matrices and constants.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/matrix.hpp"
#include "tilework/kernel/ops/distance_arguments.hpp"

namespace tilework::detail {

inline constexpr int max_epilogue_steps = 256;
inline constexpr int max_epilogue_operands = 16;

/// After the three leaves, each is the function of that name in kernel/epilogue/functions.hpp.
enum class Operation : std::uint8_t {
    accumulator,
    operand,
    constant,
    add,
    subtract,
    multiply,
    divide,
    negate,
    // Only the graph rewriter has a name for these five.
    less,
    equal,
    when,
    round_to_f16,
    round_to_bf16,
    min,
    max,
    abs,
    exp,
    log,
    sqrt,
    rsqrt,
    erf,
    relu,
    gelu,
    gelu_tanh,
    silu,
    sigmoid,
    tanh,
    relu_grad,
    gelu_grad,
    gelu_tanh_grad,
    silu_grad,
    sigmoid_grad,
    tanh_grad,
};

struct OperationInfo {
    Operation operation;
    std::string_view name;
    int arity;
    /// About how many instructions it takes in f32, for cost models.
    int instructions;
};

std::span<const OperationInfo> operations();

const OperationInfo& info(Operation operation);

struct Step {
    Operation operation = Operation::accumulator;
    /// Indices of earlier steps. For `operand` and `constant`, the first indexes that list of the program.
    /// For `accumulator` it is 0, or 1 for the second half of a gated product's columns.
    std::array<int, 2> inputs{};
};

/// A further output, made of one step's values.
struct Sink {
    enum class Kind : std::uint8_t {
        /// Rounds and stores each value, as the last step's are stored in D.
        store,
        /// The largest magnitude in the whole batch: NaN if any is NaN, and 0 if there is none.
        amax,
        /// One sum for each row.
        row_sums,
        /// One sum for each column.
        column_sums,
        /// Only on GPUs, for distances: marks the cells where a value does not exceed `floor`. The matrix is
        /// those marks.
        doubts,
        /// What stands for D in a program that has `nearest`.
        nearest,
    };

    Kind kind = Kind::store;
    int step = 0;
    /// Has the output's shape, with stride 0 along what it reduces. Sums with a batch stride of 0 also run
    /// over the batch. Reductions are f32 or f64; they are made in the program's type and in a fixed order.
    Matrix matrix;
    /// An earlier part of the call has left its reduction in the matrix, and this part joins it. It may
    /// differ between the runs of one kernel.
    bool continues = false;
    double floor = 0;

    [[nodiscard]] bool is_store() const { return kind == Kind::store; }
    [[nodiscard]] bool is_reduction() const {
        return kind == Kind::amax || kind == Kind::row_sums || kind == Kind::column_sums;
    }
};

struct Folding;

/// The last step is the result. There is at least one step, and at most one for each accumulator.
struct Program {
    std::vector<Step> steps;
    /// Each has the output's shape; zero strides make it a row, a column or a scalar.
    std::vector<Matrix> operands;
    std::vector<double> constants;
    std::vector<Sink> sinks = {};
    /// What the steps compute in, and the accumulator is first converted to: f32 or f64. It is i32 if integer
    /// sums go to an i32 output as they are, with no other step or sink.
    DType real = DType::f32;
    /// Only on GPUs: the results are keys, of which a sink keeps each row's least. D is then only a shape.
    std::optional<kernel::NearestArguments> nearest = std::nullopt;
    /// Only on GPUs, for convolutions: the rows of D or of some operands are several axes with no one stride.
    std::shared_ptr<const Folding> folding = nullptr;

    [[nodiscard]] bool is_identity() const {
        return steps.size() == 1 && steps[0].operation == Operation::accumulator && sinks.empty();
    }

    /// The sum of the steps' instructions.
    [[nodiscard]] int instructions() const;
};

} // namespace tilework::detail
