// Scratch memory for calls that bring no workspace.
#pragma once

#include <cstddef>
#include <memory>

#include "tilework/device.hpp"

namespace tilework::detail::hip {

/// For the work that is put on the stream until the result is dropped. The device must be current.
std::shared_ptr<void> take_scratch(int device, std::size_t bytes, Stream stream);

/// Frees the device's scratch that no call holds, which waits for the device.
void free_idle_scratch(int device);

/// Memory of the current device. If there is too little, idle scratch makes room.
std::shared_ptr<void> allocate_memory(int device, std::size_t bytes);

} // namespace tilework::detail::hip
