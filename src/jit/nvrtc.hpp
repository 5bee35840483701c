// Compiles kernels for NVIDIA GPUs.
#pragma once

#include <string>

#include "jit/disk_cache.hpp"
#include "tilework/kernel/targets.hpp"

namespace tilework::detail::jit {

/// Throws Unsupported if NVRTC is missing or too old for the target.
void require_nvrtc(const kernel::Target& target);

/// Gives the cubin of `source`, which may include the kernel headers, from the disk cache if it is there.
/// For a portable target it gives PTX. Throws Unsupported if NVRTC is missing or too old for the target.
Binary compile_cubin(const std::string& source, const kernel::Target& target);

/// Throws Unsupported, with both versions and the cure, if the NVRTC in use is too new for the driver.
void check_driver_can_load_cubins();

/// The same for PTX, which a driver takes only from an NVRTC that is no newer even in its minor version.
void check_driver_can_load_ptx();

} // namespace tilework::detail::jit
