// Matrices that span gigabytes. On the host, only the pages that they touch are mapped.
#pragma once

#include <sys/mman.h>

#include <cstring>
#include <memory>

#include "support/guarded_matrix.hpp"
#include "support/numbers.hpp"

namespace tilework::test {

/// Rows so far apart that offsets pass 2³¹ and 2³², in elements and in bytes.
class FarRows {
public:
    static constexpr std::int64_t rows = 5;
    static constexpr std::int64_t columns = 16;
    static constexpr std::int64_t pitch = (std::int64_t{1} << 30) + 16;

    FarRows(Device device, DType type) : device_(device), type_(type), size_(size_in_bytes(type)) {
        const std::size_t bytes = ((rows - 1) * pitch + 1024) * size_;
        if (device.kind != DeviceKind::cpu && device.kind != DeviceKind::emu) {
            buffer_ = Buffer(device, bytes);
            return;
        }
        void* pages =
            mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (pages == MAP_FAILED) {
            throw std::bad_alloc();
        }
        pages_.reset(static_cast<char*>(pages), [bytes](void* start) { munmap(start, bytes); });
    }

    /// Fills the matrix that starts `start` elements into the memory.
    [[nodiscard]] Tensor fill(std::int64_t start, const Fill& value) const {
        for (std::int64_t row = 0; row < rows; ++row) {
            for (std::int64_t column = 0; column < columns; ++column) {
                const std::uint64_t bits = encode(type_, value(row, column));
                const std::int64_t index = start + row * pitch + column;
                if (pages_) {
                    std::memcpy(pages_.get() + index * size_, &bits, size_);
                } else {
                    buffer_.upload(&bits, size_, index * size_);
                }
            }
        }
        const auto* data = pages_ ? pages_.get() : static_cast<char*>(buffer_.data());
        return {data + start * size_, type_, {rows, columns}, {pitch, 1}, device_};
    }

    [[nodiscard]] double at(std::int64_t start, std::int64_t row, std::int64_t column) const {
        const std::int64_t index = start + row * pitch + column;
        std::uint64_t bits = 0;
        if (pages_) {
            std::memcpy(&bits, pages_.get() + index * size_, size_);
        } else {
            buffer_.download(&bits, size_, index * size_);
        }
        return decode(type_, bits);
    }

private:
    Device device_;
    DType type_;
    std::size_t size_;
    Buffer buffer_;
    std::shared_ptr<char> pages_;
};

} // namespace tilework::test
