// One call of an operator: the arrays that it borrows, its stream, and its result.
#include "call.hpp"

#include <cstdint>
#include <utility>

namespace tilework::python {
namespace {

/// No process has memory this high, so it overlaps no input; and it is as aligned as any allocation.
constexpr std::uintptr_t unallocated_address = std::uintptr_t{1} << 60;

Array checked(Array array, const Argument& argument) {
    if (array.tensor.dtype() == DType::i64 && !argument.takes_int64) {
        argument.refuse_elements("int64");
    }
    return array;
}

} // namespace

Call::Call(std::string_view operation, std::string_view first_name, nb::handle first)
    : operation_(operation), like_(nb::borrow(first)),
      framework_(required_framework(argument(first_name, first))),
      first_(
          checked(framework_.borrow(argument(first_name, first), Access::read), argument(first_name, first))),
      must_wait_(on_gpu() && !first_.stream) {}

Tensor Call::borrow(const Argument& argument, Access access) {
    Array array = checked(required_framework(argument).borrow(argument, access), argument);
    if (Stream ready_on = array.stream.value_or(nullptr);
        ready_on != stream() && array.tensor.device().kind != DeviceKind::cpu) {
        other_streams_.emplace_back(array.tensor.device(), ready_on);
    }
    must_wait_ = must_wait_ || (on_gpu() && array.stream != first_.stream);
    owners_.push_back(std::move(array.owner));
    return array.tensor;
}

Tensor Call::input(std::string_view name, nb::handle value) {
    return borrow(argument(name, value), Access::read);
}

std::optional<Tensor> Call::optional_input(std::string_view name, nb::handle value) {
    return value.is_none() ? std::nullopt : std::optional(input(name, value));
}

std::optional<Tensor> Call::optional_output(std::string_view name, nb::handle value) {
    if (value.is_none()) {
        return std::nullopt;
    }
    further_outputs_.push_back(nb::borrow(value));
    return borrow(argument(name, value), Access::write);
}

Tensor Call::output(nb::handle out, const Dimensions& shape, DType dtype, Order order) {
    if (out.is_none()) {
        const Array result = order.last_axis && framework_.has_strides(like_)
                                 ? framework_.allocate_ordered(like_, first().device(), shape, dtype, order)
                                 : framework_.allocate(like_, first().device(), shape, dtype);
        results_.at(result_count_++).made = result;
        return result.tensor;
    }
    results_.at(result_count_++).given = nb::borrow(out);
    return borrow(argument("out", out), Access::write);
}

Tensor Call::planned_output(nb::handle out, const Dimensions& shape, DType dtype, Order order) {
    if (out.is_none()) {
        ++planned_results_;
        const Order kept = order.last_axis && framework_.has_strides(like_) ? order : Order{};
        return kept.view({reinterpret_cast<void*>(planned_results_ * unallocated_address), dtype,
                          kept.stored(shape), first().device()});
    }
    return output(out, shape, dtype, order);
}

Workspace Call::workspace(std::size_t bytes) {
    // Only a library that tells its stream has an allocator that follows it. The others use tilework's pool.
    if (bytes == 0 || !first_.stream) {
        return {};
    }
    const nb::gil_scoped_acquire held;
    Array scratch =
        framework_.allocate(like_, first().device(), {static_cast<std::int64_t>(bytes)}, DType::u8);
    owners_.push_back(std::move(scratch.owner));
    return {scratch.tensor.data(), bytes};
}

nb::object Call::run(const std::function<Plan()>& make_plan) {
    {
        const nb::gil_scoped_release released;
        const Plan plan = make_plan();
        for (const auto& [device, other] : other_streams_) {
            synchronize(device, other);
        }
        plan.run(stream(), workspace(plan.workspace()));
        if (must_wait_) {
            synchronize(first().device(), stream());
        }
    }
    for (const nb::handle written : further_outputs_) {
        required_framework(argument("an output", written)).mark_written(written);
    }
    const auto publish = [&](const Result& result) {
        if (result.made) {
            return framework_.publish(like_, *result.made);
        }
        required_framework(argument("out", result.given)).mark_written(result.given);
        return result.given;
    };
    if (result_count_ == 1) {
        return publish(results_.front());
    }
    nb::list published;
    for (const Result& result : std::span(results_).first(result_count_)) {
        published.append(publish(result));
    }
    return nb::tuple(published);
}

} // namespace tilework::python
