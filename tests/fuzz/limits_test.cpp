// Input far past the limits of the library's parsers is refused in a process with little memory to spare.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include <gmock/gmock.h>

#include "jit/disk_cache.hpp"
#include "jit/scratch_folder.hpp"
#include "tilework/error.hpp"
#include "tilework/expression.hpp"
#include "tilework/tuning.hpp"
#include "tuning/problem_line.hpp"
#include "tuning/recording.hpp"
#include "tuning/winners.hpp"

namespace tilework::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

/// Prints what `work` returns or the library's error, and exits with 0. Running out of memory is neither.
[[noreturn]] void run_capped(std::size_t spare_bytes, const std::function<std::string()>& work) {
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t bytes = pages * static_cast<std::size_t>(getpagesize()) + spare_bytes;
    // It only ends a run that would take hours.
    constexpr rlimit processor_seconds{60, 60};
    const rlimit memory{bytes, bytes};
    if (setrlimit(RLIMIT_AS, &memory) != 0 || setrlimit(RLIMIT_CPU, &processor_seconds) != 0) {
        _exit(1);
    }
    try {
        std::cerr << work();
    } catch (const Error& error) {
        std::cerr << error.what();
    }
    _exit(0);
}

void expect_message(const char* message, const std::function<std::string()>& work,
                    std::size_t spare_bytes = 16 * mebibyte) {
    EXPECT_EXIT(run_capped(spare_bytes, work), testing::ExitedWithCode(0), testing::HasSubstr(message));
}

void expect_refusal(const char* message, const std::function<void()>& work,
                    std::size_t spare_bytes = 16 * mebibyte) {
    const auto run = [&] {
        work();
        return "accepted";
    };
    expect_message(message, run, spare_bytes);
}

std::string repeated(std::string_view part, std::size_t count) {
    std::string whole;
    while (count-- > 0) {
        whole += part;
    }
    return whole;
}

/// The file is sparse, so it takes no room.
void extend_to_64_gib(const std::filesystem::path& path) {
    std::ofstream(path, std::ios::app).close();
    std::filesystem::resize_file(path, std::size_t{64} << 30U);
}

TEST(Limits, OfAnEpilogue) {
    const std::string huge(32 * mebibyte, '(');
    expect_refusal("the limit is 4096", [&] { parse_epilogue(huge); });
    expect_refusal("the limit is 64 levels", [&] { parse_epilogue(huge.substr(0, 4096)); });
    expect_refusal("the limit is 256", [] { parse_epilogue("1" + repeated("+1", 2000)); });
}

TEST(Limits, OfAProblem) {
    const std::string gemm = "gemm m=1 n=1 k=1 a=f32(0,0) b=f32(0,0) d=f32(0,0) epilogue=acc";
    expect_refusal("the limit is 256", [&] { detail::parse_problem(gemm + repeated(";abs(0)", 2000)); });
    expect_refusal("the limit is 16", [&] { detail::parse_problem(gemm + repeated(";operand", 200)); });
    expect_refusal("from 2 to 6", [] { detail::parse_problem("softmax axes=1000000000"); });
}

TEST(Limits, OfALineInARecordingOrATuningFile) {
    const std::string line(32 * mebibyte, '|');
    const std::string recording = "tilework-recording 1\n" + line;
    const std::string tuning = "tilework-tuning 1\n" + line;
    expect_message("the limit is 16384",
                   [&] { return detail::parse_recording(recording, "x").warnings.at(0); });
    expect_message("the limit is 16384", [&] { return detail::parse_winners(tuning, "x").warnings.at(0); });
}

TEST(Limits, OfARecordingAndATuningFile) {
    const ScratchFolder folder;
    const std::string path = folder.path / "huge";
    extend_to_64_gib(path);
    expect_refusal("the limit is 64 MiB", [&] { detail::read_recording(path); }, 256 * mebibyte);
    expect_refusal("the limit is 64 MiB", [&] { use_tuning_file(path); }, 256 * mebibyte);
}

TEST(Limits, OfAPack) {
    const ScratchFolder folder;
    const std::string path = folder.path / "huge";
    extend_to_64_gib(path);
    expect_refusal("the limit is 1024 MiB", [&] { load_pack(path); });
}

TEST(Limits, OfACacheEntry) {
    const ScratchFolder folder;
    const detail::jit::DiskCache cache(folder.path);
    cache.keep("key", {.code = "code", .log = ""});
    const auto find = [&] { return cache.find("key") ? "a hit" : "a miss"; };
    expect_message("a hit", find);
    extend_to_64_gib(folder.files().at(0));
    expect_message("a miss", find);
}

} // namespace
} // namespace tilework::test
