// Which instruction sets are found on the Arm processor that qemu plays.
#include <gtest/gtest.h>

#include <cstdlib>

#include "cpu/job.hpp"

namespace tilework::cpu_test {

/// The models of x86's instructions would only take time here.
const std::vector<detail::cpu::InstructionSet>& sets_under_test() {
    static const std::vector sets(detail::cpu::instruction_sets().begin(),
                                  detail::cpu::instruction_sets().end());
    return sets;
}

namespace {

TEST(Arm, DefaultsToTheBestSetOfTheProcessor) {
    const char* const expected = std::getenv("EXPECTED_SET");
    ASSERT_NE(expected, nullptr) << "run.sh sets it for each processor";
    EXPECT_EQ(detail::cpu::default_instruction_set().name, expected);
}

} // namespace
} // namespace tilework::cpu_test
