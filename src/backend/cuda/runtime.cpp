// Compiles, loads and launches kernels with NVRTC and the CUDA driver.
#include "backend/gpu/runtime.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <tuple>
#include <utility>

#include "backend/cuda/context.hpp"
#include "jit/loaded_packs.hpp"
#include "jit/nvrtc.hpp"

namespace tilework::detail {
namespace cuda {
namespace {

// The values are those of cuda.h. Plain copies move bits, so only the element's size counts: the codes 0, 1
// and 2 are for unsigned integers of 1, 2 and 4 bytes.
constexpr int tf32_elements = 11;
constexpr int no_interleave = 0;
constexpr int promote_to_128_bytes = 2;
constexpr int promote_to_256_bytes = 3;
constexpr int fill_with_zeros = 0;

/// A module belongs to one context, so the cubin is kept for those that come later.
class PortableFunction {
public:
    PortableFunction(const gpu::Source& source, std::string cubin, const kernel::Target& target)
        : entry_(source.entry), cubin_(std::move(cubin)), is_packed_(jit::is_packed(source.text, target)),
          shared_memory_bytes_(target.shared_memory_bytes) {}

    Handle in_current_context() {
        return loaded_.get([this] { return load(); });
    }

private:
    [[nodiscard]] Handle load() const {
        Handle module = nullptr;
        Handle function = nullptr;
        const Result result = driver().cuModuleLoadData(&module, cubin_.data());
        if (result != 0 && !is_packed_) {
            if (result == unsupported_ptx_version) {
                jit::check_driver_can_load_ptx();
            }
            jit::check_driver_can_load_cubins();
        }
        check(result, is_packed_
                          ? "loading a packed kernel (is the driver older than the NVRTC that made it?)"
                          : "loading a kernel");
        check(driver().cuModuleGetFunction(&function, module, entry_.c_str()), "finding a kernel");
        check(
            driver().cuFuncSetAttribute(function, max_dynamic_shared_memory_attribute, shared_memory_bytes_),
            "giving a kernel its shared memory");
        return function;
    }

    std::string entry_;
    std::string cubin_;
    bool is_packed_;
    int shared_memory_bytes_;
    PerContext loaded_;
};

template <class Description>
int element_code(const Description& tensor) {
    return tensor.rounds_to_tf32 ? tf32_elements : tensor.element_bytes / 2;
}

int swizzle_code(std::uint32_t row_bytes) {
    return std::countr_zero(row_bytes / kernel::tma_alignment);
}

kernel::TensorMap encode(const gpu::TensorDescription& tensor) {
    const std::array<std::uint32_t, 5> steps = {1, 1, 1, 1, 1};
    kernel::TensorMap map{};
    check(driver().cuTensorMapEncodeTiled(
              &map, element_code(tensor), tensor.rank, tensor.data, tensor.extents.data(),
              tensor.strides.data(), tensor.box.data(), steps.data(), no_interleave,
              swizzle_code(tensor.box[0] * tensor.element_bytes),
              tensor.reads_ahead ? promote_to_256_bytes : promote_to_128_bytes, fill_with_zeros),
          "describing a matrix to TMA");
    return map;
}

kernel::TensorMap encode(const gpu::WindowDescription& images) {
    std::array<std::uint64_t, 5> extents{};
    std::ranges::copy(images.extents, extents.begin());
    std::array<std::uint32_t, 5> steps = {1, 1, 1, 1, 1};
    std::copy_n(images.steps.begin(), images.axes, steps.begin() + 1);
    kernel::TensorMap map{};
    check(driver().cuTensorMapEncodeIm2col(
              &map, element_code(images), images.axes + 2, images.data, extents.data(), images.strides.data(),
              images.lower.data(), images.upper.data(), images.box_channels, images.box_pixels, steps.data(),
              no_interleave, swizzle_code(images.box_channels * images.element_bytes), promote_to_256_bytes,
              fill_with_zeros),
          "describing images to TMA");
    return map;
}

/// A map depends on nothing but its description, and a repeated call asks for the same few.
template <class Description>
kernel::TensorMap remembered_map(const Description& tensor) {
    thread_local std::array<std::pair<Description, kernel::TensorMap>, 16> latest{};
    thread_local std::size_t next = 0;
    for (const auto& [described, map] : latest) {
        if (described == tensor) {
            return map;
        }
    }
    const kernel::TensorMap map = encode(tensor);
    latest[next++ % latest.size()] = {tensor, map};
    return map;
}

class CudaRuntime final : public gpu::Runtime {
public:
    [[nodiscard]] jit::Binary compile(const gpu::Source& source,
                                      const kernel::Target& target) const override {
        return jit::packed_or_compiled(source.text, target);
    }

    [[nodiscard]] std::string binary_extension(const kernel::Target& target) const override {
        return target.portable ? ".ptx" : ".cubin";
    }

    [[nodiscard]] std::shared_ptr<void> enter(int device) const override {
        return std::make_shared<OnDevice>(device);
    }

    [[nodiscard]] void* load(const gpu::Source& source, const jit::Binary& binary,
                             const kernel::Target& target) const override {
        if (binary.log.find("instructions are serialized") != std::string::npos) {
            std::ignore = std::fprintf(stderr, "tilework: this NVRTC made %s right but slow:\n%s",
                                       source.entry.c_str(), binary.log.c_str());
        }
        auto function = std::make_unique<PortableFunction>(source, binary.code, target);
        function->in_current_context();
        return function.release();
    }

    void launch(void* function, const kernel::Target& target, const gpu::LaunchShape& shape, Stream stream,
                std::span<const gpu::Argument> arguments) const override {
        std::array<LaunchAttribute, 2> attributes;
        unsigned count = 0;
        if (target.has_dependent_launch()) {
            attributes.at(count++) = {LaunchAttribute::programmatic_serialization, {1}};
        }
        if (shape.cluster_blocks > 1) {
            attributes.at(count++) = {LaunchAttribute::cluster_dimension, {shape.cluster_blocks, 1, 1}};
        }
        std::array<void*, gpu::max_arguments> pointers{};
        for (std::size_t i = 0; i < arguments.size(); ++i) {
            pointers.at(i) = const_cast<void*>(arguments[i].data);
        }
        const LaunchConfig config{.grid = {shape.blocks, 1, 1},
                                  .block = {shape.threads, 1, 1},
                                  .shared_memory_bytes = shape.shared_memory_bytes,
                                  .stream = stream,
                                  .attributes = attributes.data(),
                                  .attribute_count = count};
        Handle loaded = static_cast<PortableFunction*>(function)->in_current_context();
        check(driver().cuLaunchKernelEx(&config, loaded, pointers.data(), nullptr), "launching a kernel");
    }

    [[nodiscard]] std::shared_ptr<void> scratch(int device, std::size_t bytes, Stream stream) const override {
        const auto owner = std::make_shared<StreamScratch>(device, bytes, stream);
        return {owner, owner->data()};
    }

    [[nodiscard]] kernel::TensorMap tensor_map(const gpu::TensorDescription& tensor) const override {
        return remembered_map(tensor);
    }

    [[nodiscard]] kernel::TensorMap tensor_map(const gpu::WindowDescription& images) const override {
        return remembered_map(images);
    }
};

} // namespace
} // namespace cuda

const gpu::Runtime& gpu::cuda_runtime() {
    // Never destroyed, so that plans still run in the destructors of other statics.
    static const auto& instance = *new cuda::CudaRuntime;
    return instance;
}

} // namespace tilework::detail
