// Reads and clears options by the size that the caller gives.
#include "c_api/sized_options.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "c_api/status.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::c_api {
namespace {

/// More than this is taken for memory that was never initialised, and is not read.
constexpr std::size_t greatest_size = 4096;

void check_size(const OptionsLayout& layout, std::size_t size) {
    if (size < layout.least_size || size > greatest_size) {
        throw InvalidArgument(text("options has a size of ", size, "; it must be from ", layout.least_size,
                                   " to ", greatest_size, ". Start with ", layout.name,
                                   "_init(&options, sizeof options)"));
    }
}

} // namespace

void OptionsLayout::clear(void* options, std::size_t size) const {
    check_size(*this, size);
    std::memset(&required(static_cast<std::byte*>(options), "options"), 0, size);
    std::memcpy(options, &size, sizeof size);
}

void OptionsLayout::read(const void* given, void* own) const {
    std::size_t size = 0;
    std::memcpy(&size, given, sizeof size);
    check_size(*this, size);
    const std::span bytes(static_cast<const std::byte*>(given), size);
    const std::size_t shared = std::min(size, own_size);
    std::memcpy(own, given, shared);
    if (std::ranges::any_of(bytes.subspan(shared), [](std::byte byte) { return byte != std::byte{0}; })) {
        throw Unsupported(text("options sets a field past the ", own_size, " bytes that tilework ",
                               tilework_version(), " knows; use the library that the header came with"));
    }
}

} // namespace tilework::detail::c_api
