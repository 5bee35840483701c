// The few lines that compose each kernel from the headers.
#pragma once

#include "backend/gpu/gemm/order.hpp"

namespace tilework::detail::gpu {

/// Takes the mainloop's arguments, the order, and what `Outputs::add_arguments` adds.
Source gemm_source(const Mainloop& loop, const Order& order, const GemmProblem& problem);

/// Takes SplitSums or a StreamOrder, and what `Outputs::add_arguments` adds.
Source sum_partials_source(const GemmProblem& problem, const EpilogueConfig& config, bool streams);

/// The kernel that calls `function` of the header "ops/<function>" on its arguments.
Source pass_source(const char* function, const std::string& template_arguments, const char* argument_type,
                   const char* threads = "pass_threads");

/// The same for a pass that ends in an epilogue, whose type is its last template argument. `shape` is the
/// text of an EpilogueShape. After its own arguments it takes what `Outputs::add_arguments` adds.
Source finishing_source(const char* function, const std::string& template_arguments,
                        const char* argument_type, const std::string& shape, const Program& program,
                        const Matrix& d, const EpilogueConfig& config);

/// Takes ReduceArguments.
Source reduce_partials_source(DType real, const Sink& sink);

/// Takes RepackArguments. `types` are the arguments of the template.
Source repack_source(const std::string& types);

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
