// The f64 reference of a recipe, with the error that its types and K allow.
#pragma once

#include <string_view>

#include <gtest/gtest.h>

#include "gemm/arguments.hpp"

namespace tilework::test {

/// Whether every element of every output is within its bound, if `target` computed it.
testing::AssertionResult matches_reference(const Recipe& recipe, const Arguments& arguments,
                                           std::string_view target);

} // namespace tilework::test
