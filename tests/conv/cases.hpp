// Tables of named recipes. The CPU and real GPUs run them all, and an emulated GPU those that name it.
#pragma once

#include "conv/call.hpp"
#include "support/named_emulators.hpp"

namespace tilework::test {

struct Case {
    std::string name;
    Recipe recipe;
    Emulation emulation = {};
};

/// Each case as the convolution and as its gradients. Integers have no gradient of w.
inline std::vector<Case> in_each_direction(const std::vector<Case>& cases) {
    std::vector<Case> all;
    for (const Case& each : cases) {
        for (const Direction direction : directions) {
            if (direction != Direction::backward_weight || !is_integer(each.recipe.type)) {
                Case& added = all.emplace_back(each);
                added.name.append("_").append(name(direction));
                added.recipe.direction = direction;
            }
        }
    }
    return all;
}

/// For tables whose cases share their kernels: those that name no emulated GPU get all of these.
inline std::vector<Case> by_default_on(const std::vector<Emulation>& emulations,
                                       const std::vector<Case>& cases) {
    std::vector<Case> all;
    for (const Case& each : cases) {
        for (const Emulation& emulation :
             each.emulation.target.empty() ? emulations : std::vector{each.emulation}) {
            all.push_back({each.name, each.recipe, emulation});
        }
    }
    return all;
}

class CaseTest : public DeviceTest<Case> {
protected:
    /// A second run must give the same bits. An emulated GPU makes it only for real numbers, since the order
    /// of a sum of small integers does not show.
    void expect_right(const Recipe& recipe) const {
        // Sums are split only while there are more multiprocessors than tiles.
        const Call call(recipe.kernel == "split2" ? device() : small_device(), recipe);
        const Plan plan = call.plan();
        EXPECT_TRUE(call.suits(plan));
        ASSERT_TRUE(call.runs_right(plan));
        if (!on_emulator() || recipe.data == Data::reals) {
            EXPECT_TRUE(call.repeats(plan));
        }
    }
};

} // namespace tilework::test
