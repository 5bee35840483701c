// Tables of named recipes. The CPU and real GPUs run them all, and an emulated GPU those that name it.
#pragma once

#include <array>
#include <iterator>

#include "distance/call.hpp"
#include "support/named_emulators.hpp"

namespace tilework::test {

inline constexpr std::array row_types = {DType::f16, DType::f32, DType::bf16,
                                         DType::u8,  DType::f64, DType::i8};
inline constexpr std::array placements = {Placement{}, column_major, misaligned, strided, reversed};

inline std::vector<Metric> metrics() {
    std::vector<Metric> all;
    for (int index = 0; index <= static_cast<int>(Metric::russellrao_product); ++index) {
        all.push_back(static_cast<Metric>(index));
    }
    return all;
}

struct Case {
    std::string name;
    Recipe recipe;
    Emulation emulation = {};
};

class CaseTest : public DeviceTest<Case> {
protected:
    /// A second run must give the same bits. An emulated GPU makes it only for cases named "repeated...".
    void expect_right(const Recipe& recipe) const {
        const Call call(where(recipe), recipe);
        const Plan plan = plan_for(call, recipe);
        ASSERT_TRUE(call.runs_right(plan));
        if (!on_emulator() || variant().name.starts_with("repeated")) {
            EXPECT_TRUE(call.repeats(plan));
        }
    }

private:
    /// K is split only while there are more multiprocessors than tiles.
    [[nodiscard]] Device where(const Recipe& recipe) const {
        return recipe.kernel.starts_with("split") ? device() : small_device();
    }

    /// Each tile shape is a kernel of its own, so an emulated GPU keeps to its choice for one shape of call.
    [[nodiscard]] Plan plan_for(const Call& call, Recipe recipe) const {
        Plan plan = call.plan();
        if (!on_emulator() || !recipe.kernel.empty() || recipe.m < 32) {
            return plan;
        }
        const Recipe usual;
        recipe.m = usual.m;
        recipe.n = recipe.neighbours > 0 ? 500 : usual.n;
        recipe.k = usual.k;
        recipe.y_is_x = false;
        // Left to itself it would split K, and the epilogue would not run in the product's own kernel.
        recipe.kernel = recipe.neighbours > 0 ? "" : "split1";
        const std::string kernel = Call(where(recipe), recipe).plan().kernel();
        return std::ranges::count(applicable_kernels(plan), kernel) > 0 ? call.plan(kernel) : plan;
    }
};

} // namespace tilework::test
