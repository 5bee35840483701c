// Finds the commands in pasted text, and splits them into words. Nothing in it is run or expanded.
#include "replay/log.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <string_view>

#include "files/text_file.hpp"
#include "replay/flags.hpp"
#include "terminal/format.hpp"

namespace tilework::cli {
namespace {

constexpr std::size_t none = std::string_view::npos;

/// From a line's first command to its end. hipBLASLt's, the longest, take about 1,000.
constexpr std::size_t max_command_bytes = std::size_t{16} << 10U;
/// Of a whole log. MIOpen logs about 45 words for a call.
constexpr std::size_t max_commands = std::size_t{1} << 18U;
constexpr std::size_t max_words = std::size_t{1} << 23U;

/// The last four are found only to be refused by name, instead of passing for a log's other output.
constexpr std::array<std::string_view, 7> programs = {"MIOpenDriver",    "hipblaslt-bench",   "ckProfiler",
                                                      "rocblas-bench",   "hipsparselt-bench", "hipblas-bench",
                                                      "cutlass_profiler"};

bool is_one_of(char c, std::string_view set) {
    return set.find(c) != none;
}

std::string_view trimmed_in_front(std::string_view line) {
    return line.substr(std::min(line.find_first_not_of(" \r"), line.size()));
}

std::string_view trimmed(std::string_view line) {
    line = trimmed_in_front(line);
    return line.substr(0, line.find_last_not_of(" \r") + 1);
}

std::string_view first_word(std::string_view line) {
    return line.substr(0, line.find(' '));
}

/// A log's prefix may hold "#3", and a prompt "]#" or "host:~ #".
std::string_view without_comment(std::string_view line) {
    if (line.starts_with('#') || line.starts_with("//")) {
        return {};
    }
    const std::size_t first_space = line.find(' ');
    for (std::size_t at = line.find(" #"); at != none; at = line.find(" #", at + 1)) {
        const bool ends_prompt = at == first_space && line.find(':') < at;
        if (!ends_prompt &&
            (at + 2 == line.size() || std::isdigit(static_cast<unsigned char>(line[at + 2])) == 0)) {
            return trimmed(line.substr(0, at));
        }
    }
    return line;
}

struct Start {
    std::string_view program;
    /// Where its arguments begin.
    std::size_t arguments;
    /// The quote that the whole command is in, as in `sh -c "..."`, or 0.
    char enclosure = 0;
};

char open_quote(std::string_view prefix) {
    char open = 0;
    for (std::size_t at = 0; at < prefix.size(); ++at) {
        if (prefix[at] == open) {
            open = 0;
        } else if (open == 0 && is_one_of(prefix[at], "\"'`") &&
                   (at == 0 || is_one_of(prefix[at - 1], " =:,;(["))) {
            open = prefix[at];
        }
    }
    return open;
}

/// `line` is in lower case, and has a program's name from `at` to `end`.
std::optional<Start> start_at(std::string_view line, std::size_t at, std::size_t end,
                              std::string_view program) {
    if (at > 0 && !is_one_of(line[at - 1], " \r/\\\"'`:=,;|&$>([]")) {
        return std::nullopt;
    }
    end += line.substr(end).starts_with(".exe") ? 4 : 0;
    const bool ends_quoted_path = end < line.size() && is_one_of(line[end], "\"'");
    end += ends_quoted_path ? 1 : 0;
    if (end < line.size() && line[end] != ' ') {
        return std::nullopt;
    }
    // The programs start their own messages with their names: "hipblaslt-bench INFO: ...".
    const std::string_view next = first_word(trimmed_in_front(line.substr(end)));
    if (next.ends_with(':')) {
        return std::nullopt;
    }
    return Start{program, end, open_quote(line.substr(0, end))};
}

std::optional<Start> find_start(std::string_view line) {
    const std::string lowered = lower_case(line);
    std::optional<Start> first;
    for (const std::string_view program : programs) {
        const std::string wanted = lower_case(program);
        for (std::size_t at = lowered.find(wanted); at != none; at = lowered.find(wanted, at + 1)) {
            const std::optional<Start> start = start_at(lowered, at, at + wanted.size(), program);
            if (start) {
                first = first && first->arguments < start->arguments ? first : start;
                break;
            }
        }
    }
    if (first) {
        return first;
    }
    // Lists of MIOpen's problems leave the program out, and scripts have it in a variable.
    const std::size_t skip = line.starts_with('$') || line.starts_with("\"$") ? first_word(line).size() : 0;
    const std::string_view rest = trimmed(line.substr(skip));
    const std::string_view operation = first_word(rest);
    const bool is_conv = operation == "conv" || operation == "convint8" || operation.starts_with("convfp") ||
                         operation.starts_with("convbfp");
    return is_conv && is_flag(first_word(trimmed(rest.substr(operation.size()))))
               ? std::optional(Start{programs.front(), skip})
               : std::nullopt;
}

/// Splits a command's arguments as a shell would.
class Splitter {
public:
    Splitter(std::string_view text, char enclosure, PastedCommand& command)
        : rest_(text), enclosure_(enclosure), command_(command) {}

