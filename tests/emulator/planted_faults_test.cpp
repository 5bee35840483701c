// Plants faults in the text of the shipped kernels, and sees the emulator catch each.
#include <algorithm>
#include <list>

#include "backend/emu/backend.hpp"
#include "backend/emu/runtime.hpp"
#include "emulator/product.hpp"
#include "jit/headers.hpp"
#include "ops/gemm/call.hpp"
#include "ops/planner.hpp"
#include "support/refusal.hpp"

namespace tilework::test {
namespace {

using namespace detail;

struct Mutation {
    std::string name;
    std::string target;
    /// Under tilework/kernel.
    std::string header;
    std::string sound;
    std::string faulty;
    /// Of the error. Empty for a fault that breaks no rule and shows only in the result.
    std::string message;
    /// A header that the error's source lines must lead through.
    std::string place = header;
};

void PrintTo(const Mutation& mutation, std::ostream* out) {
    *out << mutation.name;
}

const std::vector<Mutation> mutations = {
    {"CdnaAccumulatorLayoutOnRdna3", "gfx1100", "tile/atom.hpp",
     "c{.registers = {{down(8, 2)}}, .lanes = {{across(16), down(2)}}}",
     "c{.registers = {{down(4), down(2, 8)}}, .lanes = {{across(16), down(2, 4)}}}", ""},
    {"MissingBarrier", "gfx942", "loop/fragment.hpp", "synchronize_block();\n        start_loads",
     "start_loads", "no barrier orders them"},
    {"MissingWaitOnACopy", "sm_89", "loop/fragment.hpp", "wait_for_async_copies<shape.stages - 2>();", "",
     "no wait has finished it"},
    {"DroppedEdgeGuardOnALoad", "gfx1201", "loop/strided_view.hpp", "= rest_.contains(place);", "= true;",
     "a read of global memory is out of range"},
    {"WmmaTargetStrippedOfItsAtom", "gfx1150", "targets.hpp", ".f16 = wmma_repeated,", "",
     "the target lacks this instruction", "loop/fragment_multiply.hpp"},
    {"WmmaThatCompilesToNothing", "gfx1150", "loop/fragment_multiply.hpp",
     "kernel::wmma<A, B>(c, slice<step>(a, i), slice<step>(b, i));", "", ""},
    {"MissingAwaitOfThePreviousKernel", "sm_90a", "schedule/walk.hpp",
     "order.at(worker);\n    await_previous_kernel();", "order.at(worker);", "before await_previous_kernel",
     "loop/hopper.hpp"},
    {"MissingProxyFence", "sm_90a", "epilogue/tma_store.hpp", "fence_for_async_proxy();", "",
     "no proxy fence"},
    {"EarlyStageRelease", "sm_90a", "loop/hopper.hpp", "wgmma_wait<1>();", "wgmma_wait<2>();",
     "a write after a read"},
    {"MissingWgmmaWait", "sm_90a", "loop/hopper.hpp",
     "wgmma_wait<0>();\n        hold_until_here(sum.values);", "", "no wait has finished it"},
    {"ExitBeforeTheNeighboursLastArrivals", "sm_90a", "loop/hopper.hpp",
     "cluster_blocks_ > 1 && i < ring_.stages", "false", "outstanding", ""},
};

/// The header with the fault in it, or "" if it does not have the sound text exactly once.
std::string mutated(const std::string& name, const Mutation& mutation) {
    const auto header = std::ranges::find(jit::headers(), name, &jit::Header::name);
    std::string text = header == jit::headers().end() ? "" : header->text;
    const std::size_t at = text.find(mutation.sound);
    return at != std::string::npos && at == text.rfind(mutation.sound)
               ? text.replace(at, mutation.sound.size(), mutation.faulty)
               : "";
}

void run_with_header(const Plan& plan, const std::string& name, const std::string& text) {
    // Modules are remembered by their runtime's address, so no two may share one.
    static std::list<emu::Runtime> runtimes;
    const emu::Runtime& runtime = runtimes.emplace_back(emu::CompileOptions{{{name, text}}});
    const GemmProblem& problem = dynamic_cast<const GemmCall&>(*plan.state().call).problem;
    const auto candidates = emu::gemm_candidates(runtime, plan.state().choice->request.device.index, problem);
    std::ranges::find(candidates, plan.kernel(), &GemmCandidate::name)
        ->make()
        ->run(problem, nullptr, nullptr);
}

class PlantedFault : public testing::TestWithParam<Mutation> {};

TEST_P(PlantedFault, IsCaught) {
    const Mutation& mutation = GetParam();
    const std::string name = "tilework/kernel/" + mutation.header;
    const std::string text = mutated(name, mutation);
    ASSERT_NE(text, "") << name << " no longer has, exactly once: " << mutation.sound;

    // It has ragged edges, more tiles than the GPU has multiprocessors, and more blocks of K than stages.
    Product product(200, 136, 1000);
    const Plan plan =
        product.plan("emu:" + mutation.target + ":4",
                     mutation.target == "sm_90a" ? "hopper_64x64_single_cluster2x1_split1" : "64x64_split1");
    plan.run();
    ASSERT_EQ(product.wrong_elements(), 0);

    const auto run_faulty = [&] { run_with_header(plan, name, text); };
    if (mutation.message.empty()) {
        run_faulty();
        EXPECT_GT(product.wrong_elements(), 0);
    } else {
        EXPECT_THAT(run_faulty, is_refused_with<Error>(mutation.message, mutation.place));
    }
}

INSTANTIATE_TEST_SUITE_P(ShippedKernels, PlantedFault, testing::ValuesIn(mutations),
                         testing::PrintToStringParamName());

} // namespace
} // namespace tilework::test
