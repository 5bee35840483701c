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

tilework_device to_c(Device device);
tilework_dtype to_c(DType dtype);

} // namespace tilework::detail::c_api
