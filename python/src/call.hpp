// One call of an operator: the arrays that it borrows, its stream, and its result.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "framework.hpp"
#include "tilework/plan.hpp"

namespace tilework::python {

/// The first input decides the stream, and the kind of the result and the workspace.
class Call {
public:
    Call(std::string_view operation, std::string_view first_name, nb::handle first);

    [[nodiscard]] Argument argument(std::string_view name, nb::handle value) const {
        return {operation_, name, value};
    }

    [[nodiscard]] const Tensor& first() const { return first_.tensor; }
    [[nodiscard]] bool on_gpu() const { return first().device().kind != DeviceKind::cpu; }

    /// The view is valid for as long as this call lives.
    Tensor input(std::string_view name, nb::handle value);
    Tensor borrow(const Argument& argument, Access access);

    /// Both give nothing for None. Such an output is filled in place, and is not returned.
    std::optional<Tensor> optional_input(std::string_view name, nb::handle value);
    std::optional<Tensor> optional_output(std::string_view name, nb::handle value);

    /// Views `out`, or allocates the result if `out` is None. A call may have three results.
    Tensor output(nb::handle out, const Dimensions& shape, DType dtype, Order order);

    /// As `output`, but it stands an address in for the allocation.
    Tensor planned_output(nb::handle out, const Dimensions& shape, DType dtype, Order order);

    /// Plans and runs without the GIL, and returns the array that `output` viewed, or a tuple of several.
    nb::object run(const std::function<Plan()>& make_plan);

private:
    struct Result {
        std::optional<Array> made;
        nb::object given;
    };

    Workspace workspace(std::size_t bytes);

    [[nodiscard]] Stream stream() const { return first_.stream.value_or(nullptr); }

    std::string_view operation_;
    nb::object like_;
    const Framework& framework_;
    Array first_;
    std::vector<nb::object> owners_;
    std::vector<nb::object> further_outputs_;
    /// Those on which some array is ready, where that is not this call's. The host waits for them, as it then
    /// must for the call too. `__dlpack__` could order them on the device, but libraries refuse some streams:
    /// PyTorch a thread's default one, and any while another device is current.
    std::vector<std::pair<Device, Stream>> other_streams_;
    std::array<Result, 3> results_;
    std::size_t result_count_ = 0;
    std::uintptr_t planned_results_ = 0;
    /// Some array's library does not follow this call's stream, so it could read or reuse memory too early.
    bool must_wait_;
};

} // namespace tilework::python
