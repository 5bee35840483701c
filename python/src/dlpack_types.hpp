// Translates between tilework's tensors and DLPack's.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include <dlpack.h>

#include "framework.hpp"

namespace tilework::python {

struct ElementType {
    DType dtype;
    DLDataTypeCode code;
    /// The name that NumPy (with ml_dtypes) has. PyTorch and CuPy share those of whole bytes.
    const char* name;
};

inline constexpr auto element_types = std::to_array<ElementType>({
    {DType::f64, kDLFloat, "float64"},
    {DType::f32, kDLFloat, "float32"},
    {DType::f16, kDLFloat, "float16"},
    {DType::bf16, kDLBfloat, "bfloat16"},
    {DType::e4m3, kDLFloat8_e4m3fn, "float8_e4m3fn"},
    {DType::e5m2, kDLFloat8_e5m2, "float8_e5m2"},
    {DType::e4m3fnuz, kDLFloat8_e4m3fnuz, "float8_e4m3fnuz"},
    {DType::e5m2fnuz, kDLFloat8_e5m2fnuz, "float8_e5m2fnuz"},
    {DType::e8m0, kDLFloat8_e8m0fnu, "float8_e8m0fnu"},
    {DType::e2m1, kDLFloat4_e2m1fn, "float4_e2m1fn"},
    {DType::i4, kDLInt, "int4"},
    {DType::i8, kDLInt, "int8"},
    {DType::u8, kDLUInt, "uint8"},
    {DType::i32, kDLInt, "int32"},
    {DType::i64, kDLInt, "int64"},
});

/// What a filter may hold besides, each with the type that it is viewed as.
inline constexpr auto filter_types = std::to_array<ElementType>({
    {DType::u8, kDLBool, "bool"},
    {DType::i32, kDLUInt, "uint32"},
});

/// The type of an argument's elements, which `matches`. Nothing if the argument may have no such type.
template <class Predicate>
std::optional<DType> find_dtype(const Argument& argument, Predicate matches) {
    if (const auto* type = std::ranges::find_if(element_types, matches); type != element_types.end()) {
        return type->dtype;
    }
    const auto* type = std::ranges::find_if(filter_types, matches);
    if (argument.filter_type == nullptr || type == filter_types.end()) {
        return std::nullopt;
    }
    *argument.filter_type = type->name;
    return type->dtype;
}

/// Of an array that is to be made. Throws Unsupported for the 4-bit types.
const ElementType& result_type(DType dtype);

/// 4-bit elements that have the low half of a byte each, as in ml_dtypes. `bytes` has strides in bytes.
Tensor one_in_each_byte(const Tensor& bytes, DType dtype);

/// `length` 4-bit elements along `axis` of `bytes`, which must be contiguous.
Tensor two_in_each_byte(const Tensor& bytes, DType dtype, int axis, std::int64_t length,
                        const Argument& argument);

/// `argument` is the array that `source` describes, and `flags` are those of its capsule.
Device from_dlpack(DLDevice source, const Argument& argument);
Tensor from_dlpack(const DLTensor& source, const Argument& argument, std::uint64_t flags = 0);

/// Of the memory that the device works in.
DLDeviceType dlpack_device_type(Device device);

} // namespace tilework::python
