// Compiles, loads and launches kernels for AMD GPUs.
#include "backend/gpu/runtime.hpp"

#include <cstring>

#include "backend/hip/device.hpp"
#include "backend/hip/scratch.hpp"
#include "core/text.hpp"
#include "jit/code_object.hpp"
#include "jit/loaded_packs.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace hip {
namespace {

/// The one instruction that is written in assembly, which a compiler may reject though it knows the target.
constexpr const char* dpp8_probe = R"(#include "tilework/kernel/isa/device.hpp"
extern "C" TW_KERNEL(32) probe(float* sums, unsigned a, unsigned b) {
    *sums = tilework::kernel::dot2_dpp8<5>(a, b, *sums);
}
)";

/// HIP may go on reading the code object that it loaded a module from.
struct LoadedKernel {
    std::string code_object;
    Handle function = nullptr;
};

class HipRuntime final : public gpu::Runtime {
public:
    [[nodiscard]] jit::Binary compile(const gpu::Source& source,
                                      const kernel::Target& target) const override {
        return jit::packed_or_compiled(source.text, target);
    }

    [[nodiscard]] std::string binary_extension(const kernel::Target& /*target*/) const override {
        return ".hsaco";
    }

    [[nodiscard]] std::string obstacle(kernel::Instruction instruction,
                                       const kernel::Target& target) const override {
        return instruction == kernel::Instruction::dot2_dpp8 ? jit::objection_to(dpp8_probe, target) : "";
    }

    [[nodiscard]] std::shared_ptr<void> enter(int device) const override {
        return std::make_shared<OnDevice>(device);
    }

    [[nodiscard]] void* load(const gpu::Source& source, const jit::Binary& binary,
                             const kernel::Target& target) const override {
        auto loaded = std::make_unique<LoadedKernel>(LoadedKernel{.code_object = binary.code});
        Handle module = nullptr;
        check(driver().hipModuleLoadData(&module, loaded->code_object.data()),
              target.portable ? "loading a generic kernel (does this ROCm know generic targets?)"
                              : "loading a kernel");
        check(driver().hipModuleGetFunction(&loaded->function, module, source.entry.c_str()),
              "finding a kernel");
        return loaded.release();
    }

    void launch(void* function, const kernel::Target& /*target*/, const gpu::LaunchShape& shape,
                Stream stream, std::span<const gpu::Argument> arguments) const override {
        // A kernel's arguments lie like the members of a structure.
        alignas(std::max_align_t) std::array<std::byte, gpu::max_argument_bytes> buffer{};
        std::size_t bytes = 0;
        for (const gpu::Argument& argument : arguments) {
            const std::size_t offset = kernel::round_up(bytes, argument.alignment);
            bytes = offset + argument.bytes;
            if (bytes > buffer.size()) {
                throw Unsupported(text("hip: a kernel's arguments exceed ", buffer.size(), " bytes"));
            }
            std::memcpy(buffer.data() + offset, argument.data, argument.bytes);
        }
        const auto key = [](std::uintptr_t number) { return reinterpret_cast<void*>(number); };
        std::array<void*, 5> extras = {key(argument_buffer_key), buffer.data(), key(argument_size_key),
                                       &bytes, key(last_key)};
        check(driver().hipModuleLaunchKernel(static_cast<LoadedKernel*>(function)->function, shape.blocks, 1,
                                             1, shape.threads, 1, 1, shape.shared_memory_bytes, stream,
                                             nullptr, extras.data()),
              "launching a kernel");
    }

    [[nodiscard]] std::shared_ptr<void> scratch(int device, std::size_t bytes, Stream stream) const override {
        return take_scratch(device, bytes, stream);
    }

    [[nodiscard]] kernel::TensorMap tensor_map(const gpu::TensorDescription& /*tensor*/) const override {
        throw Unsupported("AMD's GPUs have no TMA");
    }

    [[nodiscard]] kernel::TensorMap tensor_map(const gpu::WindowDescription& /*images*/) const override {
        return tensor_map(gpu::TensorDescription{});
    }
};

} // namespace
} // namespace hip

const gpu::Runtime& gpu::hip_runtime() {
    // Never destroyed, so that plans still run in the destructors of other statics.
    static const auto& instance = *new hip::HipRuntime;
    return instance;
}

} // namespace tilework::detail
