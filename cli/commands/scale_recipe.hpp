// The scales of a made-up factor, by the name of their recipe.
#pragma once

#include <cstdint>
#include <string>

#include "tilework/tensor.hpp"

namespace tilework::cli {

struct ScaleRecipe {
    DType dtype = DType::f32;
    /// Scales across the factor's lines, and along K.
    std::int64_t across = 1;
    std::int64_t along_k = 1;
};

/// `line_name` is "row" or "column". `flag` names the option in a refusal.
ScaleRecipe parse_recipe(const std::string& word, const char* flag, const char* line_name, std::int64_t lines,
                         std::int64_t k);

} // namespace tilework::cli
