// Options in a struct whose size may differ between the caller and the library.
#pragma once

#include <cstddef>

namespace tilework::detail::c_api {

/// What the library knows of one kind of options. Each starts with its size.
struct OptionsLayout {
    /// The struct's name.
    const char* name;
    /// Of its first version.
    std::size_t least_size;
    std::size_t own_size;

    /// Sets the size, and every other field to zero.
    void clear(void* options, std::size_t size) const;

    /// `own` must be zeros. Fields that an older caller lacks stay so, and those that only a newer one has
    /// must be.
    void read(const void* given, void* own) const;
};

} // namespace tilework::detail::c_api
