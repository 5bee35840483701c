// Inputs reduced from public bug reports on other GEMM libraries.
#include <sys/mman.h>

#include <array>

#include "gemm/product.hpp"
#include "support/device_test.hpp"
#include "support/far_rows.hpp"
#include "support/numbers.hpp"

namespace tilework::test {
namespace {

double row_number(std::int64_t row, std::int64_t /*column*/) {
    return static_cast<double>(row + 1);
}

using KnownFaults = DeviceTest<>;

TEST_P(KnownFaults, APoisonedOutputIsWritten) {
    // The report was about gfx950.
    const bool is_spared = on_emulator() && describe(device()).target != "gfx950";
    for (const std::int64_t size : {128, is_spared ? 256 : 512}) {
        EXPECT_TRUE(Product(device(), {.m = size, .n = size, .k = size, .data = Data::reals}).runs_right());
    }
}

TEST_P(KnownFaults, OffsetsPassThirtyTwoBits) {
    const FarRows memory(device(), DType::f16);
    const GuardedMatrix square(device(), DType::f16, 16, 16, all(1));
    const GuardedMatrix d(device(), DType::f16, 5, 16);
    gemm(memory.fill(0, all(1)), square.tensor(), d.tensor());
    EXPECT_TRUE(d.holds(all(16)));

    // The same for B, an operand and D, aligned and not.
    const GuardedMatrix a(device(), DType::f16, 5, 5, all(1));
    for (const std::int64_t shift : {0, 1}) {
        const Tensor b = memory.fill(shift, row_number);
        const Tensor c = memory.fill(256 + shift, row_number);
        gemm(a.tensor(), b, memory.fill(512 + shift, all(not_a_number)), {.beta = 1, .c = c});
        for (std::int64_t row = 0; row < FarRows::rows; ++row) {
            for (std::int64_t column = 0; column < FarRows::columns; ++column) {
                ASSERT_EQ(memory.at(512 + shift, row, column), 15 + row_number(row, column));
            }
        }
    }
}

TEST_P(KnownFaults, OffsetsOfBytesPassThirtyTwoBits) {
    const FarRows memory(device(), DType::i8);
    const GuardedMatrix b(device(), DType::i8, 16, 16, all(1));
    const GuardedMatrix d(device(), DType::i32, 5, 16);
    gemm(memory.fill(0, all(1)), b.tensor(), d.tensor());
    EXPECT_TRUE(d.holds(all(16)));
}

TEST_P(KnownFaults, TheLastElementOfKCounts) {
    constexpr std::int64_t k = 4097;
    for (const DType type : input_types(DType::f16)) {
        const GuardedMatrix a(device(), type, 256, k,
                              [](auto, auto column) { return column == k - 1 ? 1 : 0; });
        const GuardedMatrix b(device(), type, k, 256, all(1));
        const GuardedMatrix d(device(), type, 256, 256);
        checked_gemm(a, b, d);
        EXPECT_TRUE(d.holds(all(1)));
    }
}

TEST_P(KnownFaults, ZeroBetaDoesNotReadC) {
    for (const DType type : input_types(DType::bf16)) {
        for (const int size : {1, 64}) {
            const GuardedMatrix ones(device(), type, size, size, all(1));
            const GuardedMatrix c(device(), type, size, size, all(not_a_number));
            const GuardedMatrix d(device(), type, size, size);
            checked_gemm(ones, ones, d, {.beta = 0, .c = c.tensor()});
            EXPECT_TRUE(d.holds(all(size)));
        }
    }
}

TEST_P(KnownFaults, ZeroBetaDoesNotReadCInFp8) {
    const GuardedMatrix ones(device(), DType::e4m3, 64, 64, all(1));
    const GuardedMatrix c(device(), DType::bf16, 64, 64, all(not_a_number));
    const GuardedMatrix d(device(), DType::bf16, 64, 64);
    checked_gemm(ones, ones, d, {.beta = 0, .c = c.tensor()});
    EXPECT_TRUE(d.holds(all(64)));
    if (on_real_gpu()) {
        return;
    }

    // Here even a read whose value is dropped would fault.
    constexpr std::size_t bytes = 64 * 64 * sizeof(std::uint16_t);
    void* unreadable = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(unreadable, MAP_FAILED);
    d.reset();
    checked_gemm(ones, ones, d, {.beta = 0, .c = Tensor(unreadable, DType::bf16, {64, 64}, device())});
    EXPECT_TRUE(d.holds(all(64)));
    munmap(unreadable, bytes);
}

TEST_P(KnownFaults, Fp8PlusAMatrixIsOneLaunch) {
    const Product product(device(), {.m = 160,
                                     .n = 144,
                                     .k = 128,
                                     .input = own_e4m3(device()),
                                     .output = DType::bf16,
                                     .operand_type = DType::bf16,
                                     .b = by_columns,
                                     .shorthands = Shorthands{.beta = 1},
                                     .scale_a = per_tensor,
                                     .scale_b = per_tensor});
    EXPECT_TRUE(product.runs_right());
    if (!on_cpu()) {
        EXPECT_EQ(product.plan().compile().size(), 1U) << to_string(product.plan());
    }
}

TEST_P(KnownFaults, TheOutputsScaleIsApplied) {
    const GuardedMatrix ones(device(), DType::e4m3, 16, 16, all(1));
    const GuardedMatrix d(device(), DType::e4m3, 16, 16);
    checked_gemm(ones, ones, d, {.scale_d = 0.5});
    EXPECT_TRUE(d.holds(all(8)));
}

TEST_P(KnownFaults, PairsOfByteProductsDoNotSaturate) {
    const GuardedMatrix a(device(), DType::u8, 1, 2, all(255));
    const GuardedMatrix b(device(), DType::i8, 2, 1, all(127));
    const GuardedMatrix d(device(), DType::i32, 1, 1);
    checked_gemm(a, b, d);
    EXPECT_TRUE(d.holds(all(64770)));
}

TEST_P(KnownFaults, AnEmptyGroupIsWrittenAndNoGroupReadsItsNeighbour) {
    const auto expect_sums = [&](int first, double last_value) {
        const auto value = [&](std::int64_t inner) { return inner < first ? 1 : last_value; };
        const GuardedMatrix a(device(), DType::bf16, 16, 32, [&](auto, auto inner) { return value(inner); });
        const GuardedMatrix b(device(), DType::bf16, 32, 16, [&](auto inner, auto) { return value(inner); });
        const GuardedMatrix offsets(device(), DType::i32, 1, 3,
                                    [&](auto, auto group) { return group < 2 ? first : 32; });
        const GuardedMatrix d(device(), DType::bf16, 16, 16, nullptr, {}, {3});
        grouped_gemm(a.tensor(), b.tensor(), offsets.vector(), d.tensor());
        const std::array<double, 3> sums = {static_cast<double>(first), 0, (32 - first) * last_value};
        EXPECT_TRUE(d.holds([&](auto row, auto) { return sums[row / 16]; }));
    };
    expect_sums(16, 1);
    expect_sums(17, not_a_number);
}

TEST_P(KnownFaults, AnEmptyKStillRunsTheEpilogue) {
    for (const DType type : input_types(DType::f16)) {
        const GuardedMatrix c(device(), type, 2, 2, all(1));
        const GuardedMatrix d(device(), type, 2, 2);
        gemm(Tensor(nullptr, type, {2, 0}, device()), Tensor(nullptr, type, {0, 2}, device()), d.tensor(),
             {.beta = 3, .c = c.tensor()});
        EXPECT_TRUE(d.holds(all(3)));
    }
}

TEST_P(KnownFaults, ViewsMayStartAnywhereInABuffer) {
    for (const int offset : {1, 2, 4}) {
        // Each of the four tensors alone, then all of them.
        for (const unsigned shifted : {0b0001U, 0b0010U, 0b0100U, 0b1000U, 0b1111U}) {
            const auto place = [&](unsigned bit) {
                return Placement{.offset = (shifted >> bit & 1U) != 0 ? offset : 0};
            };
            const GuardedMatrix a(device(), DType::f16, 64, 64, all(1), place(0));
            const GuardedMatrix b(device(), DType::f16, 64, 64, all(1), place(1));
            const GuardedMatrix bias(device(), DType::f16, 1, 64, all(1), place(2));
            const GuardedMatrix d(device(), DType::f16, 64, 64, nullptr, place(3));
            checked_gemm(a, b, d, {.bias = bias.vector()});
            EXPECT_TRUE(d.holds(all(65))) << "offset " << offset << ", tensors " << shifted;
        }
    }
}

TEST_P(KnownFaults, F32IsNeverNarrowedToTf32) {
    const GuardedMatrix a(device(), DType::f32, 1, 1, all(1024.5));
    const GuardedMatrix b(device(), DType::f32, 1, 1, all(1));
    const GuardedMatrix d(device(), DType::f32, 1, 1);
    checked_gemm(a, b, d);
    EXPECT_TRUE(d.holds(all(1024.5)));
}

TEST_P(KnownFaults, SubnormalInputsCountUnlessThePlanSaysOtherwise) {
    const GuardedMatrix a(device(), DType::f16, 16, 16, all(0x1p-24));
    const GuardedMatrix b(device(), DType::f16, 16, 16, all(1024));
    const GuardedMatrix d(device(), DType::f16, 16, 16);
    const Plan plan = plan_gemm(a.tensor(), b.tensor(), d.tensor());
    plan.run();
    if (to_string(plan).find("subnormal 16-bit inputs as zero") != std::string::npos) {
        EXPECT_TRUE(d.holds(all(0)));
        gemm(a.tensor(), b.tensor(), d.tensor(), {.kernel = "fma"});
    }
    EXPECT_TRUE(d.holds(all(0x1p-10)));
}

// On their way these sums need more digits than bf16 has, and pass f16's largest number.
TEST_P(KnownFaults, SumsAreWiderThanTheirInputs) {
    constexpr std::int64_t k = 8193;
    for (const DType type : {DType::f16, DType::bf16}) {
        const GuardedMatrix a(device(), type, 16, k,
                              [](auto, auto inner) { return inner < k / 2 ? 255 : -255; });
        const GuardedMatrix b(device(), type, k, 16, all(1));
        const GuardedMatrix d(device(), type, 16, 16);
        checked_gemm(a, b, d);
        EXPECT_TRUE(d.holds(all(-255)));
    }
}

// Padding that is multiplied by zero, not replaced by it, would turn these into NaN or spread them.
TEST_P(KnownFaults, InfinitiesAndNanStayInTheirOwnRowAndColumn) {
    for (const DType type : input_types(DType::f16)) {
        const auto a_value = [](std::int64_t row, std::int64_t) { return row == 32 ? infinity : 1; };
        const auto b_value = [](std::int64_t, std::int64_t column) { return column == 3 ? not_a_number : 1; };
        const GuardedMatrix a(device(), type, 33, 19, a_value);
        const GuardedMatrix b(device(), type, 19, 35, b_value);
        const GuardedMatrix d(device(), type, 33, 35);
        checked_gemm(a, b, d);
        EXPECT_TRUE(
            d.holds([&](auto row, auto column) { return 19 * a_value(row, 0) * b_value(0, column); }));
    }
}

TW_ON_EVERY_DEVICE(KnownFaults, std::vector{Plain{}});

} // namespace
} // namespace tilework::test
