// Turns exceptions into status codes at the border of the C API.
#pragma once

#include <string_view>

#include "tilework/tilework.h"

namespace tilework::detail::c_api {

/// Keeps the text of the exception that is being handled as the thread's last error.
tilework_status status_of_current_exception() noexcept;

template <class Work>
tilework_status guarded(const Work& work) noexcept {
    try {
        work();
        return TILEWORK_OK;
    } catch (...) {
        return status_of_current_exception();
    }
}

[[noreturn]] void refuse_null(std::string_view label);

/// Throws InvalidArgument for a null pointer.
template <class T>
T& required(T* pointer, std::string_view label) {
    if (pointer == nullptr) {
        refuse_null(label);
    }
    return *pointer;
}

} // namespace tilework::detail::c_api
