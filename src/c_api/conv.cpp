// Convolution and its gradients in the C API.
#include "tilework/conv.hpp"

#include <algorithm>
#include <cstddef>

#include "c_api/arguments.hpp"
#include "c_api/plan.hpp"
#include "c_api/sized_options.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::c_api {
namespace {

constexpr OptionsLayout conv_layout{"tilework_conv_options",
                                    offsetof(tilework_conv_options, workspace_bytes) + sizeof(std::size_t),
                                    sizeof(tilework_conv_options)};

constexpr std::int64_t as_before = -1;

/// A value past the last axis most likely means that the caller counts the axes from the other end.
Dimensions read_axes(std::span<const std::int64_t> values, std::size_t axes, std::int64_t usual,
                     const char* label) {
    for (std::size_t axis = axes; axis < values.size(); ++axis) {
        if (values[axis] != usual) {
            throw InvalidArgument(
                text(label, "[", axis, "] is ", values[axis], ", but the filter has taps along ", axes,
                     axes == 1 ? " axis" : " axes", "; values past the last must stay ", usual));
        }
    }
    return Dimensions(values.first(axes));
}

ConvOptions read_conv_options(const tilework_conv_options* options, const Tensor& filter) {
    // The call's own checks explain a filter of the wrong rank, and do so before they read any option.
    if (options == nullptr || filter.rank() < 3 || filter.rank() > 2 + TILEWORK_MAX_CONV_AXES) {
        return {};
    }
    tilework_conv_options given{};
    conv_layout.read(options, &given);
    const auto axes = static_cast<std::size_t>(filter.rank() - 2);
    ConvOptions result{
        .stride = read_axes(given.stride, axes, 1, "stride"),
        .padding = read_axes(given.padding, axes, 0, "padding"),
        .dilation = read_axes(given.dilation, axes, 1, "dilation"),
        .groups = given.groups,
        .padding_after = read_axes(given.padding_after, axes, as_before, "padding_after"),
        .transposed = given.transposed != 0,
        .output_padding = read_axes(given.output_padding, axes, 0, "output_padding"),
        .bias = read_optional(given.bias, "bias"),
        .activation = given.activation == nullptr ? Activation::none : parse_activation(given.activation),
        .epilogue = read_epilogue(given.epilogue, given.operands, given.operand_count),
        .precision = given.precision == nullptr ? Precision::f32 : parse_precision(given.precision),
    };
    for (int axis = 0; axis < result.padding.size(); ++axis) {
        if (result.padding_after[axis] == as_before) {
            result.padding_after[axis] = result.padding[axis];
        }
    }
    read_placement(given, result);
    return result;
}

template <class Result, class... Leading>
using Function = Result (*)(const Leading&..., const Tensor&, const Tensor&, const Tensor&,
                            const ConvOptions&);

/// What a direction calls its tensors, and its functions in the C++ API.
struct Direction {
    std::array<const char*, 3> labels;
    /// Which of the tensors is the filter.
    std::size_t filter;
    Function<void> run;
    Function<Plan> plan;
    Function<void, Plan> run_plan;
};

constexpr Direction forward{{"x", "w", "y"}, 1, conv, plan_conv, conv};
constexpr Direction backward_data{
    {"dy", "w", "dx"}, 1, conv_backward_data, plan_conv_backward_data, conv_backward_data};
constexpr Direction backward_weight{
    {"dy", "x", "dw"}, 2, conv_backward_weight, plan_conv_backward_weight, conv_backward_weight};

struct Arguments {
    std::array<const tilework_tensor*, 3> tensors;
    const tilework_conv_options* options;

