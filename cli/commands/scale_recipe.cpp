// Reads "tensor", "row", "column", "mx", "1x128" and the like.
#include "commands/scale_recipe.hpp"

#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {

ScaleRecipe parse_recipe(const std::string& word, const char* flag, const char* line_name, std::int64_t lines,
                         std::int64_t k) {
    constexpr std::int64_t mx_depth = 32;
    constexpr std::int64_t greatest_depth = 1 << 30;
    const auto blocks = [](std::int64_t extent, std::int64_t block) { return (extent - 1) / block + 1; };
    if (word == "tensor" || word == line_name) {
        return {.across = word == line_name ? lines : 1};
    }
    if (word == "mx") {
        return {DType::e8m0, lines, blocks(k, mx_depth)};
    }
    for (const std::int64_t extent : {1, 128}) {
        for (std::int64_t depth = mx_depth; depth <= greatest_depth; depth *= 2) {
            if (word == text(extent, 'x', depth)) {
                return {DType::f32, blocks(lines, extent), blocks(k, depth)};
            }
        }
    }
    throw InvalidArgument(text(flag, " is ", quote(word), "; it must be tensor, ", line_name,
                               ", mx, or 1xG or 128xG with G a power of two from 32 up"));
}

} // namespace tilework::cli
