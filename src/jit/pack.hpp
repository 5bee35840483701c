// The file that holds precompiled kernels.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace tilework::detail::jit {

inline constexpr std::size_t max_pack_bytes = std::size_t{1} << 30U;

/// Binaries, by their target and their whole source.
using PackedKernels = std::map<std::pair<std::string, std::string>, std::string>;

struct Pack {
    /// What made it, as `this_build` says.
    std::string build;
    /// What it was made from, so that a later release can make it again: the targets, with commas between
    /// them, and the text of a recording.
    std::string targets;
    std::string recording;
    PackedKernels kernels;
};

/// The library's version and the digest of its kernel headers.
std::string this_build();

/// Whether its kernels come from the headers that this library has.
bool is_current(const Pack& pack);

std::string write_pack(const Pack& pack);

/// Throws InvalidArgument for a damaged one, and Unsupported for a newer format. `file` names it.
Pack parse_pack(std::string_view contents, std::string_view file);

/// Throws as `parse_pack` does, if no pack starts so. A pipe or a device has no size to refuse it by.
void check_start_of_pack(std::string_view start, std::string_view file);

/// Whether a regular file starts as a pack does.
bool is_pack_file(const std::string& file);

/// Throws as `parse_pack` does, and if it cannot be read. `path` is how the user wrote `file`.
Pack read_pack(const std::string& file, const std::string& path);

} // namespace tilework::detail::jit
