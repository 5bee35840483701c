// The fields of GEMMs and convolutions, and of the epilogues that they share.
#include <algorithm>
#include <bit>

#include "core/program_builder.hpp"
#include "ops/gemm/batches.hpp"
#include "ops/gemm/types.hpp"
#include "ops/tensor_checks.hpp"
#include "tilework/conv.hpp"
#include "tuning/fields.hpp"
#include "tuning/problem_line.hpp"

namespace tilework::detail {
namespace {

constexpr std::string_view second_accumulator = "acc1";

/// "acc;operand;add(0,1);gelu(2)". Operands and constants are numbered as they come.
std::string spell_steps(const Program& program) {
    std::string list;
    for (const auto& [operation, inputs] : program.steps) {
        const OperationInfo& known = info(operation);
        list += text(list.empty() ? "" : ";",
                     operation == Operation::accumulator && inputs[0] == 1 ? second_accumulator : known.name,
                     known.arity == 0   ? ""
                     : known.arity == 1 ? text("(", inputs[0], ")")
                                        : text("(", inputs[0], ",", inputs[1], ")"));
    }
    return list;
}

void read_step(const Fields& fields, std::string_view spelling, Program& program) {
    const Bracketed call(spelling);
    const bool is_second = call.name == second_accumulator;
    const auto known = std::ranges::find(operations(), is_second ? "acc" : call.name, &OperationInfo::name);
    fields.require(known != operations().end() && std::ssize(call.arguments) == known->arity &&
                       call.rest.empty(),
                   "the epilogue has the unknown step ", excerpt(spelling));
    if (known->operation == Operation::operand) {
        append_operand(program, {});
    } else if (known->operation == Operation::constant) {
        // They ascend, so that a clamp between two leaves a range.
        append_constant(program, 0.5 * static_cast<double>(program.constants.size() + 1));
    } else {
        Step step{known->operation, {is_second ? 1 : 0, 0}};
        for (std::size_t index = 0; index < call.arguments.size(); ++index) {
            step.inputs.at(index) = static_cast<int>(
                read_number(known->name, call.arguments[index], {0, std::ssize(program.steps) - 1}));
        }
        append(program, step);
    }
}

void describe_steps(Fields& fields, Program& program, bool gated) {
    std::string list = fields.reads() ? "acc" : spell_steps(program);
    if (fields.has("epilogue", list != "acc")) {
        fields.word("epilogue", list);
    }
    if (fields.reads()) {
        const std::vector<std::string_view> steps = split(list, ";");
        for (const std::string_view step : steps) {
            read_step(fields, step, program);
        }
        fields.require(std::ranges::count(steps, "acc") <= 1 &&
                           std::ranges::count(steps, second_accumulator) == (gated ? 1 : 0),
                       "an epilogue has at most one acc, and one acc1 if it is gated");
    }
}

void describe_scales(Fields& fields, const std::string& key, std::optional<BlockScales>& given,
                     const GemmProblem& problem, std::int64_t lines) {
    if (BlockScales* scales = fields.part(key, given)) {
        std::array<std::int64_t, 2> block = {scales->extent, scales->depth};
        fields.numbers(key + "_block", block, {1, 1 << 30});
        scales->extent = static_cast<int>(block[0]);
        scales->depth = static_cast<int>(block[1]);
        fields.require((block[0] == 1 || block[0] == 128) && block[1] >= 32 &&
                           std::has_single_bit(static_cast<std::uint64_t>(block[1])),
                       key, "_block must be 1 or 128, and a power of two from 32 up");
        fields.tensor(key, scales->values, kernel::divide_up(lines, block[0]),
                      kernel::divide_up(problem.k(), block[1]), problem.batches());
        fields.require((is_real(scales->values.dtype) || scales->values.dtype == DType::e8m0) &&
                           size_in_bits(problem.a.dtype) < 32 && !problem.cuts(Groups::Axis::k),
                       key,
                       " must be a float of 16 bits or more or e8m0, for narrow inputs without groups "
                       "along K");
    }
}

void describe_groups(Fields& fields, GemmProblem& problem) {
    if (Groups* groups = fields.part("groups", problem.groups)) {
        std::string axis = groups->axis == Groups::Axis::m ? "m" : "k";
        fields.word("groups", axis);
        groups->axis = axis == "m" ? Groups::Axis::m : Groups::Axis::k;
        fields.tensor("ends", groups->ends, 1, problem.batches());
        fields.require((axis == "m" || axis == "k") && groups->ends.dtype == DType::i32 &&
                           problem.a.batch_stride == 0 &&
                           (axis == "m" ? problem.d : problem.b).batch_stride == 0,
                       "groups cut m or k at ends of i32, and share the tensors that they cut");
    }
}

void check_stored(const Fields& fields, std::string_view key, const GemmProblem& problem, Matrix output) {
    if (fields.reads()) {
        check_output_type("gemm", {problem.a.dtype, "a"}, {problem.b.dtype, "b"}, {output.dtype, key});
        output.batches = problem.cuts(Groups::Axis::m) ? 1 : output.batches;
        fields.require(!overlaps_itself(output), key, " overlaps itself");
    }
}

/// "sink0=row_sums(3) output0=f32(1,0)"
void describe_sinks(Fields& fields, GemmProblem& problem) {
    using enum Sink::Kind;
    using Named = std::pair<std::string_view, Sink::Kind>;
    constexpr std::array kinds = {Named{"store", store}, Named{"amax", amax}, Named{"row_sums", row_sums},
                                  Named{"column_sums", column_sums}};
    std::vector<Sink>& sinks = problem.epilogue.sinks;
    for (std::size_t index = 0;
         index < slot::count - slot::first_sink && fields.has(text("sink", index), index < sinks.size());
         ++index) {
        Sink& sink = fields.reads() ? sinks.emplace_back() : sinks[index];
        std::string spelling =
            text(std::ranges::find(kinds, sink.kind, &Named::second)->first, "(", sink.step, ")");
        fields.word(text("sink", index), spelling);
        const Bracketed call(spelling);
        const auto* kind = std::ranges::find(kinds, call.name, &Named::first);
        fields.require(kind != kinds.end() && call.arguments.size() == 1 && call.rest.empty(),
                       "there is no sink ", excerpt(spelling));
        sink.kind = kind->second;
        sink.step = static_cast<int>(
            read_number(call.name, call.arguments[0], {0, std::ssize(problem.epilogue.steps) - 1}));

        const std::string key = text("output", index);
        Matrix& matrix = sink.matrix;
        fields.tensor(key, matrix, problem.m(), problem.n(), problem.batches());
        if (sink.is_store()) {
            check_stored(fields, key, problem, matrix);
            continue;
        }
        fields.require(is_real(matrix.dtype) && size_in_bits(matrix.dtype) >= 32 &&
                           (sink.kind == row_sums || matrix.row_stride == 0) &&
                           (sink.kind == column_sums || matrix.column_stride == 0) &&
                           (sink.kind == amax ? matrix.batch_stride == 0 : !problem.groups),
                       key,
                       " must be f32 or f64, with stride 0 along what it reduces; groups take only amax");
    }
}

} // namespace

void describe_fields(Fields& fields, GemmProblem& problem) {
    std::int64_t m = problem.m();
    std::int64_t n = problem.n();
    std::int64_t k = problem.k();
    std::int64_t batches = problem.batches();
    fields.number("m", m, positive_size);
    fields.number("n", n, positive_size);
    fields.number("k", k, any_size);
    fields.number("batch", batches, positive_size, 1);
    fields.flag("gated", problem.gated);
    fields.tensor("a", problem.a, m, k, batches);
    fields.tensor("b", problem.b, k, problem.gated ? 2 * n : n, batches);
    fields.tensor("d", problem.d, m, n, batches);
    describe_groups(fields, problem);
    describe_scales(fields, "scale_a", problem.scale_a, problem, m);
    describe_scales(fields, "scale_b", problem.scale_b, problem, problem.b.columns);
    fields.named("precision", problem.precision, parse_precision, Precision::f32);
    fields.flag("fast_accumulation", problem.fast_accumulation);
    describe_steps(fields, problem.epilogue, problem.gated);
    for (std::size_t index = 0; Matrix& operand : problem.epilogue.operands) {
        fields.tensor(text("operand", index++), operand, m, n, batches);
        check_operand_type("gemm", operand.dtype, "an operand");
    }
    describe_sinks(fields, problem);
    if (fields.reads()) {
        check_factor_types(problem.a.dtype, problem.b.dtype);
        check_stored(fields, "d", problem, problem.d);
        fields.require(problem.gated || problem.groups || !is_better_transposed(problem.d),
                       "d is column-major; such a call is recorded as its transpose");
        fields.require(!problem.gated || size_in_bits(problem.b.dtype) >= 8 ||
                           n * problem.b.column_stride % 2 == 0,
                       "the second half of b's columns starts inside a byte");
        settle_types(problem,
                     {.precision = problem.precision, .fast_accumulation = problem.fast_accumulation});
    }
}

void describe_fields(Fields& fields, ConvProblem& problem) {
    // Kernels multiply these in 64 bits.
    constexpr std::int64_t longest = std::int64_t{1} << 31;
    auto x = problem.x.extents;
    auto w = problem.w.extents;
    auto y = problem.y.extents;
    const auto pixels = [](auto& extents) { return std::span(extents).subspan(Grid::depth); };
    fields.number("images", x[Grid::item], any_size);
    fields.number("groups", x[Grid::group], positive_size, 1);
    fields.number("channels", x[Grid::channel], any_size);
    fields.number("filters", w[Grid::item], any_size);
    fields.numbers("x_size", pixels(x), {0, longest});
    fields.numbers("taps", pixels(w), {0, longest});
    fields.numbers("y_size", pixels(y), {0, longest});
    w[Grid::group] = y[Grid::group] = x[Grid::group];
    w[Grid::channel] = x[Grid::channel];
    y[Grid::item] = x[Grid::item];
    y[Grid::channel] = w[Grid::item];
    Geometry& geometry = problem.geometry;
    fields.numbers("stride", geometry.stride, {1, longest / 2}, 1);
    fields.numbers("dilation", geometry.dilation, {1, longest / 2}, 1);
    fields.numbers("padding", geometry.padding, {-longest, longest}, 0);
    fields.tensor("x", problem.x, x);
    fields.tensor("w", problem.w, w);
    fields.tensor("y", problem.y, y);
    fields.named("precision", problem.precision, parse_precision, Precision::f32);
    describe_steps(fields, problem.epilogue, false);
    const Grid& output = problem.output();
    problem.operands.resize(problem.epilogue.operands.size());
    for (std::size_t index = 0; index < problem.operands.size(); ++index) {
        fields.tensor(text("operand", index), problem.operands[index], output.extents);
        problem.epilogue.operands[index].dtype = problem.operands[index].dtype;
        check_operand_type("conv", problem.operands[index].dtype, "an operand");
    }
    if (!fields.reads()) {
        return;
    }
    const bool of_weights = problem.direction == Direction::backward_weight;
    const DType first = (problem.direction == Direction::forward ? problem.x : problem.y).dtype;
    const DType second = (of_weights ? problem.x : problem.w).dtype;
    fields.require(conv_dtype(first, second) != DType::i32 || !of_weights,
                   "integers have no weight gradient");
    check_output_type("conv", {first, "an input"}, {second, "the other"}, {output.dtype, "the output"});
    fields.require(output.elements() > 0 && !Footprint(as_tensor(output)).overlaps_itself(),
                   "the output is empty or overlaps itself");
    for (std::size_t axis = 0; axis < spatial_axes; ++axis) {
        geometry.stride[axis] = pixels(y)[axis] == 1 ? 1 : geometry.stride[axis];
        geometry.dilation[axis] = pixels(w)[axis] == 1 ? 1 : geometry.dilation[axis];
    }
    problem.precision = first == DType::f32 ? problem.precision : Precision::f32;
    problem.epilogue.real = epilogue_type(problem.epilogue, first, is_integer(first), output.dtype);
}

} // namespace tilework::detail
