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
        T values[lanes<Isa, T>];
        // Unrolled, this would no longer be a loop for the vectoriser to find.
        TW_NO_UNROLL
        for (int lane = 0; lane < lanes<Isa, T>; ++lane) {
            if constexpr (requires { Function(*x, *y); }) {
                values[lane] = Function(x[start + lane], y[start + lane]);
            } else {
                values[lane] = Function(x[start + lane]);
            }
        }
        store(result + start, load<Isa, T>(values));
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

template <class Output, class T>
TW_INLINE Output narrow(T x) {
    if constexpr (is_same<Output, T>) {
        return x;
    } else {
        return kernel::round_to<Output>(kernel::to_f32(x));
    }
}

template <class Isa, class T, class Output>
void store_as(Rows from, const Matrix& to) {
    const std::int64_t columns = to.columns;
    const std::int64_t stride = to.column_stride;
    const std::int64_t adjacent = stride == 1 ? columns : 0;
    for (std::int64_t row = 0; row < to.rows; ++row) {
        const T* __restrict const values = static_cast<const T*>(from.data) + row * from.stride;
        Output* __restrict const output = static_cast<Output*>(to.data) + row * to.row_stride;
        for (std::int64_t column = 0; column < adjacent; ++column) {
            output[column] = narrow<Output>(values[column]);
        }
        for (std::int64_t column = adjacent; column < columns; ++column) {
            output[column * stride] = narrow<Output>(values[column]);
        }
    }
}

template <class Isa, class T>
void store_rounded(Rows from, const Matrix& to) {
    if (to.dtype == DType::f32) {
        store_as<Isa, T, f32>(from, to);
    } else {
        with_input_type<T>(to.dtype, [&]<class Output>(Output) { store_as<Isa, T, Output>(from, to); });
    }
}

} // namespace tilework::detail::cpu
