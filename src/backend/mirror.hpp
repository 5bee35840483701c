// Copies the elements of a host matrix or grid to a GPU and back, and nothing that lies between them.
#pragma once

#include <cstddef>

#include "core/grid.hpp"
#include "tilework/device.hpp"

namespace tilework::detail {

/// The matrix at `data` without gaps. It keeps its broadcast axes and its major axis.
Matrix packed(const Matrix& matrix, void* data = nullptr);

/// The packed twin on a device of a Matrix or a Grid in host memory.
template <class View>
class MirrorOf {
public:
    MirrorOf(const View& host, Device device) : host_(host), buffer_(device, bytes_for(host)) {}

    static std::size_t bytes_for(const View& host) {
        return static_cast<std::size_t>(span(packed(host)).bytes);
    }

    [[nodiscard]] View view() const { return packed(host_, buffer_.data()); }

    /// Both are complete on return.
    void upload(Stream stream) const;
    void download(Stream stream) const;

private:
    [[nodiscard]] bool needs_no_packing() const {
        return buffer_.size() == 0 || host_ == packed(host_, host_.data);
    }

    View host_;
    Buffer buffer_;
};

using Mirror = MirrorOf<Matrix>;
using GridMirror = MirrorOf<Grid>;

} // namespace tilework::detail
