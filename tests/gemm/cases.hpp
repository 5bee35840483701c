// A fixture for tables of named recipes, each of which costs an emulated GPU one kernel.
#pragma once

#include <string>

#include "gemm/product.hpp"
#include "support/device_test.hpp"

namespace tilework::test {

struct Case {
    std::string name;
    Recipe recipe;
    /// What a GPU is asked for. Left to itself it would split K for most of these small products, and the
    /// epilogue would never run in the product's own kernel. If empty, the planner chooses.
    std::string kernel = "split1";
};

class CaseTest : public DeviceTest<Case> {
protected:
    /// On small integers. Then the same plan runs on other tensors, of reals, with a poisoned workspace.
    void expect_right() const {
        // K is split only while there are more multiprocessors than tiles.
        const bool needs_room = variant().kernel != "split1" && variant().kernel != "streamk";
        const Device where = needs_room ? device() : small_device();
        const GemmOptions wish{.kernel = gpu_kernel(variant().kernel)};
        const Product integers(where, variant().recipe);
        ASSERT_TRUE(integers.runs_right(wish));

        Recipe recipe = variant().recipe;
        recipe.data = Data::reals;
        const Product reals(where, recipe);
        const Plan plan = integers.plan(wish);
        const GuardedMatrix scratch = guarded_workspace(where, plan.workspace());
        reals.run_with(plan, {.workspace = {scratch.tensor().data(), plan.workspace()}});
        EXPECT_TRUE(reals.is_right()) << to_string(plan);
        EXPECT_TRUE(scratch.has_intact_guards(scratch.download())) << "in the workspace";
    }

    /// With the planner's own choice, on a device that compiles quickly enough for the kernels that it takes.
    void expect_right_in_other_shapes() const {
        if (on_emulator()) {
            return;
        }
        const Recipe& recipe = variant().recipe;
        EXPECT_TRUE(Product(device(), with_shape(3, 130, 1409, recipe)).runs_right());
        if (on_cpu()) {
            for (const Recipe& other : {ragged(recipe), aligned(recipe), with_shape(1, 1, 1, recipe),
                                        with_shape(130, 1, 65, recipe), with_shape(5, 7, 0, recipe)}) {
                EXPECT_TRUE(Product(device(), other).runs_right());
            }
        }
    }
};

} // namespace tilework::test
