// What every cuVS entry point has: its status, the thread's last error, and the resources.
#pragma once

#include <cstdint>
#include <exception>
#include <new>

#include "core/text.hpp"
#include "tilework/device.hpp"
#include "tilework/error.hpp"

#define TILEWORK_CUVS_ENTRY extern "C" TILEWORK_API

namespace tilework::detail::cuvs {

/// `cuvsError_t`.
// NOLINTNEXTLINE(performance-enum-size): C's enums are ints.
enum class Status : int { error = 0, success = 1 };

/// `cuvsResources_t`.
using Resources = std::uintptr_t;

/// Throws InvalidArgument for a handle of 0.
Stream& stream_of(Resources resources);

/// Keeps "function: message" as the thread's last error; a null message clears it.
void set_last_error(const char* function, const char* message) noexcept;

template <class Work>
Status guarded(const char* function, const Work& work) noexcept {
    try {
        work();
        set_last_error(function, nullptr);
        return Status::success;
    } catch (const std::bad_alloc&) {
        set_last_error(function, "out of host memory");
    } catch (const std::exception& error) {
        set_last_error(function, error.what());
    } catch (...) {
        set_last_error(function, "a driver threw an exception of unknown type");
    }
    return Status::error;
}

template <class T>
T& required(T* pointer, const char* label) {
    if (pointer == nullptr) {
        throw InvalidArgument(text(label, " is null"));
    }
    return *pointer;
}

/// What one of cuVS's `uintptr_t` handles stands for.
template <class T>
T* pointer_of(std::uintptr_t handle) {
    return reinterpret_cast<T*>(handle); // NOLINT(performance-no-int-to-ptr): cuVS's interface demands it.
}

} // namespace tilework::detail::cuvs
