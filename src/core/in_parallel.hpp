// Shares out long, independent jobs, such as compiling.
#pragma once

#include <cstddef>
#include <functional>

namespace tilework::detail {

/// Calls `work` with each index below `count`, on as many threads as the CPU's kernels use. `report` gets the
/// share that is done, on the caller's thread. The first exception ends the work, and is thrown again.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work,
                 const std::function<void(double)>& report = nullptr);

} // namespace tilework::detail
