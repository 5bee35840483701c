// A fixture for tables of named recipes, each of which costs an emulated GPU one kernel.
#pragma once

#include <string>

#include "gemm/device_test.hpp"
#include "gemm/product.hpp"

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
    /// On small integers, and then on reals.
    void expect_right() const {
        // K is split only while there are more multiprocessors than tiles.
        const bool needs_room = variant().kernel != "split1" && variant().kernel != "streamk";
        Recipe recipe = variant().recipe;
        for (const Data data : {Data::integers, Data::reals}) {
            recipe.data = data;
            ASSERT_TRUE(Product(needs_room ? device() : small_device(), recipe)
                            .runs_right({.kernel = gpu_kernel(variant().kernel)}));
        }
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
