// A status line for long work.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>

namespace tilework::cli {

/// Shows its label, the share done and the time so far on standard error, and erases them when destroyed.
/// It stays silent for short work, and where standard error is not a terminal.
class Progress {
public:
    /// Work without `steps` shows the time alone.
    explicit Progress(std::string label, std::int64_t steps = 0);

    /// Any thread may call these.
    void advance() { done_.fetch_add(1, std::memory_order_relaxed); }
    void reach(std::int64_t step) { done_.store(step, std::memory_order_relaxed); }

private:
    void draw_until(const std::stop_token& stop) const;

    std::string label_;
    std::int64_t steps_;
    std::atomic<std::int64_t> done_ = 0;
    /// Last, so that it stops before the members that it reads are destroyed.
    std::jthread painter_;
};

/// A Progress for each stage that the library reports.
class StagedProgress {
public:
    void operator()(std::string_view stage, double share);
    /// Erases the line, so that something else can be printed.
    void clear() { line_.reset(); }

private:
    std::string stage_;
    std::optional<Progress> line_;
};

} // namespace tilework::cli
