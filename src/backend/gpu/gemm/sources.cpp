// Writes kernels' sources. Sizes, strides, scalars, stages and clusters are arguments, so they are not here.
#include "backend/gpu/gemm/sources.hpp"

#include <algorithm>
#include <limits>

#include "backend/gpu/gemm/folding.hpp"
#include "backend/gpu/gemm/selection.hpp"
#include "backend/gpu/sources.hpp"
#include "core/text.hpp"
#include "jit/epilogue_source.hpp"

namespace tilework::detail::gpu {
namespace {

std::string sink_type(const Sink& sink, const StorePath& path, const EpilogueConfig& config,
                      const Program& program) {
    const DType real = program.real;
    switch (sink.kind) {
    case Sink::Kind::amax:
        return text("Amax<", name(real), ">");
    case Sink::Kind::row_sums:
        return text("LineSums<", name(real), ", Axis::row>");
    case Sink::Kind::column_sums:
        return text("LineSums<", name(real), ", Axis::column>");
    case Sink::Kind::doubts:
        return text("Doubts<", name(real), ">");
    case Sink::Kind::nearest:
        return nearest_type(real, config.nearest.value_or(kernel::NearestShape{}));
    default:
        return path.by_tma ? text("TmaStore<", name(sink.matrix.dtype), ", ", config.tma_buffer_bytes, ", ",
                                  std::boolalpha, config.grouped, ">")
                           : text("ElementStore<", name(sink.matrix.dtype), ", ", std::boolalpha,
                                  path.rearranged, ", ", path.run,
                                  !folds_output(program) ? ">"
                                  : path.in_lines        ? ", LinedView>"
                                                         : ", FoldedView>");
    }
}

/// The template arguments of Epilogue that say how it reads the operands, each after a comma.
std::string operand_types(const Program& program, const EpilogueConfig& config) {
    std::string source;
    for (std::size_t i = 0; i < program.operands.size(); ++i) {
        const Matrix& operand = program.operands[i];
        const bool staged = config.staged[i];
        source += text(",\n    Operand<", i, ", ",
                       folds_operand(program, i)
                           ? text("FoldedOperand<", name(operand.dtype))
                           : text(staged ? "StagedOperand<" : "DirectOperand<", name(operand.dtype),
                                  std::boolalpha, ", Varies{.by_row = ", operand.row_stride != 0,
                                  ", .by_column = ", operand.column_stride != 0, "}",
                                  staged ? text(", ", config.staged_columns) : ""),
                       ">>");
    }
    return source;
}

/// The part of a kernel's source that is about its epilogue.
struct EpilogueSource {
    std::string includes =
        include("epilogue/element_store") + include("epilogue/epilogue") + include("epilogue/functions");
    /// Of `Function` and `Finish`.
    std::string definitions;
    std::vector<std::string> parameters = {"Function function", "Finish::Views views"};
    std::string arguments = "function, views, ";

    /// `shape` is the text of an EpilogueShape.
    EpilogueSource(const Program& program, const Matrix& d, const EpilogueConfig& config,
                   const std::string& shape) {
        const std::vector<Sink> outputs = outputs_of(program, d);
        std::string types;
        std::string nested;
        for (std::size_t i = 0; i < outputs.size(); ++i) {
            const std::string type = sink_type(outputs[i], config.stores.at(i), config, program);
            types += text(i == 0 ? "" : ", ", type);
            includes += outputs[i].kind == Sink::Kind::doubts    ? include("epilogue/doubts")
                        : outputs[i].kind == Sink::Kind::nearest ? include("epilogue/nearest")
                                                                 : "";
            nested += text("{output", i, ", ");
            parameters.push_back(text(type, "::Arguments output", i));
        }
        if (std::ranges::any_of(config.stores, &StorePath::by_tma)) {
            includes += include("epilogue/tma_store");
        }
        if (outputs.size() > 1) {
            includes += include("epilogue/reductions") + include("epilogue/sinks");
            types = text("Sinks<", types, ">");
        }
        arguments += outputs.size() > 1
                         ? text("Output::Arguments", nested, "{}", std::string(outputs.size(), '}'))
                         : "output0";
        definitions = text(jit::function_source(program, config.gated), "\nusing Output = ", types,
                           ";\nusing Finish = Epilogue<\n    ", shape, ",\n    Function, Output",
                           operand_types(program, config), ">;\n",
                           "static_assert(Finish::shared_bytes == ", config.shared_bytes(),
                           ", \"the planner must count shared memory as the epilogue does\");\n\n");
    }

