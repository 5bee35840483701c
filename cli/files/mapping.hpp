// Maps the start of a file into memory.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace tilework::cli {

/// Null, with `errno` set, if that fails. Writes reach the file. The mapping outlives the descriptor.
inline std::shared_ptr<std::byte> map_file(int descriptor, std::size_t bytes, int protection) {
    void* start = mmap(nullptr, bytes, protection, MAP_SHARED, descriptor, 0);
    if (start == MAP_FAILED) {
        return nullptr;
    }
    return {static_cast<std::byte*>(start), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
}

} // namespace tilework::cli
