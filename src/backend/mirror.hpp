// Copies the elements of a host matrix to a GPU and back, and nothing that lies between them.
#pragma once

#include <cstddef>

#include "core/matrix.hpp"
#include "tilework/device.hpp"

namespace tilework::detail {

/// The matrix at `data` without gaps. It keeps its broadcast axes and its major axis.
Matrix packed(const Matrix& matrix, void* data = nullptr);

/// A host matrix's packed twin on a device.
class Mirror {
public:
    Mirror(const Matrix& host, Device device) : host_(host), buffer_(device, bytes_for(host)) {}

    static std::size_t bytes_for(const Matrix& host) {
        return static_cast<std::size_t>(span(packed(host)).bytes);
    }

    [[nodiscard]] Matrix matrix() const { return packed(host_, buffer_.data()); }

    /// Both are complete on return.
    void upload(Stream stream) const;
    void download(Stream stream) const;

private:
    [[nodiscard]] bool needs_no_packing() const {
        return buffer_.size() == 0 || host_ == packed(host_, host_.data);
    }

    Matrix host_;
    Buffer buffer_;
};

} // namespace tilework::detail
