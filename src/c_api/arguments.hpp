// Translates between the structs of the C API and the values of the C++ API.
#pragma once

#include <string_view>

#include "tilework/gemm.hpp"
#include "tilework/tilework.h"

namespace tilework::detail::c_api {

/// `label` names the argument in a refusal.
Device read_device(tilework_device device, std::string_view label);
Tensor read_tensor(const tilework_tensor* tensor, std::string_view label);
std::optional<Tensor> read_optional(const tilework_tensor* tensor, std::string_view label);
Scale read_scale(const tilework_scale& scale, std::string_view label);
Expression read_epilogue(const char* epilogue, const tilework_operand* given, std::size_t operand_count);
GemmOptions read_options(const tilework_gemm_options* options);

/// The fields that every operator's options have.
template <class Given, class Options>
void read_placement(const Given& given, Options& options) {
    if (given.device != nullptr) {
        options.device = parse_device(given.device);
    }
    if (given.target != nullptr) {
        options.target = given.target;
    }
    if (given.kernel != nullptr) {
        options.kernel = given.kernel;
    }
    options.stream = given.stream;
    options.workspace = {given.workspace, given.workspace_bytes};
}

tilework_device to_c(Device device);
tilework_dtype to_c(DType dtype);

/// Fills those of the three results that are not null.
void write_output(const Dimensions& extents, DType usual, int32_t* ndim, int64_t* shape,
                  tilework_dtype* dtype);

} // namespace tilework::detail::c_api
