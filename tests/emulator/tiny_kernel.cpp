// Wraps a body in a kernel, and tests any Violation.
#include "emulator/tiny_kernel.hpp"

#include <algorithm>
#include <numeric>

#include "support/refusal.hpp"

namespace tilework::test {
namespace {

constexpr const char* opening = R"(#include "tilework/kernel/isa/hopper.hpp"
#include "tilework/kernel/isa/wgmma.hpp"
using namespace tilework::kernel;
TW_KERNEL(128) tiny(const f32* in, f32* out, TensorMap in_map, TensorMap out_map, TensorMap whole_out_map,
                    bool faulty) {
    const int thread = thread_index();
    const int lane = lane_index();
    const SharedAddress shared = shared_memory();
)";

} // namespace

TinyKernel::TinyKernel(const std::string& target, const std::string& body)
    : source_(opening + body + "\n}\n"), kernel_(target, source_, "tiny") {
    std::iota(in.begin(), in.end(), 0.0F);
}

emulator::Counts TinyKernel::run(bool faulty) {
    const Tensor input(in.data(), DType::f32, {1, rows, columns}, {0, pitch, 1}, {});
    const auto output = [&](int width) {
        return Tensor(out.data(), DType::f32, {1, rows, width}, {0, pitch, 1}, {});
    };
    return kernel_.launch({.blocks = blocks,
                           .threads = threads,
                           .cluster_blocks = cluster_blocks,
                           .shared_memory_bytes = 4096,
                           .arguments = {in.data(), out.data(), emulator::tensor_map(input, {1, rows, pitch}),
                                         emulator::tensor_map(output(columns), {1, rows, pitch}),
                                         emulator::tensor_map(output(28), {1, rows, pitch}), faulty},
                           .inputs = {input},
                           .outputs = {output(columns)},
                           .seed = seed});
}

std::string TinyKernel::line_with(const std::string& text) const {
    return "kernel.cpp:" +
           std::to_string(1 + std::ranges::count(source_.substr(0, source_.find(text)), '\n'));
}

TEST_P(EmulatorCheck, PassesTheSoundKernelAndStopsTheFaultyOneUnderEverySeed) {
    const Violation& violation = GetParam();
    TinyKernel tiny(violation.target, violation.body);
    tiny.threads = violation.threads;
    tiny.blocks = tiny.cluster_blocks = violation.cluster_blocks;
    const std::string place =
        violation.body.find("// here") != std::string::npos ? tiny.line_with("// here") : "thread";
    for (tiny.seed = 0; tiny.seed < 3; ++tiny.seed) {
        EXPECT_THAT([&] { tiny.run(true); }, is_refused_with<Error>(violation.message, "of block", place));
        EXPECT_NO_THROW(tiny.run(false));
    }
}

} // namespace tilework::test
