// The file of the problems that a program has met.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ops/call.hpp"

namespace tilework::detail {

struct RecordedProblem {
    /// As `line_of` spells it.
    std::string problem;
    /// The one that was planned. A line may leave it out.
    std::string kernel;

    auto operator<=>(const RecordedProblem&) const = default;
};

struct Recorded {
    /// Each once, in the order of the file.
    std::vector<RecordedProblem> problems;
    std::vector<std::string> warnings;
};

/// Throws for a wrong or newer header. `file` names the contents in messages.
Recorded parse_recording(std::string_view contents, std::string_view file);

std::string write_recording(const std::set<RecordedProblem>& problems);

/// A pack serves too. Prints the warnings. Throws InvalidArgument if the file cannot be read or has no
/// problem.
std::vector<RecordedProblem> read_recording(const std::string& path);

/// Adds the offer to the file that $TILEWORK_RECORD names, if any. A failure is only a warning.
void record_use(const Request& request, const Offer& offer);

} // namespace tilework::detail
