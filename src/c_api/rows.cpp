// Softmax and the norms in the C API.
#include <cstddef>

#include "c_api/arguments.hpp"
#include "c_api/plan.hpp"
#include "c_api/sized_options.hpp"
#include "core/text.hpp"
#include "ops/planner.hpp"
#include "ops/rows/call.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::c_api {
namespace {

constexpr OptionsLayout row_layout{"tilework_row_options",
                                   offsetof(tilework_row_options, workspace_bytes) + sizeof(std::size_t),
                                   sizeof(tilework_row_options)};

RowFunction read_function(const char* given) {
    const std::string_view wanted = &required(given, "function");
    for (const RowFunction function :
         {RowFunction::softmax, RowFunction::layer_norm, RowFunction::rms_norm}) {
        if (name_of(function) == wanted) {
            return function;
        }
    }
    throw InvalidArgument(text("function is '", wanted, "'; it must be softmax, layer_norm or rms_norm"));
}

RowOptions read_row_options(const tilework_row_options* options) {
    if (options == nullptr) {
        return {};
    }
    tilework_row_options given{};
    row_layout.read(options, &given);
    RowOptions result{.weight = read_optional(given.weight, "weight"),
                      .bias = read_optional(given.bias, "bias"),
                      .eps = given.eps,
                      .residual = read_optional(given.residual, "residual"),
                      .sum = read_optional(given.sum, "sum"),
                      .scale_d = read_scale(given.scale_d, "scale_d")};
    read_placement(given, result);
    return result;
}

/// Checks the call, and hands it to `use` with its options.
template <class Use>
auto with_rows(const char* function, const tilework_tensor* x, const tilework_tensor* y,
               const tilework_row_options* options, const Use& use) {
    const RowOptions given = read_row_options(options);
    return use(RowCall(read_function(function), read_tensor(x, "x"), read_tensor(y, "y"), given), given);
}

} // namespace
} // namespace tilework::detail::c_api

using namespace tilework::detail::c_api;
using tilework::detail::Placement;
using tilework::detail::RowCall;

tilework_status tilework_row_options_init(tilework_row_options* options, size_t size) {
    return guarded([&] {
        row_layout.clear(options, size);
        options->eps = tilework::RowOptions{}.eps;
        options->scale_d.number = 1;
    });
}

tilework_status tilework_rows(const char* function, const tilework_tensor* x, const tilework_tensor* y,
                              const tilework_row_options* options) {
    return guarded([&] { with_rows(function, x, y, options, tilework::detail::plan_and_run); });
}

tilework_status tilework_plan_rows(const char* function, const tilework_tensor* x, const tilework_tensor* y,
                                   const tilework_row_options* options, tilework_plan** plan) {
    return create_plan(plan, [&] {
        return with_rows(function, x, y, options, [](const RowCall& call, const Placement& placement) {
            return make_plan(std::make_unique<RowCall>(call), placement);
        });
    });
}

tilework_status tilework_rows_with_plan(const tilework_plan* plan, const char* function,
                                        const tilework_tensor* x, const tilework_tensor* y,
                                        const tilework_row_options* options) {
    return guarded([&] {
        with_rows(function, x, y, options, [&](const RowCall& call, const Placement& placement) {
            run_again(required(plan, "plan").plan, call, placement, RowCall::planned_options);
        });
    });
}
