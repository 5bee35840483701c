// The tuning file, and the winners that this process uses.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/call.hpp"

namespace tilework::detail {

/// A problem's line, and then a kind of device.
using WinnerKey = std::pair<std::string, std::string>;

struct Winners {
    std::map<WinnerKey, std::string> kernels;
    std::vector<std::string> warnings;
};

/// Throws for a wrong or newer header. `file` names the contents in messages. A key's last entry counts.
Winners parse_winners(std::string_view contents, std::string_view file);

/// The same contents with this as the key's one entry. All other lines stay, readable or not.
std::string with_winner(std::string_view contents, std::string_view file, const WinnerKey& key,
                        std::string_view kernel, std::string_view comment);

/// "sm_90a:132 NVIDIA H100 80GB HBM3". It leaves out a CPU's threads, which frameworks set as they like.
std::string kind_of(const DeviceInfo& device);

bool has_winners();

/// The kinds of device that have a winner for the problem.
std::vector<std::string> kinds_with_winner(const std::string& problem);

/// Null if there is no entry for the offers' problem, or, with a warning, if its kernel cannot run it.
const Offer* winner_among(const std::vector<Offer>& offers, const std::string& kind);

/// Throws what `remember_winner` would for a file that it must not or cannot write.
void check_tuning_file();

void remember_winner(const WinnerKey& key, const std::string& kernel, std::string_view comment);

} // namespace tilework::detail
