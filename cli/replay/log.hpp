// Finds the commands in pasted text, and splits them into words. Nothing in it is run or expanded.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilework::cli {

struct PastedCommand {
    /// Where it starts, from 1.
    std::int64_t line = 0;
    /// As its makers spell it, without a path.
    std::string program = {};
    std::vector<std::string> words = {};
    /// Why the words cannot be trusted, if they cannot.
    std::string fault = {};
};

struct Log {
    std::vector<PastedCommand> commands;
    /// Those with text that is neither a command nor a comment.
    std::vector<std::int64_t> skipped_lines;
};

/// "-" is standard input.
Log read_log(const std::string& path);

} // namespace tilework::cli
