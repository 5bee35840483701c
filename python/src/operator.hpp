// The three entry points that the extension has for each operator.
#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include "call.hpp"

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

/// A `Reader` is made from all of the Python function's arguments, in order, and an `Output`. Beside the
/// operator come its `plan_` twin and its `try_` twin. That takes the arguments as one tuple, and returns
/// None if the call is for PyTorch's dispatcher.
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
