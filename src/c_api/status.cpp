// Each thread's last error.
#include "c_api/status.hpp"

#include <new>
#include <string>

#include "core/per_thread.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::c_api {
namespace {

constexpr const char* out_of_memory = "out of host memory";

struct ErrorText {
    std::string text;
};

/// Set instead of the text when there is no memory for one.
thread_local const char* fixed_text = "";

tilework_status keep(tilework_status status, const char* message) noexcept {
    try {
        per_thread<ErrorText>().text = message;
        fixed_text = nullptr;
    } catch (const std::bad_alloc&) {
        fixed_text = out_of_memory;
    }
    return status;
}

} // namespace

tilework_status status_of_current_exception() noexcept {
    try {
        throw;
    } catch (const InvalidArgument& error) {
        return keep(TILEWORK_INVALID_ARGUMENT, error.what());
    } catch (const Unsupported& error) {
        return keep(TILEWORK_UNSUPPORTED, error.what());
    } catch (const std::bad_alloc&) {
        return keep(TILEWORK_FAILED, out_of_memory);
    } catch (const std::exception& error) {
        return keep(TILEWORK_FAILED, error.what());
    } catch (...) {
        return keep(TILEWORK_FAILED, "a driver or compiler threw an exception of unknown type");
    }
}

void refuse_null(std::string_view label) {
    throw InvalidArgument(text(label, " is a null pointer"));
}

} // namespace tilework::detail::c_api

const char* tilework_last_error() {
    using namespace tilework::detail;
    return c_api::fixed_text != nullptr ? c_api::fixed_text : per_thread<c_api::ErrorText>().text.c_str();
}
