// A fixture that runs on the stand-in runtime, and checks that the library leaves it as it was.
#pragma once

#include <cstdlib>

#include "backend/hip/scratch.hpp"
#include "hip/stand_in_runtime.hpp"
#include "hip/tools.hpp"

namespace tilework::test {

class Hip : public testing::Test {
protected:
    Hip() { stand_in::state() = {}; }

    void TearDown() override {
        for (int device = 0; device < std::ssize(stand_in::chips); ++device) {
            detail::hip::free_idle_scratch(device);
        }
        const stand_in::State& state = stand_in::state();
        EXPECT_EQ(state.device, 0) << "the caller's device was not restored";
        EXPECT_EQ(state.capture_mode, 0) << "the caller's capture mode was not restored";
        EXPECT_EQ(state.pending_error, "") << "an error was left for the next user of HIP";
        EXPECT_EQ(state.live_handles, kept_for_graphs);
        for (const auto& [memory, bytes] : state.allocations) {
            std::free(memory);
        }
    }

    int kept_for_graphs = 0;
    Setting runtime{"TILEWORK_HIP_RUNTIME", STAND_IN_HIP};
};

} // namespace tilework::test
