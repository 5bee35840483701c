// A status line for long work.
#include "terminal/progress.hpp"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <utility>

#include "terminal/format.hpp"

namespace tilework::cli {

Progress::Progress(std::string label, std::int64_t steps) : label_(std::move(label)), steps_(steps) {
    if (isatty(STDERR_FILENO) != 0) {
        painter_ = std::jthread([this](const std::stop_token& stop) { draw_until(stop); });
    }
}

void Progress::draw_until(const std::stop_token& stop) const {
    constexpr std::chrono::milliseconds interval{500};
    constexpr const char* erase_line = "\r\x1b[K";
    const auto start = std::chrono::steady_clock::now();
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleeper;
    bool drawn = false;
    while (!sleeper.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
        const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
        const std::string share = steps_ > 0 ? text(100 * done_.load() / steps_, "%, ") : "";
        std::cerr << text(erase_line, label_, ": ", share, fixed(elapsed.count(), 1), " s");
        drawn = true;
    }
    if (drawn) {
        std::cerr << erase_line;
    }
}

void StagedProgress::operator()(std::string_view stage, double share) {
    constexpr std::int64_t steps = 100;
    if (!line_ || stage != stage_) {
        stage_ = stage;
        line_.emplace(stage_, steps);
    }
    line_->reach(static_cast<std::int64_t>(share * steps));
}

} // namespace tilework::cli
