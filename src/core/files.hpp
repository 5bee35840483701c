// Reads and writes the library's own files, so that neither a crash nor another process damages them.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace tilework::detail {

/// Anchors a relative path at the folder in which the library was loaded, so that a variable names one file
/// wherever the program goes. "" stays empty.
std::string from_starting_folder(const std::string& path);

/// Is shown all that has been read, each time that more arrives, and throws to end the reading.
using CheckStart = std::function<void(std::string_view start)>;

/// Nothing if there is no such file. Throws InvalidArgument if it cannot be read or has too many bytes.
std::optional<std::string> read_file(const std::string& path, std::size_t most_bytes,
                                     const CheckStart& check = nullptr);

/// A missing file throws too.
std::string read_existing_file(const std::string& path, std::size_t most_bytes,
                               const CheckStart& check = nullptr);

/// Throws InvalidArgument unless `replace_file` is allowed to write there.
void check_writable(const std::string& path);

/// Whole or not at all. It follows a link, and keeps the permissions. Throws Error if writing fails.
void replace_file(const std::string& path, std::string_view contents);

/// Runs `work` while no other thread or process does so for this file. The lock is `<path>.lock`.
void with_file_lock(const std::string& path, const std::function<void()>& work);

/// Adds a line, whole or not at all, and before it `header` if the file is new or empty.
void append_line(const std::string& path, std::string_view header, std::string_view line);

} // namespace tilework::detail
