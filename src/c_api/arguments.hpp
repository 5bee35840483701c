// Translates between the structs of the C API and the values of the C++ API.
#pragma once

#include <string_view>

#include "tilework/gemm.hpp"
#include "tilework/tilework.h"

namespace tilework::detail::c_api {

/// `label` names the argument in a refusal.
Device read_device(tilework_device device, std::string_view label);
Tensor read_tensor(const tilework_tensor* tensor, std::string_view label);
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

} // namespace tilework::detail::c_api
