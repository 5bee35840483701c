// What distances do with single rows: widen them, sum them and map them.
#pragma once

#include "backend/cpu/distance/routines.hpp"
#include "backend/cpu/micro/vector.hpp"
#include "tilework/kernel/metric/terms.hpp"

namespace tilework::detail::cpu {

/// Calls `visit(vector, start)` for each vector of a run. The last is padded with zeros.
template <class Isa, class T, class Input, class Visit>
TW_INLINE void for_each_vector(const Input* from, std::int64_t stride, std::int64_t count, Visit visit) {
    constexpr int width = lanes<Isa, T>;
    std::int64_t start = 0;
    for (const std::int64_t adjacent = stride == 1 ? count : 0; start + width <= adjacent; start += width) {
        visit(load<Isa, T>(from + start), start);
    }
    for (; start < count; start += width) {
        visit(gather<Isa, T>(from + start * stride, stride, lesser<std::int64_t>(width, count - start)),
              start);
    }
}

template <class Input>
TW_INLINE const Input* element_of(const Matrix& rows, std::int64_t row, std::int64_t column) {
    return static_cast<const Input*>(rows.data) + row * rows.row_stride + column * rows.column_stride;
}

template <class Isa>
[[gnu::noinline]] void read_piece(const Matrix& rows, std::int64_t row, std::int64_t column, f64* to) {
    const auto count = lesser<std::int64_t>(piece_length, rows.columns - column);
    if (count % line_elements<f64> != 0) {
        __builtin_memset(to + count - count % line_elements<f64>, 0, cache_line_bytes);
    }
    with_type<f32, f64, f16, bf16, i8, u8>(rows.dtype, [&]<class Input>(Input) {
        using T = kernel::Choose<is_same<Input, f64>, f64, f32>;
        using Wide = typename VectorOf<f64, lanes<Isa, T>>::Type;
        for_each_vector<Isa, T>(
            element_of<Input>(rows, row, column), rows.column_stride, count,
            [&](Vector<Isa, T> values, std::int64_t start)
                __attribute__((always_inline)) { store(to + start, __builtin_convertvector(values, Wide)); });
    });
}

template <class Isa>
[[gnu::noinline]] Moments find_moments(const Matrix& rows, std::int64_t row, f64 centre) {
    constexpr int width = lanes<Isa, f64>;
    alignas(cache_line_bytes) f64 piece[piece_length];
    Moments moments;
    for (std::int64_t column = 0; column < rows.columns; column += piece_length) {
        read_piece<Isa>(rows, row, column, piece);
        const auto count = lesser<std::int64_t>(piece_length, rows.columns - column);
        constexpr std::int64_t chains = 4;
        for (std::int64_t padding = count; padding % (chains * width) != 0; ++padding) {
            piece[padding] = centre;
        }
        Vector<Isa, f64> sums[chains] = {};
        Vector<Isa, f64> squares[chains] = {};
        for (std::int64_t start = 0; start < count; start += chains * width) {
            TW_UNROLL
            for (std::int64_t chain = 0; chain < chains; ++chain) {
                const auto values = load<Isa, f64>(piece + start + chain * width) - centre;
                sums[chain] += values;
                squares[chain] = Isa::multiply_add(values, values, squares[chain]);
            }
        }
        moments.sum += sum_lanes<f64, width>((sums[0] + sums[1]) + (sums[2] + sums[3]));
        moments.squares += sum_lanes<f64, width>((squares[0] + squares[1]) + (squares[2] + squares[3]));
    }
    return moments;
}

template <class Isa, class T, class Input>
TW_INLINE f64 sum_squares_of_piece(const Input* from, std::int64_t stride, std::int64_t count) {
    /// Far enough on for memory to answer in time, in the next rows if they are short.
    constexpr std::int64_t lead = 2048 / sizeof(Input);
    if constexpr (sizeof(Input) == 1) {
        i32 sum = 0;
        const std::int64_t adjacent = stride == 1 ? count : 0;
        for (std::int64_t index = 0; index < adjacent; index += cache_line_bytes) {
            prefetch(from, index + lead);
        }
        for (std::int64_t index = 0; index < adjacent; ++index) {
            sum += i16{from[index]} * i16{from[index]};
        }
        TW_NO_UNROLL
        for (std::int64_t index = adjacent; index < count; ++index) {
            sum += from[index * stride] * from[index * stride];
            // Or the compiler would build a second vector loop.
            asm("");
        }
        return sum;
    } else {
        // The sums take turns, so that a step need not wait for the one before.
        Vector<Isa, T> sums[4] = {};
        for_each_vector<Isa, T>(from, stride, count,
                                [&](Vector<Isa, T> values, std::int64_t start)
                                    __attribute__((always_inline)) {
                                        prefetch(from, start + lead);
                                        const auto added = Isa::multiply_add(values, values, sums[0]);
                                        sums[0] = sums[1];
                                        sums[1] = sums[2];
                                        sums[2] = sums[3];
                                        sums[3] = added;
                                    });
        return sum_lanes<T, lanes<Isa, T>>((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
}

template <class Isa, class T>
void sum_squares(const Matrix& rows, f64* to) {
    const auto sum_each = [&]<class Input>(Input) {
        for (std::int64_t row = 0; row < rows.rows; ++row) {
            f64 sum = 0;
            for (std::int64_t column = 0; column < rows.columns; column += piece_length) {
                sum +=
                    sum_squares_of_piece<Isa, T>(element_of<Input>(rows, row, column), rows.column_stride,
                                                 lesser<std::int64_t>(piece_length, rows.columns - column));
            }
            to[row] = sum;
        }
    };
    if constexpr (is_same<T, f32>) {
        with_type<f32, f16, bf16, i8, u8>(rows.dtype, sum_each);
    } else if (!with_type<f64>(rows.dtype, sum_each)) {
        for (std::int64_t row = 0; row < rows.rows; ++row) {
            to[row] = find_moments<Isa>(rows, row, 0).squares;
        }
    }
}

template <class Isa, class T, kernel::RowMap Map, bool ByColumn>
[[gnu::noinline]] void map_values(const Matrix values, const Transforms transforms) {
    for (std::int64_t row = 0; row < values.rows; ++row) {
        T* const elements = static_cast<T*>(values.data) + row * values.row_stride;
        for (std::int64_t start = 0; start < values.columns; start += lanes<Isa, T>) {
            store(elements + start, each_lane<Isa, T>([&](int lane) __attribute__((always_inline)) {
                      kernel::RowTransform<T> transform;
                      if constexpr (Map == kernel::RowMap::centred_unit) {
                          const std::int64_t index = ByColumn ? start + lane : row;
                          transform = {static_cast<const T*>(transforms.mean)[index],
                                       static_cast<const T*>(transforms.rest_of_mean)[index],
                                       static_cast<const T*>(transforms.scale)[index]};
                      }
                      return transform.template apply<Map>(elements[start + lane]);
                  }));
        }
    }
}

template <class Isa, class T>
void map_rows(kernel::RowMap map, const Matrix& values, const Transforms& transforms, bool by_column) {
    using enum kernel::RowMap;
    // The maps that only scale have a mean of 0.
    const auto apply = map == root    ? map_values<Isa, T, root, false>
                       : map == truth ? map_values<Isa, T, truth, false>
                       : by_column    ? map_values<Isa, T, centred_unit, true>
                                      : map_values<Isa, T, centred_unit, false>;
    apply(values, transforms);
}

} // namespace tilework::detail::cpu
