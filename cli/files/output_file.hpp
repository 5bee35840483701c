// Writes a file whole or not at all.
#pragma once

#include <filesystem>
#include <string_view>

#include "arrays/array.hpp"

namespace tilework::cli {

/// Collects bytes in a temporary file beside the destination, which stays as it was until `commit`.
class OutputFile {
public:
    /// Throws InvalidArgument if no file can be written there.
    explicit OutputFile(const std::filesystem::path& path);
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;
    ~OutputFile();

    void write(std::string_view bytes);
    void write(const Array& array);

    /// Ends the file with an array that is yet to be computed, and reserves its room on the disk. If a signal
    /// ends the process from here on, the temporary file is removed first.
    Array append_mapped(DType dtype, const Dimensions& shape);

    /// Waits until the bytes are on the disk.
    void flush() const;

    /// Flushes the bytes, then gives them the destination's name.
    void commit();

private:
    [[noreturn]] void fail() const;

    std::filesystem::path destination_;
    std::filesystem::path temporary_;
    int descriptor_ = -1;
    bool committed_ = false;
};

} // namespace tilework::cli
