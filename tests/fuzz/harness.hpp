// What the fuzzer's targets share.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tilework/error.hpp"

namespace tilework::fuzz {

struct Target {
    std::string_view name;
    /// Whether the parser accepted the input. Any exception that leaves it is a finding.
    bool (*run)(std::string_view input);
};

std::vector<Target> command_targets();
std::vector<Target> library_targets();

/// False if `parse` refuses its input in one of the two ways that callers expect.
template <class Parse>
bool accepts(const Parse& parse) {
    try {
        parse();
        return true;
    } catch (const InvalidArgument&) {
        return false;
    } catch (const Unsupported&) {
        return false;
    }
}

/// Ends the process unless the promise holds, so that libFuzzer keeps the input.
void require(bool holds, const char* promise);

/// It lasts as long as the process.
const std::filesystem::path& scratch_folder();

/// The path of a new file in that folder.
std::string file_with(const std::filesystem::path& name, std::string_view contents);

/// Removes the first byte, with which some inputs choose how the rest is read.
unsigned take_choice(std::string_view& input);

} // namespace tilework::fuzz
