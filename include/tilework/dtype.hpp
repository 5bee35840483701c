// Element types and their names.
#pragma once

#include <cstdint>
#include <string_view>

#include "tilework/export.hpp"

namespace tilework {

/// Each operator says which of these it takes.
enum class DType : std::uint8_t {
    f64,
    f32,
    f16,
    bf16,
    e4m3,
    e5m2,
    e4m3fnuz,
    e5m2fnuz,
    e2m1,
    e8m0,
    i4,
    i8,
    u8,
    i32,
    /// Only for indices.
    i64,
};

TILEWORK_API std::string_view name(DType dtype);

TILEWORK_API int size_in_bits(DType dtype);

/// Throws Unsupported for types narrower than a byte.
TILEWORK_API int size_in_bytes(DType dtype);

constexpr bool is_integer(DType dtype) {
    return dtype == DType::i4 || dtype == DType::i8 || dtype == DType::u8 || dtype == DType::i32 ||
           dtype == DType::i64;
}

/// Of either flavour. e8m0, which is only an exponent, is not.
constexpr bool is_fp8(DType dtype) {
    return dtype == DType::e4m3 || dtype == DType::e5m2 || dtype == DType::e4m3fnuz ||
           dtype == DType::e5m2fnuz;
}

/// Takes tilework's spelling ("bf16"), NumPy's ("bfloat16") or PyTorch's ("torch.bfloat16").
TILEWORK_API DType parse_dtype(std::string_view text);

} // namespace tilework