    /// Returns what follows the command.
    std::string_view split() {
        while (!rest_.empty() && !ends_command()) {
            const char c = take();
            if (c == ' ') {
                end_word();
            } else if (c == '#' && !word_) {
                rest_ = {};
            } else if (c == '"' || c == '\'') {
                take_quoted(c);
            } else if (c == '<' || c == '>' || (c == '&' && rest_.starts_with('>'))) {
                take_redirection();
            } else {
                add(c == '\\' && !rest_.empty() ? take() : c);
            }
        }
        end_word();
        return rest_.substr(rest_.empty() ? 0 : 1);
    }

private:
    char take() {
        const char c = rest_.front();
        rest_.remove_prefix(1);
        return c;
    }

    void add(char c) { (word_ ? *word_ : word_.emplace()) += c; }

    [[nodiscard]] bool ends_command() const {
        const char c = rest_.front();
        // MIOpenDriver has a flag "-&".
        return c == '&' ? !rest_.starts_with("&>") && word_ != "-"
                        : is_one_of(c, ";|\r") || (c == enclosure_ && c != 0);
    }

    void end_word() {
        if (!word_) {
            return;
        }
        // After ">", a flag is the next line of a command under a shell's second prompt, not a file.
        if (!is_redirected_ || is_flag(*word_)) {
            command_.words.push_back(*word_);
        }
        word_.reset();
        is_redirected_ = false;
    }

    void take_quoted(char mark) {
        const std::size_t end = rest_.find(mark);
        if (end == none) {
            command_.fault = text("the quote ", mark, " is not closed");
        }
        word_ = word_.value_or("").append(rest_.substr(0, end));
        rest_.remove_prefix(end == none ? rest_.size() : end + 1);
    }

    void take_redirection() {
        // In "2>", the digit is a descriptor. PowerShell has "*>" for all of them.
        if (word_ == "1" || word_ == "2" || word_ == "*") {
            word_.reset();
        }
        end_word();
        rest_.remove_prefix(std::min(rest_.find_first_not_of("<>&"), rest_.size()));
        is_redirected_ = true;
    }

