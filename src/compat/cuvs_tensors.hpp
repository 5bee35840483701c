// DLPack tensors as cuVS reads them, and the device on which a call runs.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>

#include "tilework/device.hpp"
#include "tilework/tilework.h"

namespace tilework::detail::cuvs {

/// `DLManagedTensor`, which starts with its `DLTensor`.
struct ManagedTensor;

/// The GPU that the program has made current on this thread, or else the first. Empty if there is none.
std::optional<Device> current_gpu();

/// Throws Unsupported if there is no GPU.
Device required_gpu();

/// Its `byte_offset` is 0, and its `device_id` means nothing until it is placed.
tilework_tensor read_tensor(const ManagedTensor* managed, const char* label);

/// Says of each tensor where it is to be used, and gives the call's device: the current GPU if any tensor is
/// in a GPU's memory, and else the CPU, once the stream's copies to pinned memory are done.
Device place(std::initializer_list<tilework_tensor*> tensors, Stream stream);

/// Between any two memories, the GPU's or the host's. It follows the stream's work, and is complete on
/// return.
class Copier {
public:
    Copier(Device device, Stream stream, std::size_t longest_copy);

    void operator()(void* to, const void* from, std::size_t bytes) const;

private:
    Buffer relay_;
    Stream stream_;
};

} // namespace tilework::detail::cuvs