    template <class Callee, class... Leading>
    auto pass(const Direction& direction, Callee callee, const Leading&... leading) const {
        const std::array given = {read_tensor(tensors[0], direction.labels[0]),
                                  read_tensor(tensors[1], direction.labels[1]),
                                  read_tensor(tensors[2], direction.labels[2])};
        return callee(leading..., given[0], given[1], given[2],
                      read_conv_options(options, given[direction.filter]));
    }
};

tilework_status run_call(const Direction& direction, const Arguments& arguments) {
    return guarded([&] { arguments.pass(direction, direction.run); });
}

tilework_status plan_call(const Direction& direction, const Arguments& arguments, tilework_plan** plan) {
    return create_plan(plan, [&] { return arguments.pass(direction, direction.plan); });
}

tilework_status run_plan(const Direction& direction, const Arguments& arguments, const tilework_plan* plan) {
    return guarded([&] { arguments.pass(direction, direction.run_plan, required(plan, "plan").plan); });
}

} // namespace
} // namespace tilework::detail::c_api

using namespace tilework::detail::c_api;

tilework_status tilework_conv_options_init(tilework_conv_options* options, size_t size) {
    return guarded([&] {
        conv_layout.clear(options, size);
        std::ranges::fill(options->stride, 1);
        std::ranges::fill(options->dilation, 1);
        std::ranges::fill(options->padding_after, as_before);
        options->groups = 1;
    });
}

tilework_status tilework_conv_output(const tilework_tensor* x, const tilework_tensor* w,
                                     const tilework_conv_options* options, int32_t* ndim, int64_t* shape,
                                     tilework_dtype* dtype) {
    return guarded([&] {
        const tilework::Tensor images = read_tensor(x, "x");
        const tilework::Tensor filter = read_tensor(w, "w");
        const tilework::Dimensions extents =
            conv_shape(images.shape(), filter.shape(), read_conv_options(options, filter));
        write_output(extents, conv_dtype(images.dtype(), filter.dtype()), ndim, shape, dtype);
    });
}

tilework_status tilework_conv(const tilework_tensor* x, const tilework_tensor* w, const tilework_tensor* y,
                              const tilework_conv_options* options) {
    return run_call(forward, {{x, w, y}, options});
}

tilework_status tilework_conv_backward_data(const tilework_tensor* dy, const tilework_tensor* w,
                                            const tilework_tensor* dx, const tilework_conv_options* options) {
    return run_call(backward_data, {{dy, w, dx}, options});
}

tilework_status tilework_conv_backward_weight(const tilework_tensor* dy, const tilework_tensor* x,
                                              const tilework_tensor* dw,
                                              const tilework_conv_options* options) {
    return run_call(backward_weight, {{dy, x, dw}, options});
}

tilework_status tilework_plan_conv(const tilework_tensor* x, const tilework_tensor* w,
                                   const tilework_tensor* y, const tilework_conv_options* options,
                                   tilework_plan** plan) {
    return plan_call(forward, {{x, w, y}, options}, plan);
}

tilework_status tilework_plan_conv_backward_data(const tilework_tensor* dy, const tilework_tensor* w,
                                                 const tilework_tensor* dx,
                                                 const tilework_conv_options* options, tilework_plan** plan) {
    return plan_call(backward_data, {{dy, w, dx}, options}, plan);
}

tilework_status tilework_plan_conv_backward_weight(const tilework_tensor* dy, const tilework_tensor* x,
                                                   const tilework_tensor* dw,
                                                   const tilework_conv_options* options,
                                                   tilework_plan** plan) {
    return plan_call(backward_weight, {{dy, x, dw}, options}, plan);
}

tilework_status tilework_conv_with_plan(const tilework_plan* plan, const tilework_tensor* x,
                                        const tilework_tensor* w, const tilework_tensor* y,
                                        const tilework_conv_options* options) {
    return run_plan(forward, {{x, w, y}, options}, plan);
}

tilework_status tilework_conv_backward_data_with_plan(const tilework_plan* plan, const tilework_tensor* dy,
                                                      const tilework_tensor* w, const tilework_tensor* dx,
                                                      const tilework_conv_options* options) {
    return run_plan(backward_data, {{dy, w, dx}, options}, plan);
}

tilework_status tilework_conv_backward_weight_with_plan(const tilework_plan* plan, const tilework_tensor* dy,
                                                        const tilework_tensor* x, const tilework_tensor* dw,
                                                        const tilework_conv_options* options) {
    return run_plan(backward_weight, {{dy, x, dw}, options}, plan);
}