    [[nodiscard]] std::vector<std::string> after(std::vector<std::string> first) const {
        first.insert(first.end(), parameters.begin(), parameters.end());
        return first;
    }
};

const char* pairs_argument(const EpilogueConfig& config) {
    return config.pairs_along(kernel::Axis::row) ? ", Axis::row" : ", Axis::column";
}

std::string hook_type(const Mainloop& loop, const GemmProblem& problem) {
    const auto scale = [&](const std::optional<BlockScales>& scales, kernel::Axis axis) -> std::string {
        if (!scales || loop.route.scales_first) {
            return "NoScale";
        }
        const Matrix& values = scales->values;
        const bool fits_int = span(batch_range(values, 0)).bytes <= std::numeric_limits<int>::max();
        // Narrow weights are read once, so each of their scales' cache lines comes from memory.
        constexpr int blocks_in_a_trip = 4;
        const bool prefetches = loop.route.loaded != loop.route.multiplied && values.column_stride != 1;
        return text("BlockScale<", name(values.dtype), ", ", std::boolalpha,
                    loop.has_uniform_scales(problem, axis), fits_int ? ", int, " : ", i64, ",
                    prefetches ? blocks_in_a_trip : 0, ">");
    };
    return text("ScaledSum<", loop.route.hook_depth, ", ", scale(problem.scale_a, kernel::Axis::row), ", ",
                scale(problem.scale_b, kernel::Axis::column), ", ", std::boolalpha, problem.gated,
                pairs_argument(loop.epilogue), ">");
}

} // namespace

Source gemm_source(const Mainloop& loop, const Order& order, const GemmProblem& problem) {
    const EpilogueConfig& config = loop.epilogue;
    const EpilogueSource epilogue(loop.first_epilogue(problem), loop.first_output(problem), config,
                                  text("EpilogueShape{Loop::accumulator_layout, Loop::consumer_warps, ",
                                       config.piece_registers, ", ", std::boolalpha, config.unrolled, ", ",
                                       config.gated, pairs_argument(config), ", ", config.staged_columns,
                                       "}"));
    const bool hooked = loop.route.hook_depth > 0;
    const Source mainloop = loop.source();
    return {mainloop.entry,
            text(epilogue.includes, hooked ? include("loop/scaled_sum") : "", include("ops/gemm"),
                 mainloop.text, "\n", epilogue.definitions,
                 entry_point(mainloop.entry, "Loop::threads",
                             epilogue.after({"Loop::Arguments operands", text(order.type_name(), " order")}),
                             text("gemm<Loop, Finish", hooked ? text(", ", hook_type(loop, problem)) : "",
                                  ">(operands, order, ", epilogue.arguments, ")")))};
}

Source finishing_source(const char* function, const std::string& template_arguments,
                        const char* argument_type, const std::string& shape, const Program& program,
                        const Matrix& d, const EpilogueConfig& config) {
    const std::string entry = text("tilework_", function);
    const EpilogueSource epilogue(program, d, config, shape);
    return {entry,
            text(epilogue.includes, include(text("ops/", function).c_str()), namespace_line,
                 epilogue.definitions,
                 entry_point(entry, "pass_threads", epilogue.after({text(argument_type, " arguments")}),
                             text(function, "<", template_arguments, ", Finish>(arguments, ",
                                  epilogue.arguments, ")")))};
}

Source sum_partials_source(const GemmProblem& problem, const EpilogueConfig& config, bool streams) {
    const char* parts = streams ? "StreamOrder" : "SplitSums";
    return finishing_source("sum_partials", text(name(problem.accumulator())), parts,
                            text("sum_partials_shape<", parts, ">"), problem.epilogue, problem.d, config);
}

Source reduce_partials_source(DType real, const Sink& sink) {
    return pass_source("reduce_partials",
                       text(name(real), ", ", name(sink.matrix.dtype),
                            sink.kind == Sink::Kind::amax ? ", Larger, 1" : ", Plus, reduced_sum_width"),
                       "ReduceArguments");
}

Source repack_source(const std::string& types) {
    return pass_source("repack", types, "RepackArguments");
}

} // namespace tilework::detail::gpu
