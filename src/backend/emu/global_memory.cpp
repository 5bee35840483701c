// Finds addresses in strided tensors.
#include "backend/emu/global_memory.hpp"

#include <algorithm>
#include <utility>

#include "backend/emu/fault.hpp"

namespace tilework::detail::emu {

void GlobalMemory::allow(Use use, std::string name, const Tensor& tensor) {
    const int element = size_in_bytes(tensor.dtype());
    std::vector<Axis> axes(tensor.rank());
    for (int axis = 0; axis < tensor.rank(); ++axis) {
        axes[axis] = {tensor.shape()[axis], tensor.strides()[axis] * element};
    }
    add({std::move(name), use, reinterpret_cast<std::intptr_t>(tensor.data()), element}, std::move(axes));
}

void GlobalMemory::allow(Use use, std::string name, const Matrix& matrix) {
    const auto axis = [&](std::int64_t extent, std::int64_t stride) {
        // Neighbours of four bits share a byte.
        return size_in_bits(matrix.dtype) == 4 && stride == 1 ? Axis{bytes_of(matrix.dtype, extent), 1}
                                                              : Axis{extent, bytes_of(matrix.dtype, stride)};
    };
    add({std::move(name), use, reinterpret_cast<std::intptr_t>(matrix.data), bytes_of(matrix.dtype, 1)},
        {axis(matrix.batches, matrix.batch_stride), axis(matrix.rows, matrix.row_stride),
         axis(matrix.columns, matrix.column_stride)});
}

void GlobalMemory::allow_scratch(void* data, std::size_t bytes) {
    std::fill_n(static_cast<std::byte*>(data), bytes, poison);
    add({"the workspace", Use::write, reinterpret_cast<std::intptr_t>(data), 1},
        {{static_cast<std::int64_t>(bytes), 1}});
}

void GlobalMemory::add(Region region, std::vector<Axis> axes) {
    for (Axis& axis : axes) {
        if (axis.extent == 0) {
            return;
        }
        if (axis.stride < 0) {
            region.start += (axis.extent - 1) * axis.stride;
            axis.stride = -axis.stride;
        }
    }
    std::ranges::sort(axes, {}, &Axis::stride);
    for (const Axis& axis : axes) {
        const std::int64_t bytes = (axis.extent - 1) * axis.stride + region.span();
        if (region.axes.empty() && axis.stride <= region.run_bytes) {
            region.run_bytes = bytes;
        } else {
            region.axes.insert(region.axes.begin(), {axis.extent, axis.stride, bytes});
        }
    }
    regions_.push_back(std::move(region));
}

std::int64_t GlobalMemory::Region::span(std::size_t axis) const {
    return axis < axes.size() ? axes[axis].bytes : run_bytes;
}

std::int64_t GlobalMemory::Region::bytes_from(std::int64_t offset, std::size_t axis) const {
    if (axis == axes.size()) {
        return run_bytes - offset;
    }
    const auto [extent, stride, bytes] = axes[axis];
    // Where axes interleave, several indices reach the offset.
    for (std::int64_t index = std::min(offset / stride, extent - 1);
         index >= 0 && offset - index * stride < span(axis + 1); --index) {
        if (const std::int64_t found = bytes_from(offset - index * stride, axis + 1); found > 0) {
            return found;
        }
    }
    return 0;
}

void GlobalMemory::check(Use use, const void* address, std::int64_t bytes) const {
    auto next = reinterpret_cast<std::intptr_t>(address);
    while (bytes > 0) {
        std::int64_t found = 0;
        for (auto region = regions_.begin(); found == 0 && region != regions_.end(); ++region) {
            if (next >= region->start && next - region->start < region->span() && use <= region->use) {
                found = region->bytes_from(next - region->start);
            }
        }
        if (found == 0) {
            refuse(use, next);
        }
        next += found;
        bytes -= found;
    }
}

void GlobalMemory::refuse(Use use, std::intptr_t address) const {
    const char* access = use == Use::read ? "a read of global memory " : "a write to global memory ";
    if (regions_.empty()) {
        fail(access, "is out of range: the launch was given no tensors");
    }
    // Unsigned, since a wild address can be anywhere.
    const auto distance = [&](const Region& region) -> std::uintptr_t {
        const std::uintptr_t past_start = static_cast<std::uintptr_t>(address) - region.start;
        const auto span = static_cast<std::uintptr_t>(region.span());
        return address < region.start ? -past_start : past_start < span ? 0 : past_start - span + 1;
    };
    const Region& nearest = *std::ranges::min_element(regions_, {}, distance);
    if (address < nearest.start) {
        fail(access, "is out of range: it is ", distance(nearest), " bytes before ", nearest.name);
    }
    if (distance(nearest) > 0) {
        fail(access, "is out of range: it is ", distance(nearest) - 1, " bytes past the end of ",
             nearest.name);
    }
    if (nearest.bytes_from(address - nearest.start) == 0) {
        fail(access, "is out of range: byte ", address - nearest.start, " of ", nearest.name,
             " lies in a gap between its elements");
    }
    fail(access, "would change ", nearest.name, ", which is read-only");
}

} // namespace tilework::detail::emu
