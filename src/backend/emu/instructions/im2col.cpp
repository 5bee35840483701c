// TMA's im2col mode, as the manuals of the CUDA driver and PTX define it.
#include <algorithm>
#include <bit>
#include <cstring>

#include "backend/emu/instructions/instructions.hpp"
#include "backend/emu/instructions/swizzle.hpp"

namespace tilework::detail::emu {
namespace {

/// What the emulator keeps in such a tensor map.
struct WindowEncoding {
    static constexpr u64 genuine = 0x70616d6c6f63326d;

    u64 mark;
    gpu::WindowDescription images;
};

static_assert(sizeof(WindowEncoding) <= sizeof(kernel::TensorMap));

/// The axes share 16 bits, for each corner and for the offsets of a tap.
int bits_for(int axes) {
    return 16 / axes;
}

gpu::WindowDescription decode_windows(const Thread& thread, const kernel::TensorMap* map, int axes) {
    thread.chip().require(thread.chip().has_clusters, "cp.async.bulk.tensor");
    WindowEncoding encoding;
    std::memcpy(static_cast<void*>(&encoding), map, sizeof(encoding));
    if (encoding.mark != WindowEncoding::genuine) {
        fail("TMA's im2col mode is given a tensor map that the emulator did not encode for it");
    }
    if (encoding.images.axes != axes) {
        fail("TMA is given ", axes + 2, " coordinates in a tensor of rank ", encoding.images.axes + 2);
    }
    return encoding.images;
}

/// Steps through the bounding box: along the width, then the other axes, then the images.
class Traversal {
public:
    Traversal(const gpu::WindowDescription& images, const kernel::isa::WindowBox& box)
        : images_(images), box_(box), image_(box.image) {
        for (int axis = 0; axis < box.axes; ++axis) {
            corner_.at(axis) = box.corner[axis];
            if (corner_[axis] < images.lower[axis] || corner_[axis] > last(axis)) {
                fail("an im2col load starts at ", corner_[axis], ", outside its bounding box from ",
                     images.lower[axis], " to ", last(axis));
            }
            if (box.tap[axis] < 0 || box.tap[axis] >= 1 << bits_for(box.axes)) {
                fail("an im2col offset is ", box.tap[axis], "; it has ", bits_for(box.axes), " bits");
            }
        }
    }

    /// Of the current pixel's first channel. It is null outside the tensor.
    [[nodiscard]] std::byte* address() const {
        const auto inside = [&](std::int64_t index, int axis) {
            return index >= 0 && index < images_.extents[axis];
        };
        bool found = inside(image_, box_.axes + 1);
        auto offset = static_cast<u64>(image_) * images_.strides[box_.axes];
        for (int axis = 0; axis < box_.axes; ++axis) {
            const std::int64_t place = corner_[axis] + box_.tap[axis];
            found = found && inside(place, axis + 1);
            offset += static_cast<u64>(place) * images_.strides[axis];
        }
        return found ? static_cast<std::byte*>(images_.data) + offset : nullptr;
    }

    void advance() {
        for (int axis = 0; axis < box_.axes; ++axis) {
            corner_[axis] += images_.steps[axis];
            if (corner_[axis] <= last(axis)) {
                return;
            }
            corner_[axis] = images_.lower[axis];
        }
        ++image_;
    }

private:
    [[nodiscard]] std::int64_t last(int axis) const {
        return std::int64_t{images_.extents[axis + 1]} - 1 + images_.upper[axis];
    }

    const gpu::WindowDescription& images_;
    const kernel::isa::WindowBox& box_;
    std::array<std::int64_t, 3> corner_{};
    std::int64_t image_;
};

} // namespace

kernel::TensorMap encode_tensor_map(const gpu::WindowDescription& images) {
    constexpr int largest_step = 8;
    constexpr int most_pixels = 1024;
    require_of_map(images.axes >= 1 && images.axes <= 3, "the rank", images.axes + 2, "3, 4 or 5");
    check_rows_of_map(images.data, std::span(images.strides).first(images.axes + 1),
                      images.box_channels * images.element_bytes);
    for (int axis = 0; axis < images.axes + 2; ++axis) {
        require_of_map(images.extents[axis] >= 1, "an extent", 0, "from 1 to 2^32");
    }
    const int limit = 1 << (bits_for(images.axes) - 1);
    for (int axis = 0; axis < images.axes; ++axis) {
        for (const int corner : {images.lower[axis], images.upper[axis]}) {
            require_of_map(corner >= -limit && corner < limit, "a corner", corner, "within its bits");
        }
        const std::int64_t side =
            std::int64_t{images.extents[axis + 1]} + images.upper[axis] - images.lower[axis];
        require_of_map(side > 0, "a side of the bounding box", side, "positive");
        require_of_map(images.steps[axis] >= 1 && images.steps[axis] <= largest_step, "a step",
                       images.steps[axis], "from 1 to 8");
    }
    require_of_map(images.box_pixels >= 1 && images.box_pixels <= most_pixels,
                   "the number of pixels in a box", images.box_pixels, "from 1 to 1024");
    const WindowEncoding encoding{WindowEncoding::genuine, images};
    kernel::TensorMap map{};
    std::memcpy(&map, &encoding, sizeof(encoding));
    return map;
}

void tma_load_windows(Thread& thread, u32 to, const kernel::TensorMap* map, const kernel::isa::WindowBox* box,
                      u32 barrier, u32 blocks) {
    const gpu::WindowDescription images = decode_windows(thread, map, box->axes);
    const BoxRows rows{.first = box->channel,
                       .element_bytes = images.element_bytes,
                       .bytes = static_cast<u32>(images.box_channels * images.element_bytes),
                       .tensor_bytes = std::int64_t{images.extents[0]} * images.element_bytes};
    rows.check_start(to);
    Traversal traversal(images, *box);
    std::vector<ChunkCopy> chunks;
    for (int pixel = 0; pixel < images.box_pixels; ++pixel) {
        rows.add(thread, Use::read, traversal.address(), to + pixel * rows.bytes, chunks);
        traversal.advance();
    }
    start_box_load(thread, chunks, barrier, blocks, images.rounds_to_tf32);
}

} // namespace tilework::detail::emu
