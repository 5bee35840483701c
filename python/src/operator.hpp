// What the calls of all operators share, and the three entry points that the extension has for each.
#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include "call.hpp"
#include "options.hpp"
#include "tilework/error.hpp"

namespace tilework::python {

/// Call::output or Call::planned_output.
using Output = decltype(&Call::output);

/// Fills a struct of handles with the values from `first` to the last.
template <class Handles>
Handles unpack(const nb::tuple& values, std::size_t first = 0) {
    constexpr std::size_t count = sizeof(Handles) / sizeof(nb::handle);
    if (values.size() != first + count) {
        throw nb::type_error("the extension takes all of an operator's arguments, by position");
    }
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
        return Handles{values[first + Index]...};
    }(std::make_index_sequence<count>{});
}

/// A number or an array. None is 1.
inline Scale read_scale(Call& call, std::string_view name, nb::handle value) {
    if (value.is_none()) {
        return {};
    }
    if (framework_of(value) != nullptr) {
        return call.input(name, value);
    }
    if (const auto number = as_number(value)) {
        return *number;
    }
    call.argument(name, value).refuse_type("an array or a real number");
}

/// An operator's call, read from Python's values.
template <class Options>
class OperatorCall {
public:
    nb::object run() {
        return call_.run([this] { return plan(); });
    }

    Plan explain(nb::handle target) {
        options_.target = read_text(call_.argument("target", target));
        const nb::gil_scoped_release released;
        return plan();
    }

protected:
    /// Reads the first input, and the options that every operator has.
    template <class Arguments>
    OperatorCall(const Argument& first, const Arguments& given)
        : call_(first.operation, first.name, first.value) {
        if constexpr (requires { given.precision; }) {
            if (!given.precision.is_none()) {
                options_.precision = parse_precision(read_text(call_.argument("precision", given.precision)));
            }
        }
        options_.device = read_device(call_.argument("device", given.device));
        options_.kernel = read_text(call_.argument("kernel", given.kernel));
    }
    ~OperatorCall() = default;

    /// Called without the GIL.
    [[nodiscard]] virtual Plan plan() const = 0;

    /// The output for the arguments `out` and `out_dtype`. `usual_dtype` is called only if it is needed.
    template <class Arguments>
    Tensor typed_output(Output output, const Arguments& given, const Dimensions& shape, auto usual_dtype,
                        Order order = {}) {
        const Argument out_dtype = call_.argument("out_dtype", given.out_dtype);
        const std::optional<DType> dtype = read_dtype(out_dtype);
        const Tensor result = (call_.*output)(given.out, shape, dtype ? *dtype : usual_dtype(), order);
        if (dtype && *dtype != result.dtype()) {
            throw InvalidArgument(out_dtype.message("is " + std::string(name(*dtype)) + " and out is " +
                                                    std::string(name(result.dtype())) + "; they must agree"));
        }
        return result;
    }

    Call call_;
    Options options_;
};

/// A `Reader` is an `OperatorCall` made from all of the Python function's arguments, in order, and an
/// `Output`. Beside the operator come its `plan_` twin and its `try_` twin. That takes the arguments as one
/// tuple, and returns None if the call is for PyTorch's dispatcher.
template <class Reader>
void bind_operator(nb::module_& module) {
    const std::string operation = Reader::operation;
    module.def(operation.c_str(), [](const nb::args& values) { return Reader(values, &Call::output).run(); });
    module.def(("try_" + operation).c_str(), [](const nb::tuple& values) -> nb::object {
        if (needs_torch_dispatcher(values, Reader::operands(values))) {
            return nb::none();
        }
        return Reader(values, &Call::output).run();
    });
    module.def(("plan_" + operation).c_str(),
               [](nb::handle target, const nb::args& values) {
                   return Reader(values, &Call::planned_output).explain(target);
               },
               nb::arg("target").none(), nb::arg("arguments"));
}

} // namespace tilework::python