    std::string_view rest_;
    char enclosure_;
    PastedCommand& command_;
    std::optional<std::string> word_;
    bool is_redirected_ = false;
};

/// The length of the mark that continues a line in a POSIX shell, PowerShell or cmd; 0 if there is none.
std::size_t continuation_mark(std::string_view line) {
    return line.ends_with('\\') || line.ends_with(" `") || line.ends_with(" ^") ? 1 : 0;
}

/// Whether a line is the rest of the command above, which was wrapped or lost its backslash. If the break
/// was within a value, the two parts do not parse, and the command is refused.
bool is_rest_of(std::string_view command, bool takes_flags, std::string_view line) {
    const std::string_view word = first_word(line);
    const std::string_view next = first_word(trimmed(line.substr(word.size())));
    const bool is_number = word.find_first_not_of("0123456789.") == none;
    // A script's next command, such as "rm -f log", is none of these.
    const bool ends_value =
        is_number || is_flag(command.substr(command.rfind(' ') + 1)) || next.starts_with("--");
    return is_flag(word) || (takes_flags && (next.empty() ? is_number : ends_value && is_flag(next)));
}

/// Joins the lines of each command, and keeps the log within its limits.
class LogReader {
public:
    explicit LogReader(const std::string& path) : path_(path) {}

    void take(const std::string& whole) {
        ++number_;
        const std::string_view line = without_comment(trimmed(whole));
        if (line.empty()) {
            // Flags after a blank line, or after a command that is commented out, are not this command's.
            has_program_ = has_program_ && (continues_ || !(trimmed(whole).empty() || find_start(whole)));
            return;
        }
        const bool starts_program = find_start(line).has_value();
        const bool joins = has_program_
                               ? !starts_program && (continues_ || is_rest_of(joined_, takes_flags_, line))
                               : continues_;
        if (!joins) {
            add_commands();
            joined_.clear();
            first_ = number_;
            has_program_ = false;
            takes_flags_ = true;
        } else {
            joined_ += ' ';
        }
        has_program_ = has_program_ || starts_program;
        takes_flags_ = takes_flags_ && line.find("ckProfiler") == none;
        continues_ = continuation_mark(line) > 0;
        joined_ += line.substr(0, line.size() - continuation_mark(line));
    }

    Log finish() {
        add_commands();
        return std::move(log_);
    }

private:
    void add_commands() {
        if (first_ == 0) {
            return;
        }
        std::string_view line = joined_;
        const std::size_t before = log_.commands.size();
        if (is_flag(first_word(line)) && !find_start(line)) {
            add({.line = first_, .fault = "the line has flags but no program"});
        }
        while (const std::optional<Start> start = find_start(line)) {
            PastedCommand command{first_, std::string(start->program)};
            line.remove_prefix(start->arguments);
            if (line.size() > max_command_bytes) {
                command.fault =
                    text("the arguments have ", line.size(), " bytes; the limit is ", max_command_bytes);
                add(std::move(command));
                break;
            }
            line = trimmed(Splitter(line, start->enclosure, command).split());
            if (start->enclosure != 0 && is_flag(first_word(line))) {
                command.fault = "flags follow the quote that ends the command";
            }
            if (command.words.empty()) {
                count(command);
            } else {
                add(std::move(command));
            }
        }
        if (log_.commands.size() == before) {
            log_.skipped_lines.push_back(first_);
        }
    }

    void add(PastedCommand command) {
        count(command);
        log_.commands.push_back(std::move(command));
    }

    /// A command without words counts too, since each costs a search of the rest of its line.
    void count(const PastedCommand& command) {
        if (++commands_ > max_commands) {
            refuse_large_text(path_, max_commands, "commands");
        }
        words_ += command.words.size();
        if (words_ > max_words) {
            refuse_large_text(path_, max_words, "words in commands");
        }
    }

    const std::string& path_;
    Log log_;
    std::size_t commands_ = 0;
    std::size_t words_ = 0;
    std::int64_t number_ = 0;
    /// The lines from `first_` on that belong together.
    std::string joined_;
    std::int64_t first_ = 0;
    bool continues_ = false;
    bool has_program_ = false;
    bool takes_flags_ = true;
};

} // namespace

Log read_log(const std::string& path) {
    LogReader reader(path);
    read_lines(path, [&](const std::string& line) { reader.take(line); });
    return reader.finish();
}

} // namespace tilework::cli
