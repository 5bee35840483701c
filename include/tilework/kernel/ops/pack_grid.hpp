// Copies images or filters of any strides to a layout with channels last, padded with zeros.
#pragma once

#include "tilework/kernel/isa/device.hpp"
#include "tilework/kernel/ops/conv_arguments.hpp"

namespace tilework::kernel {

/// T is an unsigned integer of the elements' size. Each thread writes a vector at a time.
template <class T>
TW_DEVICE void pack_grid(const PackArguments& arguments) {
    constexpr int run = vector_bytes / sizeof(T);
    await_previous_kernel();
    for (int index = block_index() * pass_threads + thread_index(); index < arguments.vectors;
         index += block_count() * pass_threads) {
        const T* from = static_cast<const T*>(arguments.from);
        T* to = static_cast<T*>(arguments.to);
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
        Vector<T, run> elements{};
        TW_UNROLL
        for (int i = 0; i < run; ++i) {
            const int channel = first_channel + (i & ((1 << arguments.pixel_shift) - 1));
            const int pixel = first_pixel + (i >> arguments.pixel_shift);
            if (channel < arguments.channels &&
                static_cast<u32>(pixel) < static_cast<u32>(arguments.pixels)) {
                elements.values[i] =
                    load_global(from + (channel * arguments.channel_stride + pixel * arguments.pixel_stride));
            }
        }
        if (first_channel < arguments.padded_channels) {
            store_global(reinterpret_cast<Vector<T, run>*>(to), elements);
        }
    }
}

} // namespace tilework::kernel
