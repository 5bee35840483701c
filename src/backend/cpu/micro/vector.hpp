// Vectors of an instruction set's width: loads that convert, transposes and sums.
//
// Every function in this folder is a template over an instruction set, or always inlines. Each instruction
// set is a type local to its source file, so no instantiation is visible to the linker, which could otherwise
// hand an AVX copy to portable code. For the same reason nothing here calls into the standard library.
#pragma once

#include <cstdint>
#include <utility>

#include "backend/cpu/micro/types.hpp"
#include "backend/cpu/routines.hpp"

namespace tilework::detail::cpu {

template <class T, int Lanes>
struct VectorOf {
    // GCC drops the attribute from an alias of a dependent type.
    typedef T Type __attribute__((vector_size(Lanes * sizeof(T)))); // NOLINT(modernize-use-using)
};

template <class Isa, class T>
inline constexpr int lanes = Isa::vector_bytes / sizeof(T);

template <class Isa, class T>
using Vector = typename VectorOf<T, lanes<Isa, T>>::Type;

template <class T>
inline constexpr int line_elements = cache_line_bytes / sizeof(T);

/// Calls `visit.operator()<count>()`, for a count from 1 to Most.
template <int Most, class Visit>
TW_INLINE void with_count(std::int64_t count, Visit visit) {
    if (count == Most) {
        visit.template operator()<Most>();
    } else if constexpr (Most > 1) {
        with_count<Most - 1>(count, visit);
    }
}

/// What is needed later goes to the second-level cache, and the rest to the first.
enum class Need : std::uint8_t { later, read, write };

/// Requests a cache line. The address may lie outside every object, so it is formed as an integer.
template <Need When = Need::later, class T>
TW_INLINE void prefetch(const T* base, std::int64_t offset) {
    const auto address =
        reinterpret_cast<std::uintptr_t>(base) + static_cast<std::uintptr_t>(offset) * sizeof(T);
    constexpr int locality = When == Need::later ? 2 : 3;
    __builtin_prefetch(reinterpret_cast<const void*>(address), When == Need::write ? 1 : 0, locality);
}

/// Requests `Count` adjacent elements.
template <int Count, class T>
TW_INLINE void prefetch_run(const T* base, std::int64_t offset) {
    TW_UNROLL
    for (int element = 0; element < Count; element += line_elements<T>) {
        prefetch(base, offset + element);
    }
}

template <class T, class Input>
TW_INLINE T convert(Input x) {
    if constexpr (is_same<T, u32> || is_same<T, i32>) {
        return static_cast<T>(x);
    } else {
        return kernel::cast<T>(x);
    }
}

template <class Isa, class T>
TW_INLINE Vector<Isa, T> broadcast(T x) {
    // No arithmetic, for x may be a word of narrower numbers.
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) __attribute__((always_inline)) {
        return Vector<Isa, T>{(static_cast<void>(Lane), x)...};
    }(std::make_integer_sequence<int, lanes<Isa, T>>{});
}

/// The same bits as a vector of T.
template <class Isa, class T, class V>
TW_INLINE Vector<Isa, T> as(V vector) {
    return reinterpret_cast<Vector<Isa, T>>(vector);
}

/// A vector's worth of adjacent elements at any alignment, converted to T.
template <class Isa, class T, class Input>
TW_INLINE Vector<Isa, T> load(const Input* from) {
    Vector<Isa, T> vector;
    if constexpr (is_same<T, Input>) {
        __builtin_memcpy(&vector, from, sizeof(vector));
    } else if constexpr (is_same<T, f32> && requires { Isa::widen(from); }) {
        vector = Isa::widen(from);
    } else if constexpr (sizeof(T) == 4 && requires { Isa::extend(from); }) {
        vector = __builtin_convertvector(as<Isa, i32>(Isa::extend(from)), Vector<Isa, T>);
    } else {
        T values[lanes<Isa, T>];
        for (int lane = 0; lane < lanes<Isa, T>; ++lane) {
            values[lane] = convert<T>(from[lane]);
        }
        vector = load<Isa, T>(values);
    }
    return vector;
}

