// The few lines that compose any operator's kernel from the headers.
#pragma once

#include <string>
#include <vector>

#include "backend/gpu/runtime.hpp"
#include "tilework/kernel/metric/formula.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::detail::gpu {

/// The kernel that calls `function` of the header "ops/<function>" on its arguments.
Source pass_source(const char* function, const std::string& template_arguments, const char* argument_type,
                   const char* threads = "pass_threads");

/// The line that includes one of the kernel headers, such as "loop/hopper".
std::string include(const char* header);

inline constexpr const char* namespace_line = "\nusing namespace tilework::kernel;\n\n";

/// A kernel whose body is one statement.
std::string entry_point(const std::string& entry, const char* threads,
                        const std::vector<std::string>& parameters, const std::string& body);

/// As the kernel headers spell them.
std::string pairing_name(kernel::Pairing pairing);
const char* major_name(kernel::Major major);

} // namespace tilework::detail::gpu
