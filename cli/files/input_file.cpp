// Reads ranges of a file, checked against its size.
#include "files/input_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "files/mapping.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {

static_assert(std::endian::native == std::endian::little, "swap bytes in the readers and writers of files/");

InputFile::InputFile(const std::string& path) : path_(path) {
    std::error_code error;
    const auto status = std::filesystem::status(path, error);
    if (error) {
        throw InvalidArgument(error.message());
    }
    if (!is_regular_file(status)) {
        throw InvalidArgument(is_directory(status) ? "this is a folder; name a file in it"
                                                   : "this is a pipe or a device; save it to a file first");
    }
    stream_.open(path, std::ios::binary | std::ios::ate);
    if (!stream_) {
        throw InvalidArgument(std::generic_category().message(errno));
    }
    size_ = static_cast<std::uint64_t>(stream_.tellg());
}

std::string InputFile::read_text(std::uint64_t offset, std::size_t bytes, const char* part) {
    require(offset, bytes, part);
    std::string contents(bytes, '\0');
    read(offset, bytes, contents.data());
    return contents;
}

std::uint64_t InputFile::read_integer(std::uint64_t offset, std::size_t bytes) {
    require(offset, bytes, "header");
    std::uint64_t value = 0;
    read(offset, bytes, &value);
    return value;
}

Array InputFile::read_array(std::uint64_t offset, DType dtype, const Dimensions& shape, Order order) {
    const std::size_t bytes = dense_bytes(dtype, shape);
    require(offset, bytes, "data");
    // A small array is copied, which aligns it for every kernel.
    constexpr std::size_t least_mapped_bytes = std::size_t{1} << 20U;
    const auto element_bytes = static_cast<std::uint64_t>(size_in_bits(dtype) + 7) / 8;
    if (bytes >= least_mapped_bytes && offset % element_bytes == 0) {
        if (const std::shared_ptr<std::byte> start = map(offset + bytes)) {
            return {{start, start.get() + offset}, dtype, shape, order};
        }
    }
    Array array(dtype, shape, order);
    read(offset, bytes, array.memory().data());
    return array;
}

std::shared_ptr<std::byte> InputFile::map(std::size_t bytes) const {
    const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return nullptr;
    }
    std::shared_ptr<std::byte> start = map_file(descriptor, bytes, PROT_READ);
    close(descriptor);
    return start;
}

void InputFile::require(std::uint64_t offset, std::uint64_t bytes, const char* part) const {
    if (offset > size_ || bytes > size_ - offset) {
        throw InvalidArgument(text("the file is truncated: it has ", size_, " bytes, but its ", part,
                                   " takes ", bytes, " from byte ", offset, ". Save or download it again."));
    }
}

void InputFile::read(std::uint64_t offset, std::size_t bytes, void* destination) {
    stream_.seekg(static_cast<std::streamoff>(offset));
    if (!stream_.read(static_cast<char*>(destination), static_cast<std::streamsize>(bytes))) {
        throw InvalidArgument(text("reading ", bytes, " bytes from byte ", offset, " failed"));
    }
}

void append_extent(Dimensions& shape, std::int64_t extent) {
    if (shape.size() == Dimensions::max_rank) {
        throw InvalidArgument(text("the tensor has more than ", Dimensions::max_rank, " axes; reshape it"));
    }
    shape.push_back(extent);
}

} // namespace tilework::cli