/// `count` elements that lie `stride` apart, then zeros.
template <class Isa, class T, class Input>
[[gnu::noinline]] Vector<Isa, T> gather(const Input* from, std::int64_t stride, std::int64_t count) {
    Input values[lanes<Isa, T>] = {};
    TW_NO_UNROLL
    for (std::int64_t lane = 0; lane < count; ++lane) {
        values[lane] = from[lane * stride];
    }
    return load<Isa, T>(values);
}

template <class T, class V>
TW_INLINE void store(T* to, const V& vector) {
    __builtin_memcpy(to, &vector, sizeof(vector));
}

/// The vector of `value(lane)`. The compiler vectorises a function that has no branches.
template <class Isa, class T, class Value>
TW_INLINE Vector<Isa, T> each_lane(Value value) {
    T values[lanes<Isa, T>];
    // Unrolled, this would no longer be a loop for the vectoriser to find.
    TW_NO_UNROLL
    for (int lane = 0; lane < lanes<Isa, T>; ++lane) {
        values[lane] = value(lane);
    }
    return load<Isa, T>(values);
}

template <class Isa, class T>
TW_INLINE Vector<Isa, T> magnitudes(Vector<Isa, T> x) {
    using Bits = kernel::Choose<is_same<T, f32>, u32, std::uint64_t>;
    return as<Isa, T>(as<Isa, Bits>(x) & (~Bits{0} >> 1));
}

#ifdef __x86_64__
/// Integer additions may be reordered, and GCC would then keep several steps' products alive and spill sums.
template <class V>
TW_INLINE V in_register(V vector) {
    asm("" : "+v"(vector));
    return vector;
}
#endif

/// Joins the lanes pairwise, always in the same order.
template <class T, int Lanes, class Join>
TW_INLINE T fold_lanes(const typename VectorOf<T, Lanes>::Type& vector, Join join) {
    if constexpr (Lanes == 2) {
        return join(vector[0], vector[1]);
    } else {
        return [&]<int... Lane>(std::integer_sequence<int, Lane...>) __attribute__((always_inline)) {
            return fold_lanes<T, Lanes / 2>(
                join(__builtin_shufflevector(vector, vector, Lane...),
                     __builtin_shufflevector(vector, vector, (Lane + Lanes / 2)...)),
                join);
        }(std::make_integer_sequence<int, Lanes / 2>{});
    }
}

template <class T, int Lanes>
TW_INLINE T sum_lanes(const typename VectorOf<T, Lanes>::Type& vector) {
    return fold_lanes<T, Lanes>(vector, [](auto x, auto y) __attribute__((always_inline)) { return x + y; });
}

/// Where a lane comes from when two rows, `distance` apart in a square, are shuffled into the first or the
/// second `half` of a pair. Inside 16 bytes lanes are interleaved, and beyond them whole blocks change
/// places: each is one instruction on x86 and Arm.
template <class T>
consteval int shuffle_source(int width, int distance, int half, int lane) {
    constexpr int block = 16 / sizeof(T);
    if (distance < block) {
        const int position = lane % block;
        return position % 2 * width + lane - position + half * block / 2 + position / 2;
    }
    return lane / distance % 2 * width + (lane & ~distance) + half * distance;
}

template <class T, int Distance, int Half, class V, int... Lane>
TW_INLINE V shuffle_pair(V x, V y, std::integer_sequence<int, Lane...>) {
    return __builtin_shufflevector(x, y, shuffle_source<T>(sizeof...(Lane), Distance, Half, Lane)...);
}

template <class Isa, class T, int Distance = lanes<Isa, T> / 2>
TW_INLINE void transpose(Vector<Isa, T>* square) {
    constexpr std::make_integer_sequence<int, lanes<Isa, T>> all_lanes;
    TW_UNROLL
    for (int row = 0; row < lanes<Isa, T>; ++row) {
        if ((row & Distance) == 0) {
            const auto x = square[row];
            const auto y = square[row + Distance];
            square[row] = shuffle_pair<T, Distance, 0>(x, y, all_lanes);
            square[row + Distance] = shuffle_pair<T, Distance, 1>(x, y, all_lanes);
        }
    }
    if constexpr (Distance > 1) {
        transpose<Isa, T, Distance / 2>(square);
    }
}

} // namespace tilework::detail::cpu
