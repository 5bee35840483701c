// The real code of softmax and the norms keeps its rows in registers.
#include "disassembly/expectations.hpp"
#include "tilework/rows.hpp"

namespace tilework::test {
namespace {

using Rows = OnATarget;

TEST_P(Rows, NeedNoScratchMemory) {
    // The largest team has the fewest registers for each thread.
    const Tensor x(nullptr, DType::bf16, {64, 16384});
    const Tensor vector(nullptr, DType::f32, {16384});
    const std::string& target = GetParam().target;
    const Plan norm =
        plan_layer_norm(x, Tensor(nullptr, DType::e4m3, x.shape()),
                        {.weight = vector, .bias = vector, .residual = x, .sum = x, .target = target});
    for (const Plan& plan : {norm, plan_softmax(x, x, {.target = target})}) {
        EXPECT_EQ(plan.kernel(), "rows_held_512x32");
        EXPECT_EQ(disassemble(plan.compile().at(0)).scratch_bytes, 0);
    }
}

INSTANTIATE_TEST_SUITE_P(Disassembly, Rows, testing::ValuesIn(expectations_where([](const Expectation& each) {
                             return each.representative;
                         })),
                         testing::PrintToStringParamName());

} // namespace
} // namespace tilework::test
