// The C API's tensor is DLPack's, field for field and code for code.
#include <array>
#include <cstddef>

#include <dlpack.h>
#include <gmock/gmock.h>

#include "tilework/tilework.h"

namespace {

#define SAME_FIELD(Ours, Theirs, field)                                                                      \
    static_assert(offsetof(Ours, field) == offsetof(Theirs, field) &&                                        \
                  sizeof(Ours::field) == sizeof(Theirs::field))

static_assert(sizeof(tilework_tensor) == sizeof(DLTensor));
static_assert(alignof(tilework_tensor) == alignof(DLTensor));
SAME_FIELD(tilework_tensor, DLTensor, data);
SAME_FIELD(tilework_tensor, DLTensor, device);
SAME_FIELD(tilework_tensor, DLTensor, ndim);
SAME_FIELD(tilework_tensor, DLTensor, dtype);
SAME_FIELD(tilework_tensor, DLTensor, shape);
SAME_FIELD(tilework_tensor, DLTensor, strides);
SAME_FIELD(tilework_tensor, DLTensor, byte_offset);
SAME_FIELD(tilework_device, DLDevice, device_type);
SAME_FIELD(tilework_device, DLDevice, device_id);
SAME_FIELD(tilework_dtype, DLDataType, code);
SAME_FIELD(tilework_dtype, DLDataType, bits);
SAME_FIELD(tilework_dtype, DLDataType, lanes);

static_assert(std::to_array<int>({TILEWORK_INT, TILEWORK_UINT, TILEWORK_FLOAT, TILEWORK_BFLOAT}) ==
              std::to_array<int>({kDLInt, kDLUInt, kDLFloat, kDLBfloat}));

const tilework_tensor* view(const DLTensor& tensor) {
    return reinterpret_cast<const tilework_tensor*>(&tensor);
}

/// The refusal of a product of this with an f64 on the CPU, which names the type or device that was read.
std::string refusal_for(DLDataType dtype, DLDevice device = {kDLCPU, 0}) {
    std::int64_t extent = 2;
    std::array<double, 5> memory{};
    const DLTensor a{&memory[0], {kDLCPU, 0}, 1, {kDLFloat, 64, 1}, &extent, nullptr, 0};
    const DLTensor b{&memory[2], device, 1, dtype, &extent, nullptr, 0};
    const DLTensor d{&memory[4], {kDLCPU, 0}, 0, {kDLFloat, 64, 1}, nullptr, nullptr, 0};
    return tilework_gemm(view(a), view(b), view(d), nullptr) == TILEWORK_OK ? "none" : tilework_last_error();
}

TEST(DlPack, EachTypeCodeMeansTheSameType) {
    const std::vector<std::pair<DLDataType, std::string>> types = {
        {{kDLFloat, 32, 1}, "f32"},
        {{kDLFloat, 16, 1}, "f16"},
        {{kDLBfloat, 16, 1}, "bf16"},
        {{kDLFloat8_e4m3fn, 8, 1}, "e4m3"},
        {{kDLFloat8_e5m2, 8, 1}, "e5m2"},
        {{kDLFloat8_e4m3fnuz, 8, 1}, "e4m3fnuz"},
        {{kDLFloat8_e5m2fnuz, 8, 1}, "e5m2fnuz"},
        {{kDLFloat8_e8m0fnu, 8, 1}, "e8m0"},
        {{kDLFloat4_e2m1fn, 4, 1}, "e2m1"},
        {{kDLInt, 4, 1}, "i4"},
        {{kDLInt, 8, 1}, "i8"},
        {{kDLUInt, 8, 1}, "u8"},
        {{kDLInt, 32, 1}, "i32"},
    };
    for (const auto& [dtype, name] : types) {
        EXPECT_THAT(refusal_for(dtype), testing::HasSubstr("a is f64 and b is " + name + ";"));
    }
    // The IEEE-like e4m3, which has infinities, is another type than OCP's.
    EXPECT_THAT(refusal_for({kDLFloat8_e4m3, 8, 1}), testing::HasSubstr("b has the type code 8"));
}

TEST(DlPack, EachDeviceTypeMeansTheSameMemory) {
    constexpr DLDataType f64{kDLFloat, 64, 1};
    for (const DLDeviceType host : {kDLCPU, kDLCUDAHost, kDLROCMHost}) {
        EXPECT_EQ(refusal_for(f64, {host, 0}), "none");
    }
    EXPECT_THAT(refusal_for(f64, {kDLCUDA, 1}), testing::HasSubstr("b is on cuda:1"));
    EXPECT_THAT(refusal_for(f64, {kDLCUDAManaged, 0}), testing::HasSubstr("b is on cuda:0"));
    EXPECT_THAT(refusal_for(f64, {kDLROCM, 2}), testing::HasSubstr("b is on hip:2"));
    EXPECT_THAT(refusal_for(f64, {kDLVulkan, 0}), testing::HasSubstr("b has the device_type 7"));
}

} // namespace
