// Each rule of threads and memory, broken by a tiny kernel.
#include <vector>

#include "emulator/tiny_kernel.hpp"

namespace tilework::test {
namespace {

const std::vector<Violation> of_global_memory = {
    {"ReadPastTheEnd", "gfx942", "0 bytes past the end of input 0",
     "load_global(in + 7 * 32 + 29 + faulty); // here"},
    {"ReadBeforeTheStart", "gfx942", "4 bytes before input 0", "load_global(in - faulty); // here"},
    {"NullPointer", "sm_80", "out of range", "load_global(faulty ? nullptr : in); // here"},
    {"WriteBetweenRows", "gfx1100", "byte 120 of output 0 lies in a gap",
     "store_global(out + 29 + faulty, 1.0F); // here"},
    {"VectorThatEndsInAGap", "sm_80", "lies in a gap",
     "load_global(reinterpret_cast<const Vector<f32, 4>*>(in) + 6 + faulty); // here"},
    {"WriteToAnInput", "sm_80", "input 0, which is read-only",
     "store_global(faulty ? const_cast<f32*>(in) : out, 1.0F); // here"},
    {"MisalignedVector", "gfx942", "8 past a multiple of 16",
     "load_global(reinterpret_cast<const Vector<f32, 4>*>(in + 2 * faulty)); // here"},
};

const std::vector<Violation> of_shared_memory = {
    {"ReadPastTheEnd", "gfx942", "at byte 4096 of shared memory is out of range",
     "load_shared<f32>(shared + 4092 + 4 * faulty); // here"},
    {"AddressWithoutTheStart", "sm_80", "out of range", "load_shared<f32>(faulty ? 0 : shared); // here"},
    {"MisalignedRead", "gfx1100", "misaligned", "load_shared<u64>(shared + 4 * faulty); // here"},
    {"TwoWritersOfOneWord", "sm_80", "a write after a write",
     "store_shared(shared + (faulty ? 0 : 2 * thread), u16{}); // here"},
    {"ReadOfAnotherLanesWrite", "gfx942", "no barrier orders them", R"(
        store_shared(shared + 4 * thread, 1.0F); // here
        if (!faulty) synchronize_warp();
        load_shared<f32>(shared + 4 * (thread ^ 1));)"},
    {"WarpsBarrierBetweenTwoWarps", "gfx1100", "no barrier orders them", R"(
        store_shared(shared + 4 * thread, 1.0F);
        faulty ? synchronize_warp() : synchronize_block();
        load_shared<f32>(shared + 4 * (thread ^ 32)); // here)"},
    {"WriteOverTheFirstOfManyReads", "sm_80", "no barrier orders them", R"(
        if (thread == 0) load_shared<f32>(shared); // here
        warp_index();
        for (int i = 0; thread == 1 && i < 2000; ++i) load_shared<f32>(shared);
        if (!faulty) synchronize_warp();
        if (thread == 1) store_shared(shared, 1.0F);)"},
};

const std::vector<Violation> of_asynchronous_copies = {
    {"ReadBeforeTheWait", "sm_80", "no wait has finished it", R"(
        async_copy(shared + 16 * thread, in, 16); // here
        commit_async_copies();
        faulty ? wait_for_async_copies<1>() : wait_for_async_copies<0>();
        load_shared<f32>(shared + 16 * thread);)"},
    {"WaitWithoutACommit", "sm_80", "exits with an asynchronous copy outstanding", R"(
        async_copy(shared + 16 * thread, in, 16);
        if (!faulty) commit_async_copies();
        wait_for_async_copies<0>(); // here)"},
    {"AnotherThreadsCopyWithoutABarrier", "sm_80", "a race", R"(
        async_copy(shared + 16 * thread, in, 16);
        commit_async_copies();
        wait_for_async_copies<0>();
        if (!faulty) synchronize_block();
        load_shared<f32>(shared + 16 * (thread ^ 32)); // here)"},
    {"CopyOfTooManyBytes", "sm_80", "lies in a gap", R"(
        async_copy(shared + 16 * thread, in + 28, faulty ? 12 : 8); // here
        commit_async_copies();
        wait_for_async_copies<0>();)"},
};

const std::vector<Violation> of_threads = {
    {"BarrierThatAWarpSkips", "sm_80", "deadlock",
     "if (!faulty || thread < 32) synchronize_block(); // here"},
    {"BarrierThatALaneSkips", "gfx942", "deadlock", "if (!faulty || lane > 0) synchronize_warp(); // here"},
    {"LanesInDifferentInstructions", "sm_80", "diverge", R"(
        if (faulty && lane == 5) load_matrices<false>(shared); // here
        synchronize_warp();)"},
    {"Rdna3OperandsThatDoNotRepeat", "gfx1100", "the same operands in both halves", R"(
        f32 d[8] = {};
        const Vector<u32, 8> a{{static_cast<u32>(faulty ? lane : lane % 16)}};
        wmma<f16, f16>(d, a, a); // here)"},
};

Violation lacking(const std::string& target, const std::string& instruction, const std::string& call) {
    return {target, target, target + " has no instruction " + instruction,
            "f32 d[16] = {}; if (faulty) " + call + "; // here", 128};
}

const std::vector<Violation> of_chips = {
    lacking("gfx908", "mfma_f32_16x16x16bf16_1k", "mfma<bf16, bf16, 16, 2>(d, {}, {})"),
    lacking("gfx942", "mfma_f32_16x16x32_f16", "mfma<f16, f16, 16, 4>(d, {}, {})"),
    lacking("gfx90a", "mov_dpp8", "dot2_dpp8<0>(0, 0, 0)"),
    lacking("gfx1030", "wmma_f32_16x16x16_f16_w32", "wmma<f16, f16, 8>(d, {}, {})"),
    lacking("gfx1100", "wmma_f32_16x16x16_f16_w32_gfx12", "wmma<f16, f16, 4>(d, {}, {})"),
    lacking("gfx1201", "ldmatrix", "load_matrices<false>(shared)"),
    lacking("sm_80", "fdot2", "dot2<f16>(0, 0, 0)"),
    lacking("gfx1150", "sdot4", "dot4<i8>(0, 0, 0)"),
    lacking("gfx950", "mfma_f32_16x16x8_xf32", "mfma<tf32, tf32, 16, 2>(d, {}, {})"),
    lacking("sm_86", "mma.sync.m16n8k32.fp8", "mma_sync<e4m3, e5m2>(d, {}, {})"),
    lacking("sm_87", "mma.sync.m16n8k4.f64", "{ f64 wide[4] = {}; mma_sync<2>(wide, {}, 0); }"),
    lacking("sm_89", "stmatrix", "store_matrices(shared, {})"),
    lacking("sm_120", "wgmma.fence", "wgmma_fence()"),
};

const testing::PrintToStringParamName by_name;

INSTANTIATE_TEST_SUITE_P(GlobalMemory, EmulatorCheck, testing::ValuesIn(of_global_memory), by_name);
INSTANTIATE_TEST_SUITE_P(SharedMemory, EmulatorCheck, testing::ValuesIn(of_shared_memory), by_name);
INSTANTIATE_TEST_SUITE_P(Copies, EmulatorCheck, testing::ValuesIn(of_asynchronous_copies), by_name);
INSTANTIATE_TEST_SUITE_P(Threads, EmulatorCheck, testing::ValuesIn(of_threads), by_name);
INSTANTIATE_TEST_SUITE_P(MissingInstruction, EmulatorCheck, testing::ValuesIn(of_chips), by_name);

} // namespace
} // namespace tilework::test
