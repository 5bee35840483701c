// Writes the includes and the entry point of a kernel's source.
#include "backend/gpu/sources.hpp"

#include <array>

#include "core/text.hpp"

namespace tilework::detail::gpu {

std::string include(const char* header) {
    return text("#include \"tilework/kernel/", header, ".hpp\"\n");
}

std::string entry_point(const std::string& entry, const char* threads,
                        const std::vector<std::string>& parameters, const std::string& body) {
    std::string list;
    for (const std::string& parameter : parameters) {
        list += text(list.empty() ? "" : ",", "\n    TW_ARGUMENT ", parameter);
    }
    return text("extern \"C\" TW_KERNEL(", threads, ") ", entry, "(", list, ") {\n    ", body, ";\n}\n");
}

std::string pairing_name(kernel::Pairing pairing) {
    constexpr std::array names = {"product",
                                  "squared_difference",
                                  "absolute_difference",
                                  "largest_difference",
                                  "powered_difference",
                                  "relative_difference",
                                  "inequality",
                                  "jensen_shannon",
                                  "relative_entropy"};
    return text("Pairing::", names.at(static_cast<std::size_t>(pairing)));
}

const char* major_name(kernel::Major major) {
    return major == kernel::Major::k ? "Major::k" : "Major::mn";
}

Source pass_source(const char* function, const std::string& template_arguments, const char* argument_type,
                   const char* threads) {
    const std::string entry = text("tilework_", function);
    return {entry,
            text(include(text("ops/", function).c_str()), namespace_line,
                 entry_point(entry, threads, {text(argument_type, " arguments")},
                             text("tilework::kernel::", function, "<", template_arguments, ">(arguments)")))};
}

} // namespace tilework::detail::gpu
