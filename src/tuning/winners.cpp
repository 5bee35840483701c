// An entry is "kind of device | problem | kernel".
#include "tuning/winners.hpp"

#include <algorithm>
#include <filesystem>

#include "core/files.hpp"
#include "core/lines.hpp"
#include "core/per_process.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"
#include "tilework/tuning.hpp"
#include "tuning/problem_line.hpp"

namespace tilework {
namespace detail {
namespace {

constexpr Format tuning_format{"tilework-tuning", 1};

struct InUse {
    /// Nothing until a file has been read.
    std::optional<std::string> path;
    std::map<WinnerKey, std::string> kernels;
};

/// With single spaces, and none of the characters that end a column.
std::string tidied(std::string_view words) {
    std::string result;
    for (const std::string_view word : split(words, " \t\r\n|#")) {
        result.append(result.empty() || word.empty() ? "" : " ").append(word);
    }
    return result;
}

std::pair<WinnerKey, std::string> parse_entry(std::string_view line) {
    const std::vector<std::string_view> columns = split(line, "|");
    if (columns.size() != 3 || columns[0].empty() || columns[2].empty()) {
        throw InvalidArgument("it must be DEVICE | PROBLEM | KERNEL");
    }
    return {{line_of(parse_problem(columns[1])), tidied(columns[0])}, std::string(columns[2])};
}

std::string contents_of(const std::string& path) {
    return path.empty() ? "" : read_file(path, max_text_file_bytes).value_or("");
}

std::map<WinnerKey, std::string> read_winners(const std::string& path) {
    Winners winners = parse_winners(contents_of(path), path);
    warn_of(winners.warnings);
    return std::move(winners.kernels);
}

/// So that it stays the same file when the program changes its folder.
std::string absolute(const std::string& path) {
    std::error_code error;
    const std::string full = std::filesystem::absolute(path, error);
    return error ? path : full;
}

std::string default_path() {
    for (const auto& [variable, below] :
         {std::pair("TILEWORK_TUNING", ""), std::pair("XDG_CONFIG_HOME", "/tilework/tuning.txt"),
          std::pair("HOME", "/.config/tilework/tuning.txt")}) {
        if (const std::string value = environment_variable(variable); !value.empty()) {
            return value + below == "none" ? "" : from_starting_folder(value + below);
        }
    }
    return "";
}

/// Two threads may both read the file; neither waits for the other.
PerProcess<InUse> in_use() {
    if (!PerProcess<InUse>()->path) {
        InUse found{default_path(), {}};
        try {
            found.kernels = read_winners(found.path.value_or(""));
        } catch (const Error& fault) {
            warn_once(text("the tuning file is not used: ", fault.what()));
        }
        if (const PerProcess<InUse> state; !state->path) {
            state->path = std::move(found.path);
            state->kernels = std::move(found.kernels);
        }
    }
    return {};
}

} // namespace

Winners parse_winners(std::string_view contents, std::string_view file) {
    Winners winners;
    winners.warnings = read_entries(contents, tuning_format, file, [&](std::string_view line) {
        auto [key, kernel] = parse_entry(line);
        winners.kernels[std::move(key)] = std::move(kernel);
    });
    return winners;
}

std::string with_winner(std::string_view contents, std::string_view file, const WinnerKey& key,
                        std::string_view kernel, std::string_view comment) {
    std::string kept;
    std::size_t next = 0;
    read_entries(contents, tuning_format, file, [&](std::string_view line) {
        if (parse_entry(line).first == key) {
            const auto start = static_cast<std::size_t>(line.data() - contents.data());
            kept += contents.substr(next, contents.find_last_of("\r\n", start) + 1 - next);
            next = std::min(contents.find_first_of("\r\n", start), contents.size());
            next = std::min(next + (contents.substr(next).starts_with("\r\n") ? 2 : 1), contents.size());
        }
    });
    kept += contents.substr(next);
    return text(kept, kept.empty() || kept.ends_with('\n') ? "" : "\n",
                has_header(contents) ? "" : tuning_format.header() + "\n", key.second, " | ", key.first,
                " | ", kernel, "  # ", comment, "\n");
}

std::string kind_of(const DeviceInfo& device) {
    if (device.device.kind == DeviceKind::emu) {
        return device.name;
    }
    return tidied(text(device.target,
                       device.device.kind == DeviceKind::cpu ? "" : text(":", device.processors), " ",
                       device.description));
}

bool has_winners() {
    return !in_use()->kernels.empty();
}

std::vector<std::string> kinds_with_winner(const std::string& problem) {
    const PerProcess<InUse> state = in_use();
    std::vector<std::string> kinds;
    for (auto entry = state->kernels.lower_bound({problem, ""});
         entry != state->kernels.end() && entry->first.first == problem; ++entry) {
        kinds.push_back(entry->first.second);
    }
    return kinds;
}

const Offer* winner_among(const std::vector<Offer>& offers, const std::string& kind) {
    const WinnerKey key{offers.front().problem_line(), kind};
    std::string kernel;
    if (const PerProcess<InUse> state = in_use(); state->kernels.contains(key)) {
        kernel = state->kernels.at(key);
    } else {
        return nullptr;
    }
    const auto found = std::ranges::find(offers, kernel, &Offer::name);
    if (found != offers.end() && found->refusal.empty()) {
        return &*found;
    }
    warn_once(text("skipped the tuned kernel ", excerpt(kernel), ", which ",
                   found == offers.end() ? "does not exist" : text("does not apply (", found->refusal, ")"),
                   " for ", key.first, "; tune that problem again"));
    return nullptr;
}

void check_tuning_file() {
    if (const std::string path = tuning_file(); !path.empty()) {
        // Whatever goes wrong with the folders shows in the next step.
        std::error_code ignored;
        create_directories(std::filesystem::path(path).parent_path(), ignored);
        check_writable(path);
        parse_winners(contents_of(path), path);
    }
}

void remember_winner(const WinnerKey& key, const std::string& kernel, std::string_view comment) {
    if (const std::string path = tuning_file(); !path.empty()) {
        with_file_lock(path, [&] {
            const std::string contents = with_winner(contents_of(path), path, key, kernel, comment);
            if (contents.size() > max_text_file_bytes) {
                throw Error(text(path, " is full; the limit is ", max_text_file_bytes >> 20U, " MiB"));
            }
            replace_file(path, contents);
        });
    }
    // Under one lock, so that a planner that sees the winner also sees the new epoch.
    const PerProcess<InUse> state = in_use();
    state->kernels[key] = kernel;
    ++planning_epoch;
}

} // namespace detail

std::string tuning_file() {
    return detail::in_use()->path.value_or("");
}

void use_tuning_file(const std::string& path) {
    auto kernels = detail::read_winners(path);
    const detail::PerProcess<detail::InUse> state;
    state->path = path.empty() ? "" : detail::absolute(path);
    state->kernels = std::move(kernels);
    ++detail::planning_epoch;
}

} // namespace tilework
