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
    PackedKernels kernels;
};

/// The library's version and the digest of its kernel headers.
std::string this_build();

std::string write_pack(const Pack& pack);

/// Throws InvalidArgument for a damaged one, and Unsupported for a newer format. `file` names it.
Pack parse_pack(std::string_view contents, std::string_view file);

/// Throws as `parse_pack` does, if no pack starts so. A pipe or a device has no size to refuse it by.
void check_start_of_pack(std::string_view start, std::string_view file);

} // namespace tilework::detail::jit
