// The instructions of the target that is being compiled for.
#pragma once

#if defined(TW_EMULATED_TARGET)
#include "tilework/kernel/isa/emulated/amd_builtins.hpp"
#include "tilework/kernel/isa/emulated/nvidia.hpp"

#include "tilework/kernel/isa/amd_matrix.hpp"
#elif defined(__HIP__)
#include "tilework/kernel/isa/amd.hpp"
#include "tilework/kernel/isa/amd_matrix.hpp"
#else
#include "tilework/kernel/isa/nvidia.hpp"
#include "tilework/kernel/isa/nvidia_matrix.hpp"
#endif
