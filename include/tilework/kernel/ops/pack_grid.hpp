// Copies images or filters of any strides to a layout with channels last, padded with zeros.
#pragma once

#include "tilework/kernel/ops/conv_arguments.hpp"
#include "tilework/kernel/tile/tile.hpp"

namespace tilework::kernel {

/// T is an unsigned integer of the elements' size. Each thread writes a vector at a time.
template <class T>
TW_DEVICE void pack_grid(const PackArguments& arguments) {
    constexpr int run = vector_bytes / sizeof(T);
    await_previous_kernel();
    for (int index = block_index() * pass_threads + thread_index(); index < arguments.vectors;
         index += block_count() * pass_threads) {
        i64 from = 0;
        int to = 0;
        int first_channel = 0;
        int first_pixel = arguments.first_pixel;
        int rest = index;
        TW_UNROLL
        for (const PackDigit& digit : arguments.digits) {
            const auto [quotient, place] = digit.extent.divide(rest);
            rest = quotient;
            first_channel += place * digit.channel_step;
            first_pixel += place * digit.pixel_step;
            from += place * digit.from_stride;
            to += place * digit.to_stride;
        }
        const T* first =
            static_cast<const T*>(arguments.from) +
            pinned(from + first_channel * arguments.channel_stride + first_pixel * arguments.pixel_stride);
        Vector<T, run> elements{};
        TW_UNROLL
        for (int i = 0; i < run; ++i) {
            const int channel = i & ((1 << arguments.pixel_shift) - 1);
            const int pixel = i >> arguments.pixel_shift;
            if (first_channel + channel < arguments.channels &&
                static_cast<u32>(first_pixel + pixel) < static_cast<u32>(arguments.pixels)) {
                elements.values[i] = load_global(first + arguments.element_offsets[i]);
            }
        }
        if (first_channel < arguments.padded_channels) {
            store_global(static_cast<Vector<T, run>*>(arguments.to) + to, elements);
        }
    }
}

} // namespace tilework::kernel
