// The table of element types.
#include "tilework/dtype.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework {
namespace {

struct TypeRow {
    DType dtype;
    int bits;
    /// tilework's name, then NumPy's and PyTorch's.
    std::array<std::string_view, 3> names;
};

// "float" is missing on purpose: it is f64 to NumPy and f32 to PyTorch.
constexpr auto types = std::to_array<TypeRow>({
    {DType::f64, 64, {"f64", "float64", "double"}},
    {DType::f32, 32, {"f32", "float32", "single"}},
    {DType::f16, 16, {"f16", "float16", "half"}},
    {DType::bf16, 16, {"bf16", "bfloat16"}},
    {DType::e4m3, 8, {"e4m3", "float8_e4m3fn"}},
    {DType::e5m2, 8, {"e5m2", "float8_e5m2"}},
    {DType::e4m3fnuz, 8, {"e4m3fnuz", "float8_e4m3fnuz"}},
    {DType::e5m2fnuz, 8, {"e5m2fnuz", "float8_e5m2fnuz"}},
    {DType::e2m1, 4, {"e2m1", "float4_e2m1fn"}},
    {DType::e8m0, 8, {"e8m0", "float8_e8m0fnu"}},
    {DType::i4, 4, {"i4", "int4"}},
    {DType::i8, 8, {"i8", "int8"}},
    {DType::u8, 8, {"u8", "uint8"}},
    {DType::i32, 32, {"i32", "int32"}},
    {DType::i64, 64, {"i64", "int64"}},
});

static_assert(std::ranges::is_sorted(types, {}, &TypeRow::dtype) &&
                  static_cast<std::size_t>(types.back().dtype) + 1 == types.size(),
              "list the types as the enum does");

/// Out of line, so that the dozens of lookups in every call set up no frame for the message.
[[noreturn, gnu::noinline]] void refuse_number(std::size_t index) {
    throw InvalidArgument(detail::text("unknown type number ", index));
}

const TypeRow& row(DType dtype) {
    const auto index = static_cast<std::size_t>(dtype);
    if (index >= types.size()) {
        refuse_number(index);
    }
    return types[index];
}

} // namespace

std::string_view name(DType dtype) {
    return row(dtype).names[0];
}

int size_in_bits(DType dtype) {
    return row(dtype).bits;
}

int size_in_bytes(DType dtype) {
    const int bits = size_in_bits(dtype);
    if (bits % 8 != 0) {
        throw Unsupported(detail::text(name(dtype), " is narrower than a byte"));
    }
    return bits / 8;
}

DType parse_dtype(std::string_view text) {
    std::string_view bare = text == "torch.float" ? "f32" : text;
    for (const std::string_view module : {"torch.", "numpy.", "np.", "ml_dtypes."}) {
        if (bare.starts_with(module)) {
            bare.remove_prefix(module.size());
        }
    }
    std::string known;
    for (const TypeRow& type : types) {
        for (const std::string_view spelling : type.names) {
            if (!bare.empty() && spelling == bare) {
                return type.dtype;
            }
        }
        known += detail::text(known.empty() ? "" : ", ", type.names[0]);
    }
    throw InvalidArgument(detail::text("unknown type '", text, "'; the types are ", known));
}

} // namespace tilework
