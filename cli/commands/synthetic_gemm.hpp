// What every made-up GEMM does alike.
#pragma once

#include "commands/synthetic.hpp"
#include "tilework/gemm.hpp"

namespace tilework::cli {

struct GemmCall {
    Tensor a;
    Tensor b;
    Tensor d;
    GemmOptions options;

    void run(const Plan& plan) const { gemm(plan, a, b, d, options); }
};

class SyntheticProduct : public Synthetic {
public:
    [[nodiscard]] Judge judge_for(Block inputs, DeviceKind device) const override;
    [[nodiscard]] Plan plan(Block block, const Placement& placement) const override;
    [[nodiscard]] std::vector<Contender> contenders(const std::vector<Plan>& plans,
                                                    const std::vector<Block>& blocks,
                                                    Workspace workspace) const override;

protected:
    [[nodiscard]] virtual GemmCall at(Block block) const = 0;
};

} // namespace tilework::cli
