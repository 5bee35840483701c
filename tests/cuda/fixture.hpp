// A fixture that starts from a fresh stand-in driver, and a product to run on it.
#pragma once

#include <cstdlib>

#include <gtest/gtest.h>

#include "cuda/stand_in_driver.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {

inline constexpr Device gpu{DeviceKind::cuda, 0};

/// Rows of 9 bytes must be repacked, so it needs a workspace.
struct Repacked {
    Buffer input{gpu, 256};
    Buffer output{gpu, 256};
    Tensor a{input.data(), DType::e4m3, {9, 9}, gpu};
    Tensor d{output.data(), DType::f16, {9, 9}, gpu};
    Plan plan = plan_gemm(a, a, d);
};

class Driver : public testing::Test {
protected:
    Driver() {
        // NVRTC is chosen once in a process, so a death test needs a new one.
        GTEST_FLAG_SET(death_test_style, "threadsafe");
        setenv("TILEWORK_CACHE_DIR", CACHE_FOLDER, 1);
        unsetenv("TILEWORK_NVRTC");
        const unsigned long long last_id = driver.last_id;
        driver = {};
        driver.last_id = last_id;
        StandIn::current = nullptr;
        StandIn::launched_in = nullptr;
    }

    StandIn& driver = stand_in();
};

} // namespace tilework::test
