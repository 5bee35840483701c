// Copies a matrix that a mainloop cannot load into one that it can, and converts it on the way.
#pragma once

#include "tilework/kernel/isa/arithmetic.hpp"
#include "tilework/kernel/isa/device.hpp"
#include "tilework/kernel/ops/pass_arguments.hpp"

namespace tilework::kernel {

/// As the type to convert to: each row of f32 becomes three of tf32, end to end, so that a product three
/// times as deep is high × low + low × high + high × high.
template <bool low_first>
struct ThreeTerms {};

template <class T>
TW_DEVICE T load_element(const void* data, i64 offset) {
    if constexpr (bits_of<T> == 4) {
        return {static_cast<u8>(
            load_global(static_cast<const u8*>(data) + (offset >> 1)) >> (offset & 1) * 4 & 15)};
    } else {
        return load_global(static_cast<const T*>(data) + offset);
    }
}

template <class To>
struct RunWriter {
    static constexpr int run = vector_bytes * 8 / bits_of<To>;
    static constexpr int growth = 1;

    template <class T>
    static TW_DEVICE void write(void* data, i64 offset, i64 /*runs_across*/, const T (&elements)[run]) {
        using Stored = Choose<bits_of<To> == 4, u8, To>;
        constexpr int count = vector_bytes / sizeof(Stored);
        Vector<Stored, count> stored;
        TW_UNROLL
        for (int i = 0; i < count; ++i) {
            if constexpr (bits_of<To> == 4) {
                stored.values[i] = static_cast<u8>(elements[2 * i].bits | elements[2 * i + 1].bits << 4);
            } else {
                stored.values[i] = cast<To>(elements[i]);
            }
        }
        store_global(static_cast<Vector<Stored, count>*>(data) + offset / run, stored);
    }
};

template <bool low_first>
struct RunWriter<ThreeTerms<low_first>> {
    static constexpr int run = vector_bytes / sizeof(f32);
    static constexpr int growth = 3;

    static TW_DEVICE void write(void* data, i64 offset, i64 runs_across, const f32 (&elements)[run]) {
        Vector<f32, run> terms[growth];
        TW_UNROLL
        for (int i = 0; i < run; ++i) {
            const f32 x = elements[i];
            const bool finite = isa::magnitude(x) <= 0x1.fffffep127F;
            // An infinity must not meet a low part of 0, and NaN must survive the loss of its last bits.
            const f32 high = finite ? nearest(x) : 0;
            terms[low_first ? 0 : 1].values[i] = finite ? nearest(x - high) : 0;
            terms[low_first ? 1 : 0].values[i] = high;
            terms[2].values[i] = finite ? high : x + x;
        }
        TW_UNROLL
        for (int term = 0; term < growth; ++term) {
            store_global(static_cast<Vector<f32, run>*>(data) + offset / run + term * runs_across,
                         terms[term]);
        }
    }

private:
    /// The nearest finite tf32.
    static TW_DEVICE f32 nearest(f32 x) {
        constexpr u32 dropped = 0x1fff;
        constexpr u32 sign = 0x80000000;
        constexpr u32 largest = 0x7f7fffff;
        const u32 bits = bit_cast<u32>(x);
        return bit_cast<f32>((bits & sign) |
                             (lesser((bits & ~sign) + (dropped + 1) / 2, largest) & ~dropped));
    }
};

/// `from` has any strides. With a type for `Scale`, each element is first multiplied by its block's factor.
template <class From, class To = From, class Scale = void>
TW_DEVICE void repack(const RepackArguments& arguments) {
    using Writer = RunWriter<To>;
    constexpr int run = Writer::run;
    constexpr bool scaled = !is_same<Scale, void>;
    const auto& [from, to, batches, row_shift, scales] = arguments;
    const int runs_across = divide_up(to.columns / Writer::growth, run);
    const int bands = ((to.rows - 1) >> row_shift) + 1;
    const i64 runs = static_cast<i64>(batches) * bands * runs_across << row_shift;
    const i64 threads = static_cast<i64>(block_count()) * pass_threads;
    await_previous_kernel();
    for (i64 index = static_cast<i64>(block_index()) * pass_threads + thread_index(); index < runs;
         index += threads) {
        const i64 band = (index >> row_shift) / runs_across;
        const int batch = batches == 1 ? 0 : static_cast<int>(band / bands);
        const int row = static_cast<int>((band - static_cast<i64>(batch) * bands) << row_shift |
                                         (index & ((1 << row_shift) - 1)));
        const int column = static_cast<int>((index >> row_shift) - band * runs_across) * run;
        const i64 first = batch * from.layer_stride + row * from.row_stride + column * from.column_stride;
        Choose<scaled, f32, From> elements[run] = {};
        TW_UNROLL
        for (int i = 0; i < run; ++i) {
            if (from.contains({row, column + i})) {
                const From element = load_element<From>(from.data, first + i * from.column_stride);
                if constexpr (scaled) {
                    const Coordinate block = scales.block_of({row, column + i});
                    elements[i] =
                        to_f32(element) *
                        to_f32(load_global(
                            scales.values.template layer<Scale>(batch).template at<const Scale>(block)));
                } else {
                    elements[i] = element;
                }
            }
        }
        if (row < to.rows) {
            Writer::write(to.data, batch * to.layer_stride + row * to.row_stride + column, runs_across,
                          elements);
        }
    }
}

} // namespace tilework::kernel
