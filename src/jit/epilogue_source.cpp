// Writes an epilogue program as device code.
#include "jit/epilogue_source.hpp"

#include "core/text.hpp"

namespace tilework::detail::jit {
namespace {

std::string value_of(const Step& step, bool gated) {
    const OperationInfo& operation = info(step.operation);
    switch (step.operation) {
    case Operation::accumulator:
        return gated && step.inputs[0] == 1 ? "gate" : "acc";
    case Operation::operand:
        return text("operand", step.inputs[0]);
    case Operation::constant:
        return text("constants.values[", step.inputs[0], "]");
    default:
        return text("tilework::kernel::", operation.name, "(x", step.inputs[0],
                    operation.arity == 2 ? text(", x", step.inputs[1]) : "", ")");
    }
}

} // namespace

std::string function_source(const Program& program, bool gated) {
    std::string source =
        text("struct Function {\n    using Real = ", name(program.real), ";\n    Array<Real, ",
             program.constants.size(), "> constants;\n\n    TW_DEVICE auto operator()(Real acc",
             gated ? ", Real gate" : "");
    for (std::size_t i = 0; i < program.operands.size(); ++i) {
        source += text(", Real operand", i);
    }
    source += ") const {\n";
    for (std::size_t i = 0; i < program.steps.size(); ++i) {
        source += text("        const Real x", i, " = ", value_of(program.steps[i], gated), ";\n");
    }
    std::string result = text("x", program.steps.size() - 1);
    for (const Sink& sink : program.sinks) {
        result += text(", x", sink.step);
    }
    if (!program.sinks.empty()) {
        result = text("Array<Real, ", program.sinks.size() + 1, ">{{", result, "}}");
    }
    return source + text("        return ", result, ";\n    }\n};\n");
}

} // namespace tilework::detail::jit
