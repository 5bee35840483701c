// Copies and clears short runs of elements, whatever their type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {

/// Runs are short, so a call to the C library would take as long as the copy.
TW_INLINE void copy_bytes(const std::byte* from, std::int64_t bytes, std::byte* to) {
    constexpr std::int64_t worth_a_call = 192;
    const auto copy_ends = [&](std::int64_t size) {
        std::memcpy(to, from, size);
        std::memcpy(to + bytes - size, from + bytes - size, size);
    };
    if (bytes >= worth_a_call) {
        std::memcpy(to, from, bytes);
    } else if (bytes > 32) {
        for (std::int64_t done = 0; done < bytes - 32; done += 32) {
            std::memcpy(to + done, from + done, 32);
        }
        std::memcpy(to + bytes - 32, from + bytes - 32, 32);
    } else if (bytes >= 16) {
        copy_ends(16);
    } else if (bytes >= 8) {
        copy_ends(8);
    } else if (bytes >= 4) {
        copy_ends(4);
    } else if (bytes >= 2) {
        copy_ends(2);
    } else {
        *to = *from;
    }
}

template <int Bytes>
TW_INLINE void copy_elements(const std::byte* __restrict from, std::int64_t stride, std::int64_t count,
                             std::byte* __restrict to) {
    const auto copy_each = [&](std::int64_t step) {
        for (std::int64_t index = 0; index < count; ++index) {
            std::memcpy(to + index * Bytes, from + index * step * Bytes, Bytes);
        }
    };
    if (stride == 1) {
        copy_bytes(from, count * Bytes, to);
    } else if (stride == 2) {
        // The commonest stride is a constant, for which the compiler uses shuffles.
        copy_each(2);
    } else {
        copy_each(stride);
    }
}

template <int Bytes>
TW_INLINE void clear_elements(std::byte* to, std::int64_t count) {
    if (count == 1) {
        std::memset(to, 0, Bytes);
    } else if (count > 1) {
        std::memset(to, 0, count * Bytes);
    }
}

} // namespace tilework::detail::cpu
