// The options of GEMM, and the parts of them that convolutions share.
#include <cstddef>

#include "c_api/arguments.hpp"
#include "c_api/sized_options.hpp"
#include "c_api/status.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::c_api {
namespace {

constexpr OptionsLayout gemm_layout{"tilework_gemm_options",
                                    offsetof(tilework_gemm_options, workspace_bytes) + sizeof(std::size_t),
                                    sizeof(tilework_gemm_options)};

} // namespace

Scale read_scale(const tilework_scale& scale, std::string_view label) {
    return scale.tensor == nullptr ? Scale(scale.number) : Scale(read_tensor(scale.tensor, label));
}

std::optional<Tensor> read_optional(const tilework_tensor* tensor, std::string_view label) {
    return tensor == nullptr ? std::nullopt : std::optional(read_tensor(tensor, label));
}

Expression read_epilogue(const char* epilogue, const tilework_operand* given, std::size_t operand_count) {
    if (epilogue == nullptr) {
        if (operand_count > 0) {
            throw InvalidArgument(text("operand_count is ", operand_count,
                                       " but epilogue is null, so nothing would read the operands"));
        }
        return acc;
    }
    Operands operands;
    for (std::size_t index = 0; index < operand_count; ++index) {
        const tilework_operand& operand = (&required(given, "operands"))[index];
        const std::string name = &required(operand.name, "an operand's name");
        const Expression value = operand.tensor == nullptr
                                     ? Expression(operand.number)
                                     : Expression(read_tensor(operand.tensor, name), name);
        if (!operands.emplace(name, value).second) {
            throw InvalidArgument(text("operands has '", name, "' twice"));
        }
    }
    return parse_epilogue(epilogue, operands);
}

GemmOptions read_options(const tilework_gemm_options* options) {
    if (options == nullptr) {
        return {};
    }
    tilework_gemm_options given{};
    gemm_layout.read(options, &given);
    GemmOptions result{
        .alpha = given.alpha,
        .beta = given.beta,
        .c = read_optional(given.c, "c"),
        .bias = read_optional(given.bias, "bias"),
        .activation = given.activation == nullptr ? Activation::none : parse_activation(given.activation),
        .epilogue = read_epilogue(given.epilogue, given.operands, given.operand_count),
        .scale_a = read_scale(given.scale_a, "scale_a"),
        .scale_b = read_scale(given.scale_b, "scale_b"),
        .scale_d = read_scale(given.scale_d, "scale_d"),
        .gated = given.gated != 0,
        .preactivation = read_optional(given.preactivation, "preactivation"),
        .amax = read_optional(given.amax, "amax"),
        .row_sums = read_optional(given.row_sums, "row_sums"),
        .column_sums = read_optional(given.column_sums, "column_sums"),
        .precision = given.precision == nullptr ? Precision::f32 : parse_precision(given.precision),
        .fast_accumulation = given.fast_accumulation != 0,
    };
    read_placement(given, result);
    return result;
}

} // namespace tilework::detail::c_api

tilework_status tilework_gemm_options_init(tilework_gemm_options* options, size_t size) {
    using namespace tilework::detail::c_api;
    return guarded([&] {
        gemm_layout.clear(options, size);
        options->alpha = 1;
        options->scale_a.number = 1;
        options->scale_b.number = 1;
        options->scale_d.number = 1;
    });
}
