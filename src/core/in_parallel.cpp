// Plain threads, because OpenMP's hang in a forked child and must not throw.
#include "core/in_parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

#include "tilework/device.hpp"

namespace tilework::detail {

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work,
                 const std::function<void(double)>& report) {
    std::atomic<std::size_t> next = 0;
    std::atomic<std::size_t> done = 0;
    std::atomic_flag has_failed;
    std::exception_ptr failure;
    const auto take_jobs = [&](bool reports) {
        try {
            for (std::size_t index = next++; index < count && !has_failed.test(); index = next++) {
                if (reports) {
                    report(static_cast<double>(done) / static_cast<double>(count));
                }
                work(index);
                ++done;
            }
        } catch (...) {
            if (!has_failed.test_and_set()) {
                failure = std::current_exception();
            }
        }
    };
    {
        const std::size_t threads = std::min(count, static_cast<std::size_t>(describe(Device{}).processors));
        std::vector<std::jthread> helpers;
        while (helpers.size() + 1 < threads) {
            helpers.emplace_back(take_jobs, false);
        }
        take_jobs(report != nullptr);
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

} // namespace tilework::detail
