// The sources of a GEMM's kernel, of the passes around it, and of other kernels that end in an epilogue.
#pragma once

#include "backend/gpu/gemm/order.hpp"

namespace tilework::detail::gpu {

/// Takes the mainloop's arguments, the order, and what `Outputs::add_arguments` adds.
Source gemm_source(const Mainloop& loop, const Order& order, const GemmProblem& problem);

/// Takes SplitSums or a StreamOrder, and what `Outputs::add_arguments` adds.
Source sum_partials_source(const GemmProblem& problem, const EpilogueConfig& config, bool streams);

/// As `pass_source`, for a pass that ends in an epilogue, whose type is its last template argument. `shape`
/// is the text of an EpilogueShape. After its own arguments it takes what `Outputs::add_arguments` adds.
Source finishing_source(const char* function, const std::string& template_arguments,
                        const char* argument_type, const std::string& shape, const Program& program,
                        const Matrix& d, const EpilogueConfig& config);

/// Takes ReduceArguments.
Source reduce_partials_source(DType real, const Sink& sink);

/// Takes RepackArguments. `types` are the arguments of the template.
Source repack_source(const std::string& types);

} // namespace tilework::detail::gpu
