// An entry is "problem", or "problem | kernel".
#include "tuning/recording.hpp"

#include <set>

#include "core/files.hpp"
#include "core/lines.hpp"
#include "core/per_process.hpp"
#include "core/text.hpp"
#include "jit/pack.hpp"
#include "tilework/error.hpp"
#include "tuning/problem_line.hpp"

namespace tilework::detail {
namespace {

constexpr Format recording_format{"tilework-recording", 1};

struct Recordings {
    /// The entries that each file is known to have.
    std::map<std::string, std::set<std::string, std::less<>>> entries;
    std::set<std::string> unusable;
};

void add_entry(const std::string& path, const std::string& entry) {
    // A file of another kind or of a newer version is found out here, before anything is added to it.
    if (!PerProcess<Recordings>()->entries.contains(path)) {
        std::set<std::string, std::less<>> found;
        const std::string contents = read_file(path, max_text_file_bytes).value_or("");
        read_entries(contents, recording_format, path, [&](std::string_view line) { found.emplace(line); });
        if (!contents.empty() && !has_header(contents)) {
            append_line(path, "", recording_format.header());
        }
        PerProcess<Recordings>()->entries[path].merge(found);
    }
    if (PerProcess<Recordings>()->entries[path].insert(entry).second) {
        append_line(path, recording_format.header(), entry);
    }
}

} // namespace

Recorded parse_recording(std::string_view contents, std::string_view file) {
    Recorded recorded;
    std::set<std::pair<std::string, std::string>> seen;
    recorded.warnings = read_entries(contents, recording_format, file, [&](std::string_view line) {
        const std::vector<std::string_view> columns = split(line, "|");
        if (columns.size() > 2) {
            throw InvalidArgument("it must be PROBLEM, or PROBLEM | KERNEL");
        }
        RecordedProblem entry{line_of(parse_problem(columns[0])),
                              std::string(columns.size() == 2 ? columns[1] : "")};
        if (seen.emplace(entry.problem, entry.kernel).second) {
            recorded.problems.push_back(std::move(entry));
        }
    });
    return recorded;
}

std::string write_recording(const std::set<RecordedProblem>& problems) {
    std::string contents = recording_format.header() + "\n";
    for (const auto& [problem, kernel] : problems) {
        contents += text(problem, kernel.empty() ? "" : " | ", kernel, "\n");
    }
    return contents;
}

std::vector<RecordedProblem> read_recording(const std::string& path) {
    const std::string contents = jit::is_pack_file(path) ? jit::read_pack(path, path).recording
                                                         : read_existing_file(path, max_text_file_bytes);
    Recorded recorded = parse_recording(contents, path);
    warn_of(recorded.warnings);
    if (recorded.problems.empty()) {
        throw InvalidArgument(text(path,
                                   " has no problem that can be read; record some by running a program ",
                                   "with TILEWORK_RECORD set to the file"));
    }
    return std::move(recorded.problems);
}

void record_use(const Request& request, const Offer& offer) {
    const std::string path = from_starting_folder(environment_variable("TILEWORK_RECORD"));
    if (path.empty() || !request.target.empty() || PerProcess<Recordings>()->unusable.contains(path)) {
        return;
    }
    try {
        // A target's name does not tell a card's bandwidth, so a pack could not work out this kernel.
        add_entry(path, offer.problem_line() + " | " + offer.name);
    } catch (const Error& fault) {
        PerProcess<Recordings>()->unusable.insert(path);
        warn_once(text("problems are not recorded: ", fault.what()));
    }
}

} // namespace tilework::detail
