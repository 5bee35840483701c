// Runs the products that `tilework.torch` takes, with no Python code between the dispatcher and the launch.
#pragma once

#include <cstddef>
#include <forward_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "framework.hpp"
#include "tilework/gemm.hpp"
#include "torch.hpp"

namespace tilework::python {

/// The product for every call of an operator with one signature, which a rule has found fit.
class Multiplier {
public:
    /// `parameters` says what the operator's first arguments are: "a", "b", "c", "scale_a", "scale_b" or
    /// "offsets". `allocate` takes a shape, strides and a type, and `layout` has those of the result.
    Multiplier(const std::vector<std::string>& parameters, nb::callable allocate, nb::tuple layout,
               GemmOptions options);

    /// Takes the operator's arguments. Returns `out` if that is among the keywords, or else a new tensor.
    [[nodiscard]] nb::object run(const nb::args& arguments, const nb::kwargs& keywords);

private:
    struct Parameter {
        std::string_view name;
        std::size_t position = 0;
    };

    struct Planned {
        Plan plan;
        /// Empty unless PyTorch must allocate a workspace.
        std::optional<nb::tuple> workspace_layout;
    };

    [[nodiscard]] const Planned& planned(const Tensor& a, const Tensor& b,
                                         const std::optional<Tensor>& offsets, const Tensor& d,
                                         const GemmOptions& options);
    [[nodiscard]] nb::object allocate(const nb::tuple& layout) const;
    [[nodiscard]] nb::object result(const nb::kwargs& keywords) const;
    [[nodiscard]] Tensor view(std::string_view name, nb::handle value) const;
    [[nodiscard]] std::optional<Tensor> optional_view(Parameter parameter, const nb::args& arguments) const;
    [[nodiscard]] Stream current_stream(Device device) const;

    const DLPackExchangeAPI& exchange_ = required_exchange_table();
    Parameter a_, b_, c_, scale_a_, scale_b_, offsets_;
    nb::callable allocate_;
    nb::tuple layout_;
    GemmOptions options_;
    /// The latest first; it changes under the GIL. One that tuning has outdated may still be running.
    std::forward_list<Planned> plans_;
};

void bind_multiplier(nb::module_& module);

} // namespace tilework::python
