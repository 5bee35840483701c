// Tells AddressSanitizer about memory that the library hands out itself. In other builds this does nothing.
#pragma once

#include <cstddef>

// GCC defines the macro, and clang before 22 only answers the question.
#if defined(__SANITIZE_ADDRESS__)
#define TILEWORK_HAS_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TILEWORK_HAS_ASAN
#endif
#endif

#ifdef TILEWORK_HAS_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace tilework::detail::sanitizers {

/// Allows accesses to the first `used` of `capacity` bytes, and has those to the rest reported.
inline void allow_only([[maybe_unused]] std::byte* memory, [[maybe_unused]] std::size_t used,
                       [[maybe_unused]] std::size_t capacity) {
#ifdef TILEWORK_HAS_ASAN
    __asan_unpoison_memory_region(memory, used);
    __asan_poison_memory_region(memory + used, capacity - used);
#endif
}

} // namespace tilework::detail::sanitizers
