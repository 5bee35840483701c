// The steps of an epilogue and its final rounding, as loops that the compiler vectorises.
#pragma once

#include "backend/cpu/micro/vector.hpp"
#include "tilework/kernel/epilogue/functions.hpp"

namespace tilework::detail::cpu {

/// Whole vectors only: a scalar remainder loop might fuse other multiplications and additions, and then an
/// element's bits would depend on where a thread's tile ends.
template <class Isa, class T, auto Function>
[[gnu::noinline]] void map(const T* x, const T* y, T* result, std::int64_t count) {
    for (std::int64_t start = 0; start < count; start += lanes<Isa, T>) {
        store(result + start, each_lane<Isa, T>([&](int lane) __attribute__((always_inline)) {
                  if constexpr (requires { Function(*x, *y); }) {
                      return Function(x[start + lane], y[start + lane]);
                  } else {
                      return Function(x[start + lane]);
                  }
              }));
    }
}

template <class Isa, class T>
void apply(Operation operation, const void* x, const void* y, void* result, std::int64_t count) {
#define TILEWORK_APPLY(name)                                                                                 \
    case Operation::name:                                                                                    \
        return map<Isa, T, kernel::name<T>>(static_cast<const T*>(x), static_cast<const T*>(y),              \
                                            static_cast<T*>(result), count)

    switch (operation) {
        TILEWORK_APPLY(add);
        TILEWORK_APPLY(subtract);
        TILEWORK_APPLY(multiply);
        TILEWORK_APPLY(divide);
        TILEWORK_APPLY(negate);
        TILEWORK_APPLY(less);
        TILEWORK_APPLY(equal);
        TILEWORK_APPLY(when);
        TILEWORK_APPLY(round_to_f16);
        TILEWORK_APPLY(round_to_bf16);
        TILEWORK_APPLY(min);
        TILEWORK_APPLY(max);
        TILEWORK_APPLY(abs);
        TILEWORK_APPLY(exp);
        TILEWORK_APPLY(log);
        TILEWORK_APPLY(sqrt);
        TILEWORK_APPLY(rsqrt);
        TILEWORK_APPLY(erf);
        TILEWORK_APPLY(relu);
        TILEWORK_APPLY(gelu);
        TILEWORK_APPLY(gelu_tanh);
        TILEWORK_APPLY(silu);
        TILEWORK_APPLY(sigmoid);
        TILEWORK_APPLY(tanh);
        TILEWORK_APPLY(relu_grad);
        TILEWORK_APPLY(gelu_grad);
        TILEWORK_APPLY(gelu_tanh_grad);
        TILEWORK_APPLY(silu_grad);
        TILEWORK_APPLY(sigmoid_grad);
        TILEWORK_APPLY(tanh_grad);
    case Operation::accumulator:
    case Operation::operand:
    case Operation::constant:
        break;
    }
#undef TILEWORK_APPLY
}

template <class Isa, class T, class Output>
[[gnu::noinline]] void store_as(Rows from, const Matrix& to) {
    const std::int64_t columns = to.columns;
    const std::int64_t stride = to.column_stride;
    const std::int64_t adjacent = stride == 1 ? columns : 0;
    for (std::int64_t row = 0; row < to.rows; ++row) {
        const T* __restrict const values = static_cast<const T*>(from.data) + row * from.stride;
        Output* __restrict const output = static_cast<Output*>(to.data) + row * to.row_stride;
        for (std::int64_t column = 0; column < adjacent; ++column) {
            output[column] = kernel::cast<Output>(values[column]);
        }
        TW_NO_UNROLL
        for (std::int64_t column = adjacent; column < columns; ++column) {
            output[column * stride] = kernel::cast<Output>(values[column]);
        }
    }
}

template <class Isa, class T>
void store_rounded(Rows from, const Matrix& to) {
    const auto store_to = [&]<class Output>(Output) { store_as<Isa, T, Output>(from, to); };
    if constexpr (is_same<T, i32>) {
        store_to(i32{});
    } else if constexpr (is_same<T, f64>) {
        with_type<f64, f32, i32>(to.dtype, store_to);
    } else if (!with_fp8_type(to.dtype, store_to)) {
        with_type<f32, bf16, f16, f64, i8, u8, i32>(to.dtype, store_to);
    }
}

/// The one step in i32, which joins slices of K.
template <class Isa>
void add_wrapping(Operation /*add*/, const void* x, const void* y, void* result, std::int64_t count) {
    for (std::int64_t start = 0; start < count; start += lanes<Isa, u32>) {
        store(static_cast<u32*>(result) + start, load<Isa, u32>(static_cast<const u32*>(x) + start) +
                                                     load<Isa, u32>(static_cast<const u32*>(y) + start));
    }
}

} // namespace tilework::detail::cpu
