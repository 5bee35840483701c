// A fixture for tests that compile GPU kernels.
#pragma once

#include <cstdlib>
#include <string_view>

#include <gtest/gtest.h>

#include "jit/nvrtc.hpp"
#include "tilework/error.hpp"

#include "backend/backend.hpp"

namespace tilework::test {

inline bool is_set_to(const char* variable, std::string_view value) {
    const char* setting = std::getenv(variable);
    return setting != nullptr && setting == value;
}

inline const kernel::Target& hopper() {
    return detail::find_target("sm_90a");
}

/// It needs the report that says "none", so a log in another form fails too.
inline testing::AssertionResult is_clean(const std::string& log) {
    const auto has = [&](const char* words) { return log.find(words) != std::string::npos; };
    if (has(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") && !has("serialized") &&
        !has("Performance Loss") && !has("warning")) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << log;
}

/// Skips without NVRTC, except in CI, whose job it is to compile the kernels.
class NeedsNvrtc : public testing::Test {
protected:
    void SetUp() override {
        try {
            detail::jit::compile_cubin("__global__ void nothing() {}", hopper());
        } catch (const Unsupported& absence) {
            ASSERT_FALSE(is_set_to("CI", "true")) << absence.what();
            GTEST_SKIP() << absence.what();
        }
    }
};

} // namespace tilework::test
