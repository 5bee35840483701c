// cuVS reads neither `device_id` nor `byte_offset`, and its programs leave both uninitialised.
#include "compat/cuvs_tensors.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "compat/cuvs_core.hpp"

namespace tilework::detail::cuvs {
namespace {

/// DLPack's codes for memory that the host and a GPU can both reach.
constexpr int cuda_pinned = 3;
constexpr int hip_pinned = 11;
constexpr int cuda_managed = 13;

bool is_pinned(const tilework_tensor* tensor) {
    return tensor->device.device_type == cuda_pinned || tensor->device.device_type == hip_pinned;
}

bool is_on_gpu(const tilework_tensor* tensor) {
    const int type = tensor->device.device_type;
    return type == TILEWORK_CUDA || type == TILEWORK_HIP || type == cuda_managed;
}

struct Vendor {
    /// `cpu` without a GPU.
    DeviceKind kind = DeviceKind::cpu;
    /// Gives 0 for success.
    int (*get_device)(int*) = nullptr;
};

Vendor find_vendor() {
    // Listing the devices loads their driver.
    const DeviceKind kind = devices().front().device.kind;
    const auto loaded = [&](const char* function, std::initializer_list<const char*> libraries) {
        for (const char* library : libraries) {
            if (void* handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD)) {
                return Vendor{kind, reinterpret_cast<int (*)(int*)>(dlsym(handle, function))};
            }
        }
        return Vendor{kind};
    };
    return kind == DeviceKind::hip
               ? loaded("hipGetDevice", {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"})
               : loaded("cuCtxGetDevice", {"libcuda.so.1"});
}

} // namespace

std::optional<Device> current_gpu() {
    static const Vendor vendor = find_vendor();
    if (vendor.kind == DeviceKind::cpu) {
        return std::nullopt;
    }
    int index = 0;
    const bool has_current = vendor.get_device != nullptr && vendor.get_device(&index) == 0;
    return Device{vendor.kind, has_current ? index : 0};
}

Device required_gpu() {
    if (const std::optional<Device> gpu = current_gpu()) {
        return *gpu;
    }
    throw Unsupported("there is no GPU, or no driver for it; only tensors in host memory can be used");
}

tilework_tensor read_tensor(const ManagedTensor* managed, const char* label) {
    tilework_tensor tensor;
    std::memcpy(&tensor, &required(reinterpret_cast<const std::byte*>(managed), label), sizeof tensor);
    // cuVS refuses the host's own memory, so there DLPack's rule holds.
    if (tensor.device.device_type == TILEWORK_CPU && tensor.data != nullptr) {
        constexpr std::uint64_t greatest_offset = std::uint64_t{1} << 40U;
        if (tensor.byte_offset > greatest_offset) {
            throw InvalidArgument(text(label, " has a byte_offset of ", tensor.byte_offset,
                                       "; in host memory it must be set, usually to 0"));
        }
        tensor.data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
    }
    tensor.byte_offset = 0;
    return tensor;
}

Device place(std::initializer_list<tilework_tensor*> tensors, Stream stream) {
    const Device device = std::ranges::any_of(tensors, is_on_gpu) ? required_gpu() : Device{};
    if (device.kind == DeviceKind::cpu && std::ranges::any_of(tensors, is_pinned)) {
        synchronize(current_gpu().value_or(device), stream);
    }
    const int type = device.kind == DeviceKind::cpu   ? TILEWORK_CPU
                     : device.kind == DeviceKind::hip ? TILEWORK_HIP
                                                      : TILEWORK_CUDA;
    for (tilework_tensor* tensor : tensors) {
        if (is_on_gpu(tensor) || is_pinned(tensor)) {
            tensor->device = {type, device.index};
        }
    }
    return device;
}

Copier::Copier(Device device, Stream stream, std::size_t longest_copy)
    : relay_(device, std::min<std::size_t>(longest_copy, 64 << 20)), stream_(stream) {}

void Copier::operator()(void* to, const void* from, std::size_t bytes) const {
    // A Buffer's copies find out from the address which memory the other end is in.
    for (std::size_t done = 0; done < bytes; done += relay_.size()) {
        const std::size_t part = std::min(relay_.size(), bytes - done);
        relay_.upload(static_cast<const std::byte*>(from) + done, part, 0, stream_);
        relay_.download(static_cast<std::byte*>(to) + done, part, 0, stream_);
    }
}

} // namespace tilework::detail::cuvs
