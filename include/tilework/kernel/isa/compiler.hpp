// What freestanding code needs from each compiler: qualifiers, fixed-width integers and bit casts.
#pragma once

// TW_INLINE marks code for host and device, TW_DEVICE code for the device alone. Both inline, so no
// copy built for one CPU instruction set is left for the linker to hand to another.
//
// TW_KERNEL opens a kernel of at most `threads` a block. It may use all of a multiprocessor's registers,
// unless a second argument says how many blocks NVIDIA's compiler must leave room for.
// A parameter marked TW_ARGUMENT can be referred to without a copy, which a tensor map needs.
#if defined(__CUDACC__) || defined(__CUDA__) || defined(__HIP__)
#define TW_INLINE inline __attribute__((host, device, always_inline))
#define TW_DEVICE inline __attribute__((device, always_inline))
#ifdef __HIP__
#define TW_KERNEL(threads, ...) __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void
#define TW_ARGUMENT const
#else
#define TW_KERNEL(threads, ...)                                                                              \
    __attribute__((global, launch_bounds(threads, 1 __VA_OPT__(*(__VA_ARGS__))))) void
#define TW_ARGUMENT const __attribute__((grid_constant))
#endif
#define TW_UNROLL _Pragma("unroll")
#define TW_NO_UNROLL _Pragma("unroll 1")
#elif defined(TW_EMULATED_TARGET)
// Code that the host can run has no instruction to trace, and compiles sooner as calls.
#define TW_INLINE inline __attribute__((noinline))
#define TW_DEVICE inline __attribute__((always_inline))
// With even its lambdas inlined, one address tells the whole chain of calls that led to a fault.
#define TW_KERNEL(threads, ...) __attribute__((flatten)) void
#define TW_ARGUMENT const
// The emulator's registers are memory, so unrolling would only lengthen the compilation.
#define TW_UNROLL
#define TW_NO_UNROLL
#else
#define TW_INLINE inline __attribute__((always_inline))
#define TW_DEVICE TW_INLINE
#define TW_UNROLL _Pragma("GCC unroll 256")
#define TW_NO_UNROLL _Pragma("GCC unroll 1")
#endif

namespace tilework::kernel {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i32 = int;
using i64 = long long;

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <bool first, class A, class B>
struct Chosen {
    using Type = A;
};
template <class A, class B>
struct Chosen<false, A, B> {
    using Type = B;
};

template <bool first, class A, class B>
using Choose = typename Chosen<first, A, B>::Type;

template <class To, class From>
TW_INLINE To bit_cast(const From& from) {
    static_assert(sizeof(To) == sizeof(From), "bit_cast needs two types of one size");
    return __builtin_bit_cast(To, from);
}

template <class Integer>
TW_INLINE constexpr Integer divide_up(Integer value, Integer divisor) {
    return (value + divisor - 1) / divisor;
}

template <class Integer>
TW_INLINE constexpr Integer round_up(Integer value, Integer multiple) {
    return divide_up(value, multiple) * multiple;
}

template <class Integer>
TW_INLINE constexpr Integer lesser(Integer x, Integer y) {
    return y < x ? y : x;
}

template <class Integer>
TW_INLINE constexpr Integer greater(Integer x, Integer y) {
    return y > x ? y : x;
}

} // namespace tilework::kernel
