// Runs a blocked product on all threads.
#pragma once

#include "backend/cpu/gemm/blocking.hpp"

namespace tilework::detail::cpu {

/// Throws only if there is no memory for scratch, and then before D is touched.
void run_gemm(const Blocking& blocking, const GemmProblem& problem, const Views& views = {});

} // namespace tilework::detail::cpu
