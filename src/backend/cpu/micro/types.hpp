// Turns a DType into the type that it names.
#pragma once

#include <cstdint>

#include "tilework/dtype.hpp"
#include "tilework/kernel/isa/small_numbers.hpp"

namespace tilework::detail::cpu {

using kernel::bf16;
using kernel::f16;
using kernel::f32;
using kernel::f64;
using kernel::i32;
using kernel::i8;
using kernel::is_same;
using kernel::lesser;
using kernel::u16;
using kernel::u32;
using kernel::u8;
using i16 = std::int16_t;

/// Besides i32 itself, this leaves u32, in which sums of integers wrap.
template <class T>
inline constexpr DType dtype_of = DType::i32;

#define TILEWORK_NAME_TYPE(name)                                                                             \
    template <>                                                                                              \
    inline constexpr DType dtype_of<kernel::name> = DType::name
TILEWORK_NAME_TYPE(f64);
TILEWORK_NAME_TYPE(f32);
TILEWORK_NAME_TYPE(f16);
TILEWORK_NAME_TYPE(bf16);
TILEWORK_NAME_TYPE(e4m3);
TILEWORK_NAME_TYPE(e5m2);
TILEWORK_NAME_TYPE(e4m3fnuz);
TILEWORK_NAME_TYPE(e5m2fnuz);
TILEWORK_NAME_TYPE(e2m1);
TILEWORK_NAME_TYPE(e8m0);
TILEWORK_NAME_TYPE(i4);
TILEWORK_NAME_TYPE(i8);
TILEWORK_NAME_TYPE(u8);
#undef TILEWORK_NAME_TYPE

/// Calls `visit` with a value of the type that `dtype` names, and returns whether that is one of `Types`.
template <class... Types, class Visit>
TW_INLINE bool with_type(DType dtype, Visit visit) {
    return ((dtype == dtype_of<Types> && (visit(Types{}), true)) || ...);
}

/// The same for the types of B that a micro-kernel with sums of T reads where they lie.
template <class Isa, class T, class Visit>
TW_INLINE void with_input_type(DType dtype, Visit visit) {
    if constexpr (is_same<T, f32> && !requires { typename Isa::A; }) {
        with_type<f32, f16, bf16>(dtype, visit);
    } else {
        visit(T{});
    }
}

template <class Visit>
TW_INLINE bool with_fp8_type(DType dtype, Visit visit) {
    return with_type<kernel::e4m3, kernel::e5m2, kernel::e4m3fnuz, kernel::e5m2fnuz>(dtype, visit);
}

} // namespace tilework::detail::cpu
