// Turns the host's matrices into kernel arguments, and collects the arguments of a launch.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "backend/gpu/runtime.hpp"
#include "ops/gemm/problem.hpp"
#include "tilework/error.hpp"
#include "tilework/kernel/tile/view.hpp"

namespace tilework::detail::gpu {

/// The matrix must be no larger than a slab.
inline kernel::MatrixView view_of(const Matrix& matrix) {
    return {matrix.data,
            matrix.row_stride,
            matrix.column_stride,
            static_cast<int>(matrix.rows),
            static_cast<int>(matrix.columns),
            matrix.batch_stride};
}

inline kernel::ScaleView view_of(const std::optional<BlockScales>& scales) {
    if (!scales) {
        return {};
    }
    return {view_of(scales->values),
            {std::countr_zero(static_cast<unsigned>(scales->extent)),
             std::countr_zero(static_cast<unsigned>(scales->depth))}};
}

/// Keeps a copy of each, without allocating.
class ArgumentList {
public:
    ArgumentList() = default;
    ArgumentList(const ArgumentList&) = delete;
    ArgumentList& operator=(const ArgumentList&) = delete;

    template <class T>
    void add(const T& value) {
        std::memcpy(make_room(sizeof(T), alignof(T)), &value, sizeof(T));
    }

    /// A kernel::Array, which is never empty, of what `convert` makes of each item.
    template <class T, class Items, class Convert>
    void add_array(const Items& items, Convert convert) {
        std::byte* next = make_room(std::max<std::size_t>(items.size(), 1) * sizeof(T), alignof(T));
        std::memset(next, 0, sizeof(T));
        for (const auto& item : items) {
            const auto value = static_cast<T>(convert(item));
            std::memcpy(next, &value, sizeof(T));
            next += sizeof(T);
        }
    }

    [[nodiscard]] std::span<const Argument> all() const { return {arguments_.data(), count_}; }

private:
    std::byte* make_room(std::size_t bytes, std::size_t alignment) {
        const std::size_t offset = kernel::round_up(used_, alignment);
        used_ = offset + bytes;
        if (used_ > bytes_.size()) {
            throw Unsupported(
                "gemm: the epilogue's operands and numbers exceed a kernel's 4096 bytes of arguments");
        }
        arguments_.at(count_++) = {&bytes_[offset], bytes, alignment};
        return &bytes_[offset];
    }

    alignas(kernel::TensorMap) std::array<std::byte, max_argument_bytes> bytes_;
    std::array<Argument, max_arguments> arguments_;
    std::size_t used_ = 0;
    std::size_t count_ = 0;
};

/// Hands out the parts of a call's workspace.
struct WorkspaceLayout {
    std::size_t bytes = 0;

    /// Gives the part's offset.
    std::size_t reserve(std::int64_t part_bytes) {
        const auto offset = kernel::round_up<std::size_t>(bytes, kernel::swizzle_bytes);
        bytes = offset + static_cast<std::size_t>(part_bytes);
        return offset;
    }
};

/// Where and on what the launches of one run go.
struct Run {
    Stream stream;
    void* workspace;

    [[nodiscard]] void* at(std::size_t offset) const { return static_cast<std::byte*>(workspace) + offset; }
};

} // namespace tilework::detail::gpu
