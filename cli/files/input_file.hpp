// Reads ranges of a file, checked against its size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <string>

#include "arrays/array.hpp"

namespace tilework::cli {

/// Failures are InvalidArgument. Their messages leave the file's name to the caller.
class InputFile {
public:
    explicit InputFile(const std::string& path);

    [[nodiscard]] std::uint64_t size() const { return size_; }

    /// `part` names the range in the message for a truncated file.
    std::string read_text(std::uint64_t offset, std::size_t bytes, const char* part);

    /// An unsigned little-endian integer of up to 8 bytes in the header.
    std::uint64_t read_integer(std::uint64_t offset, std::size_t bytes);

    /// Checks the size before it allocates, so a damaged header cannot ask for more than the file holds.
    /// A large array is mapped instead of copied, so it must not be written to.
    Array read_array(std::uint64_t offset, DType dtype, const Dimensions& shape, Order order);

private:
    void require(std::uint64_t offset, std::uint64_t bytes, const char* part) const;
    void read(std::uint64_t offset, std::size_t bytes, void* destination);

    /// Null if the file system cannot map files.
    [[nodiscard]] std::shared_ptr<std::byte> map(std::size_t bytes) const;

    std::string path_;
    std::ifstream stream_;
    std::uint64_t size_ = 0;
};

/// Adds an axis to a shape that a header lists, and refuses more axes than a tensor can have.
void append_extent(Dimensions& shape, std::int64_t extent);

} // namespace tilework::cli
