// The emulator as a GPU runtime.
#pragma once

#include <cstdint>
#include <utility>

#include "backend/emu/compiler.hpp"
#include "backend/emu/global_memory.hpp"
#include "backend/gpu/runtime.hpp"
#include "tilework/emulator.hpp"

namespace tilework::detail::emu {

/// Makes `value` the calling thread's current T for as long as it lives.
template <class T>
class Current {
public:
    explicit Current(T& value) : outer_(std::exchange(innermost, &value)) {}
    ~Current() { innermost = outer_; }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

    /// Null if there is none.
    static T* get() { return innermost; }

private:
    static inline thread_local T* innermost = nullptr;
    T* outer_;
};

/// What `emulator::observe` asks of launches.
struct Observation {
    std::uint64_t seed = 0;
    emulator::Counts counts = {};
};

/// Launches are complete on return. They and `scratch` need a current GlobalMemory, with the call's tensors.
class Runtime final : public gpu::Runtime {
public:
    explicit Runtime(CompileOptions options = {}) : options_(std::move(options)) {}

    [[nodiscard]] jit::Binary compile(const gpu::Source& source, const kernel::Target& target) const override;
    [[nodiscard]] std::string binary_extension(const kernel::Target& target) const override;
    [[nodiscard]] std::shared_ptr<void> enter(int device) const override;
    [[nodiscard]] void* load(const gpu::Source& source, const jit::Binary& binary,
                             const kernel::Target& target) const override;
    void launch(void* function, const kernel::Target& target, const gpu::LaunchShape& shape, Stream stream,
                std::span<const gpu::Argument> arguments) const override;
    [[nodiscard]] std::shared_ptr<void> scratch(int device, std::size_t bytes, Stream stream) const override;
    [[nodiscard]] kernel::TensorMap tensor_map(const gpu::TensorDescription& tensor) const override;
    [[nodiscard]] kernel::TensorMap tensor_map(const gpu::WindowDescription& images) const override;

private:
    CompileOptions options_;
};

} // namespace tilework::detail::emu
