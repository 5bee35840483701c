// Hands the planner's kernels to the emulator.
#include "backend/emu/runtime.hpp"

#include "backend/cpu/scratch.hpp"
#include "backend/emu/instructions/instructions.hpp"
#include "backend/emu/module.hpp"

namespace tilework::detail::emu {

jit::Binary Runtime::compile(const gpu::Source& source, const kernel::Target& target) const {
    return emu::compile(source, target, options_);
}

std::string Runtime::binary_extension(const kernel::Target& /*target*/) const {
    return ".so";
}

std::shared_ptr<void> Runtime::enter(int /*device*/) const {
    return nullptr;
}

void* Runtime::load(const gpu::Source& source, const jit::Binary& binary,
                    const kernel::Target& target) const {
    return &Module::load(source.entry, binary, target);
}

void Runtime::launch(void* function, const kernel::Target& /*target*/, const gpu::LaunchShape& shape,
                     Stream /*stream*/, std::span<const gpu::Argument> arguments) const {
    Observation unobserved;
    Observation* const current = Current<Observation>::get();
    Observation& observation = current != nullptr ? *current : unobserved;
    static_cast<const Module*>(function)->launch(shape, arguments,
                                                 {.memory = *Current<GlobalMemory>::get(),
                                                  .seed = observation.seed,
                                                  .is_dependent = true,
                                                  .counts = observation.counts});
}

std::shared_ptr<void> Runtime::scratch(int /*device*/, std::size_t bytes, Stream /*stream*/) const {
    std::shared_ptr<void> memory = cpu::allocate_aligned(bytes);
    Current<GlobalMemory>::get()->allow_scratch(memory.get(), bytes);
    return memory;
}

kernel::TensorMap Runtime::tensor_map(const gpu::TensorDescription& tensor) const {
    return encode_tensor_map(tensor);
}

kernel::TensorMap Runtime::tensor_map(const gpu::WindowDescription& images) const {
    return encode_tensor_map(images);
}

} // namespace tilework::detail::emu
