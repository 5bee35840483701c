// What follows from a recipe, and its text for failure messages.
#include "gemm/recipe.hpp"

#include <algorithm>
#include <array>

#include "support/numbers.hpp"

namespace tilework::test {
namespace {

void print(std::ostream& out, const char* label, const Scaling& scaling) {
    constexpr std::array kinds = {"none",     "a number",          "one element",
                                  "a vector", "one for each line", "blocks"};
    if (scaling) {
        out << "\n" << label << ": " << kinds.at(static_cast<std::size_t>(scaling.kind));
        if (scaling.has_blocks()) {
            out << " of " << scaling.extent << "×" << scaling.depth;
        }
        out << " in " << name(scaling.type) << ", " << scaling.placement;
    }
}

void print(std::ostream& out, const char* label, const Dimensions& batch, const Placement& placement) {
    out << "\n"
        << label << ": " << (batch.size() > 0 ? "a batch of " + to_string(batch) + ", " : "") << placement;
}

} // namespace

DType Recipe::usual_type() const {
    const DType wider = bits_of(input) >= bits_of(b_type()) ? input : b_type();
    return bits_of(wider) >= 16 ? wider : DType::f32;
}

Dimensions Recipe::batch() const {
    if (groups.axis != Groups::Axis::none) {
        return {std::ssize(groups.ends)};
    }
    Dimensions result = a_batch.size() >= b_batch.size() ? a_batch : b_batch;
    const Dimensions& shorter = a_batch.size() >= b_batch.size() ? b_batch : a_batch;
    for (int back = 1; back <= shorter.size(); ++back) {
        if (result[result.size() - back] == 1) {
            result[result.size() - back] = shorter[shorter.size() - back];
        }
    }
    return result;
}

std::ostream& operator<<(std::ostream& out, const Recipe& recipe) {
    out << recipe.m << "×" << recipe.n << "×" << recipe.k << ", " << name(recipe.input) << " times "
        << name(recipe.b_type()) << " to " << name(recipe.output.value_or(recipe.usual_type())) << ", "
        << (recipe.gated ? "gated, " : "") << (recipe.shorthands ? "shorthands" : recipe.formula) << " with "
        << name(recipe.operand_type.value_or(recipe.usual_type())) << " operands, "
        << (recipe.data == Data::integers ? "small integers" : "reals") << " of seed " << recipe.seed;
    print(out, "a", recipe.a_batch, recipe.a);
    print(out, "b", recipe.b_batch, recipe.b);
    print(out, "d", {}, recipe.d);
    print(out, "operands", recipe.operand_batch, recipe.operands);
    print(out, "scale_a", recipe.scale_a);
    print(out, "scale_b", recipe.scale_b);
    print(out, "scale_d", recipe.scale_d);
    if (recipe.groups.axis != Groups::Axis::none) {
        out << "\ngroups along " << " MNK"[static_cast<int>(recipe.groups.axis)] << " that end at "
            << testing::PrintToString(recipe.groups.ends);
    }
    return out;
}

Recipe with_shape(std::int64_t m, std::int64_t n, std::int64_t k, Recipe recipe) {
    recipe.m = m;
    recipe.n = n;
    recipe.k = k;
    return recipe;
}

Recipe ragged(const Recipe& recipe) {
    return with_shape(141, 203, 333, recipe);
}

Recipe aligned(const Recipe& recipe) {
    return with_shape(160, 288, 352, recipe);
}

std::vector<Layout> layouts() {
    return {{"nn", {}, {}}, {"nt", {}, by_columns}, {"tn", by_columns, {}}, {"tt", by_columns, by_columns}};
}

} // namespace tilework::test
