// Loads each source once for each device.
#include "backend/gpu/function.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "backend/gpu/function_sources.hpp"
#include "tilework/kernel/ops/pass_arguments.hpp"

namespace tilework::detail::gpu {
namespace {

/// Enough to fill a multiprocessor's 2048 threads. The kernels loop over the rest.
constexpr std::int64_t blocks_per_processor = 2048 / kernel::pass_threads;

/// Each has its own lock, so that different kernels compile side by side.
struct Module {
    std::mutex loading;
    void* function = nullptr;
};

Module& module_of(const Gpu& gpu, const std::string& source) {
    // Never destroyed, so that plans still run in the destructors of other statics.
    static auto& mutex = *new std::mutex;
    static auto& modules = *new std::map<std::tuple<const Runtime*, int, std::string>, Module>;
    const std::scoped_lock lock(mutex);
    return modules[{gpu.runtime, gpu.device, source}];
}

/// While it is set, `Function::compile` leaves out the binary.
thread_local bool only_lists = false;

} // namespace

std::vector<std::string> sources_of(const Kernel& kernel) {
    only_lists = true;
    const std::unique_ptr<bool, void (*)(bool*)> reset(&only_lists, [](bool* flag) { *flag = false; });
    std::vector<std::string> sources;
    for (CompiledKernel& launch : kernel.compile()) {
        sources.push_back(std::move(launch.source));
    }
    return sources;
}

Function::Function(Source source, const Gpu& gpu) : source_(std::move(source)), gpu_(gpu) {}

CompiledKernel Function::compile(const LaunchShape& shape) const {
    jit::Binary binary = only_lists ? jit::Binary{} : gpu_.runtime->compile(source_, *gpu_.target);
    return {.entry = source_.entry,
            .source = source_.text,
            .binary = std::move(binary.code),
            .binary_extension = gpu_.runtime->binary_extension(*gpu_.target),
            .compiler_log = std::move(binary.log),
            .blocks = shape.blocks,
            .threads = shape.threads,
            .cluster_blocks = shape.cluster_blocks,
            .shared_memory_bytes = shape.shared_memory_bytes};
}

void Function::prepare() const {
    if (handle_ != nullptr) {
        return;
    }
    Module& module = module_of(gpu_, source_.text);
    const std::scoped_lock lock(module.loading);
    if (module.function == nullptr) {
        const jit::Binary binary = gpu_.runtime->compile(source_, *gpu_.target);
        const std::shared_ptr<void> scope = gpu_.runtime->enter(gpu_.device);
        module.function = gpu_.runtime->load(source_, binary, *gpu_.target);
    }
    handle_ = module.function;
}

void Function::launch(const LaunchShape& shape, Stream stream, std::span<const Argument> arguments) const {
    prepare();
    gpu_.runtime->launch(handle_, *gpu_.target, shape, stream, arguments);
}

LaunchShape pass_shape(const Gpu& gpu, std::int64_t threads) {
    const std::int64_t blocks = kernel::divide_up<std::int64_t>(threads, kernel::pass_threads);
    return {.blocks = static_cast<unsigned>(std::min(blocks, gpu.processors * blocks_per_processor)),
            .threads = kernel::pass_threads};
}

} // namespace tilework::detail::gpu
