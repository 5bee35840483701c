// Epilogues from Python: text, or a function that is traced.
#include "epilogue.hpp"

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "options.hpp"
#include "tilework/error.hpp"

namespace tilework::python {
namespace {

using namespace nb::literals;

/// Python's Expression. It can outlive the arrays that it views, so it names the trace that borrowed them.
struct Traced {
    Expression expression;
    /// Zero if it views no array.
    std::uint64_t trace = 0;
};

std::uint64_t common_trace(std::uint64_t x, std::uint64_t y) {
    if (x != 0 && y != 0 && x != y) {
        throw InvalidArgument(
            "epilogue: an expression was kept from another call; use only this call's operands");
    }
    return x != 0 ? x : y;
}

Traced read_traced(const Argument& argument) {
    if (nb::isinstance<Traced>(argument.value)) {
        return nb::cast<Traced>(argument.value);
    }
    if (const auto number = as_number(argument.value)) {
        return {*number};
    }
    // A function of numbers alone cannot know which kind of trace it is in.
    if (is_instance_of(argument.value, "tilework._terms", "Term")) {
        return {parse_epilogue(nb::str(argument.value).c_str())};
    }
    argument.refuse_type("an expression or a number (arrays come in through operands=)");
}

Traced apply(const char* function, std::initializer_list<nb::handle> values) {
    std::vector<Expression> arguments;
    std::uint64_t trace = 0;
    for (const nb::handle value : values) {
        const Traced argument = read_traced({function, "an argument", value});
        arguments.push_back(argument.expression);
        trace = common_trace(trace, argument.trace);
    }
    return {call(function, arguments), trace};
}

template <class Operator>
void bind_operator(nb::class_<Traced>& type, const char* method, const char* reflected_method) {
    const auto combine = [](nb::handle left, nb::handle right) {
        const Traced x = read_traced({"epilogue", "a term", left});
        const Traced y = read_traced({"epilogue", "a term", right});
        return Traced{Operator{}(x.expression, y.expression), common_trace(x.trace, y.trace)};
    };
    type.def(method, combine);
    type.def(reflected_method, [combine](nb::handle self, nb::handle other) { return combine(other, self); });
}

Operands read_operands(Call& call, nb::handle values) {
    Operands operands;
    if (values.is_none()) {
        return operands;
    }
    if (!nb::hasattr(values, "keys")) {
        call.argument("operands", values).refuse_type("a mapping from names to arrays or numbers");
    }
    for (const nb::handle key : values) {
        const std::string name(read_text(call.argument("an operand's name", key)));
        const nb::object value = values[key];
        const auto number = framework_of(value) == nullptr ? as_number(value) : std::nullopt;
        operands.emplace(name, number ? Expression(*number) : Expression(call.input(name, value), name));
    }
    return operands;
}

Expression trace_function(const Argument& function, const Operands& operands) {
    static std::uint64_t traces = 0;
    const std::uint64_t trace = ++traces;
    nb::dict parameters;
    for (const auto& [name, operand] : operands) {
        parameters[name.c_str()] = Traced{operand, trace};
    }
    if (parameters.contains("acc")) {
        throw InvalidArgument(function.message("has an operand named acc, which is the product's name"));
    }
    parameters["acc"] = Traced{acc};
    const Traced result =
        read_traced({function.operation, "the epilogue's result", function.value(**parameters)});
    common_trace(trace, result.trace);
    return result.expression;
}

} // namespace

Expression read_epilogue(Call& call, nb::handle epilogue, nb::handle operands) {
    const Argument argument = call.argument("epilogue", epilogue);
    const Operands named = read_operands(call, operands);
    if (epilogue.is_none()) {
        if (!named.empty()) {
            throw InvalidArgument(argument.message("is missing, so nothing would read the operands"));
        }
        return acc;
    }
    if (nb::isinstance<nb::str>(epilogue)) {
        return parse_epilogue(read_text(argument), named);
    }
    if (PyCallable_Check(epilogue.ptr()) == 0) {
        argument.refuse_type("text, or a function of acc and the operands");
    }
    return trace_function(argument, named);
}

void bind_epilogues(nb::module_& module) {
    nb::class_<Traced> type(module, "Expression", "A value inside an epilogue that is given as a function.");
    bind_operator<std::plus<>>(type, "__add__", "__radd__");
    bind_operator<std::minus<>>(type, "__sub__", "__rsub__");
    bind_operator<std::multiplies<>>(type, "__mul__", "__rmul__");
    bind_operator<std::divides<>>(type, "__truediv__", "__rtruediv__");
    type.def("__neg__", [](const Traced& x) { return Traced{-x.expression, x.trace}; });
    type.def("__abs__", [](nb::handle x) { return apply("abs", {x}); });
    // Python's defaults would let a branch on the data take one side in silence.
    for (const char* method : {"__bool__", "__eq__", "__lt__", "__le__", "__gt__", "__ge__"}) {
        type.def(method, [](const Traced&, const nb::args&) {
            throw nb::type_error("epilogue: an expression has no value to compare or branch on; "
                                 "use tilework.min, max or clamp");
        });
    }
    // Makes NumPy's scalars and arrays leave arithmetic to the reflected methods.
    type.attr("__array_ufunc__") = nb::none();

    for (const char* name :
         {"abs", "exp", "log", "sqrt", "rsqrt", "erf", "relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh",
          "relu_grad", "gelu_grad", "gelu_tanh_grad", "silu_grad", "sigmoid_grad", "tanh_grad"}) {
        module.def(name, [name](nb::handle x) { return apply(name, {x}); }, "x"_a);
    }
    for (const char* name : {"min", "max"}) {
        module.def(name, [name](nb::handle x, nb::handle y) { return apply(name, {x, y}); }, "x"_a, "y"_a);
    }
    module.def(
        "clamp", [](nb::handle x, nb::handle low, nb::handle high) { return apply("clamp", {x, low, high}); },
        "x"_a, "low"_a, "high"_a);
}

} // namespace tilework::python
