// What GPU kernels need of CUDA, HIP or the emulator.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "jit/disk_cache.hpp"
#include "tilework/device.hpp"
#include "tilework/kernel/isa/tensor_map.hpp"
#include "tilework/kernel/targets.hpp"

namespace tilework::detail::gpu {

struct Source {
    /// The symbol of the one kernel that `text` defines.
    std::string entry;
    std::string text;
};

struct LaunchShape {
    unsigned blocks = 1;
    unsigned threads = 1;
    unsigned cluster_blocks = 1;
    unsigned shared_memory_bytes = 0;
};

inline constexpr std::size_t max_arguments = 16;
inline constexpr std::size_t max_argument_bytes = 4096;

/// One parameter of a kernel, as large and as aligned as the kernel declares it.
struct Argument {
    const void* data;
    std::size_t bytes;
    std::size_t alignment;
};

template <class T>
Argument argument(const T& value) {
    return {static_cast<const void*>(&value), sizeof(T), alignof(T)};
}

/// A tensor for TMA, innermost axis first. A box is swizzled by its width in bytes, unless that is 16.
struct TensorDescription {
    void* data;
    int element_bytes;
    std::uint32_t rank;
    std::array<std::uint64_t, 5> extents;
    /// In bytes, of all axes but the innermost.
    std::array<std::uint64_t, 4> strides;
    std::array<std::uint32_t, 5> box;
    /// A load rounds each f32 to the nearest tf32.
    bool rounds_to_tf32 = false;
    /// L2 fetches the line after each that is asked for.
    bool reads_ahead = true;

    friend bool operator==(const TensorDescription&, const TensorDescription&) = default;
};

/// Images for TMA's im2col mode: channels, then one to three axes from the width on, then images.
struct WindowDescription {
    void* data;
    int element_bytes;
    int axes;
    std::array<std::uint32_t, 5> extents;
    /// The corners of windows lie from `lower` to `upper` past the last pixel, `steps` apart.
    std::array<int, 3> lower = {};
    std::array<int, 3> upper = {};
    std::array<std::uint8_t, 3> steps = {};
    /// In bytes, of all axes but the channels.
    std::array<std::uint64_t, 4> strides = {};
    int box_channels;
    int box_pixels;
    bool rounds_to_tf32;

    friend bool operator==(const WindowDescription&, const WindowDescription&) = default;
};

class Runtime {
public:
    virtual ~Runtime() = default;

    /// Needs no device. Throws Unsupported if the compiler is missing or too old for the target.
    [[nodiscard]] virtual jit::Binary compile(const Source& source, const kernel::Target& target) const = 0;
    [[nodiscard]] virtual std::string binary_extension(const kernel::Target& target) const = 0;

    /// Why the compiler in use cannot emit the instruction for the target; empty if it can.
    [[nodiscard]] virtual std::string obstacle(kernel::Instruction /*instruction*/,
                                               const kernel::Target& /*target*/) const {
        return "";
    }

    /// Makes the device current until the result is dropped. The functions below need that.
    [[nodiscard]] virtual std::shared_ptr<void> enter(int device) const = 0;

    /// The function stays loaded: a captured graph may launch it at any time.
    [[nodiscard]] virtual void* load(const Source& source, const jit::Binary& binary,
                                     const kernel::Target& target) const = 0;

    /// The kernel may start before the one ahead of it has finished, so it must call `await_previous_kernel`.
    virtual void launch(void* function, const kernel::Target& target, const LaunchShape& shape, Stream stream,
                        std::span<const Argument> arguments) const = 0;

    /// Memory, aligned to 256 bytes, for the work that is put on the stream until the result is dropped.
    [[nodiscard]] virtual std::shared_ptr<void> scratch(int device, std::size_t bytes,
                                                        Stream stream) const = 0;

    /// Only targets with wgmma ask for these.
    [[nodiscard]] virtual kernel::TensorMap tensor_map(const TensorDescription& tensor) const = 0;
    [[nodiscard]] virtual kernel::TensorMap tensor_map(const WindowDescription& images) const = 0;
};

const Runtime& cuda_runtime();
const Runtime& hip_runtime();

/// What planning needs to know of a GPU. The defaults are those of a large chip of the target's family.
struct Gpu {
    const kernel::Target* target;
    const Runtime* runtime;
    /// Not used by a plan for a target, which is only ever compiled.
    int device = 0;
    int processors = target->family.typical_processors;
    double memory_bytes_per_second = target->family.typical_gigabytes_per_second * 1e9;
    /// For every plan on this GPU, such as that it runs portable code.
    std::string note = {};
};

} // namespace tilework::detail::gpu
