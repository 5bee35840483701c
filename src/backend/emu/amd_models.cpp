// Which chips have each of AMD's matrix instructions, where its elements lie, and its arithmetic.
#include "backend/emu/amd_models.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <utility>

namespace tilework::detail::emu {

namespace {

using Form = AmdMatrixModel::Form;
using enum Format;

/// One bit for each generation that has matrix instructions.
enum Generations : std::uint8_t {
    none = 0,
    cdna1 = 1,
    cdna2 = 2,
    cdna3 = 4,
    cdna4 = 8,
    rdna3 = 16,
    rdna4 = 32
};

constexpr int since_cdna3 = cdna3 | cdna4;
constexpr int since_cdna2 = cdna2 | since_cdna3;
constexpr int every_cdna = cdna1 | since_cdna2;

/// A chip's name is its major version, its minor version and a last digit that does not change these
/// instructions, except in gfx90x.
Generations generation_of(std::string_view chip) {
    constexpr std::array<std::pair<std::string_view, Generations>, 7> prefixes{{
        {"gfx908", cdna1},
        {"gfx90a", cdna2},
        {"gfx94", cdna3},
        {"gfx95", cdna4},
        {"gfx11", rdna3},
        {"gfx120", rdna4},
        {"gfx12-generic", rdna4},
    }};
    for (const auto& [prefix, generation] : prefixes) {
        if (chip.starts_with(prefix)) {
            return generation;
        }
    }
    return none;
}

struct Builtin {
    std::string_view name;
    int generations;
    AmdMatrixModel model;
};

constexpr std::string_view builtin_prefix = "__builtin_amdgcn_";

/// With the formats that codes of 0 give, and FP8 as the OCP defines it.
constexpr auto builtins = std::to_array<Builtin>({
    {"mfma_f64_16x16x4f64", since_cdna2, {Form::mfma, f64, f64, 16, 4}},
    {"mfma_f32_16x16x4f32", every_cdna, {Form::mfma, f32, f32, 16, 4}},
    {"mfma_f32_32x32x2f32", every_cdna, {Form::mfma, f32, f32, 32, 2}},
    {"mfma_f32_16x16x8_xf32", cdna3, {Form::mfma, tf32, tf32, 16, 8}},
    {"mfma_f32_32x32x4_xf32", cdna3, {Form::mfma, tf32, tf32, 32, 4}},
    {"mfma_f32_16x16x16f16", every_cdna, {Form::mfma, f16, f16, 16, 16}},
    {"mfma_f32_32x32x8f16", every_cdna, {Form::mfma, f16, f16, 32, 8}},
    {"mfma_f32_16x16x32_f16", cdna4, {Form::mfma, f16, f16, 16, 32}},
    {"mfma_f32_32x32x16_f16", cdna4, {Form::mfma, f16, f16, 32, 16}},
    {"mfma_f32_16x16x8bf16", cdna1 | cdna2, {Form::mfma, bf16, bf16, 16, 8}},
    {"mfma_f32_32x32x4bf16", cdna1 | cdna2, {Form::mfma, bf16, bf16, 32, 4}},
    {"mfma_f32_16x16x16bf16_1k", since_cdna2, {Form::mfma, bf16, bf16, 16, 16}},
    {"mfma_f32_32x32x8bf16_1k", since_cdna2, {Form::mfma, bf16, bf16, 32, 8}},
    {"mfma_f32_16x16x32_bf16", cdna4, {Form::mfma, bf16, bf16, 16, 32}},
    {"mfma_f32_32x32x16_bf16", cdna4, {Form::mfma, bf16, bf16, 32, 16}},
    {"mfma_f32_16x16x32_fp8_fp8", since_cdna3, {Form::mfma, e4m3, e4m3, 16, 32}},
    {"mfma_f32_32x32x16_fp8_fp8", since_cdna3, {Form::mfma, e4m3, e4m3, 32, 16}},
    {"mfma_f32_16x16x32_fp8_bf8", since_cdna3, {Form::mfma, e4m3, e5m2, 16, 32}},
    {"mfma_f32_32x32x16_fp8_bf8", since_cdna3, {Form::mfma, e4m3, e5m2, 32, 16}},
    {"mfma_f32_16x16x32_bf8_fp8", since_cdna3, {Form::mfma, e5m2, e4m3, 16, 32}},
    {"mfma_f32_32x32x16_bf8_fp8", since_cdna3, {Form::mfma, e5m2, e4m3, 32, 16}},
    {"mfma_f32_16x16x32_bf8_bf8", since_cdna3, {Form::mfma, e5m2, e5m2, 16, 32}},
    {"mfma_f32_32x32x16_bf8_bf8", since_cdna3, {Form::mfma, e5m2, e5m2, 32, 16}},
    {"mfma_i32_16x16x16i8", cdna1 | cdna2, {Form::mfma, i8, i8, 16, 16}},
    {"mfma_i32_32x32x8i8", cdna1 | cdna2, {Form::mfma, i8, i8, 32, 8}},
    {"mfma_i32_16x16x32_i8", since_cdna3, {Form::mfma, i8, i8, 16, 32}},
    {"mfma_i32_32x32x16_i8", since_cdna3, {Form::mfma, i8, i8, 32, 16}},
    {"mfma_i32_16x16x64_i8", cdna4, {Form::mfma, i8, i8, 16, 64}},
    {"mfma_i32_32x32x32_i8", cdna4, {Form::mfma, i8, i8, 32, 32}},
    {"mfma_scale_f32_16x16x128_f8f6f4", cdna4, {Form::scaled_mfma, e4m3, e4m3, 16, 128}},
    {"mfma_scale_f32_32x32x64_f8f6f4", cdna4, {Form::scaled_mfma, e4m3, e4m3, 32, 64}},
    {"wmma_f32_16x16x16_f16_w32", rdna3, {Form::rdna3_wmma, f16, f16, 16, 16}},
    {"wmma_f32_16x16x16_bf16_w32", rdna3, {Form::rdna3_wmma, bf16, bf16, 16, 16}},
    {"wmma_i32_16x16x16_iu8_w32", rdna3, {Form::rdna3_wmma, u8, u8, 16, 16}},
    {"wmma_f32_16x16x16_f16_w32_gfx12", rdna4, {Form::rdna4_wmma, f16, f16, 16, 16}},
    {"wmma_f32_16x16x16_bf16_w32_gfx12", rdna4, {Form::rdna4_wmma, bf16, bf16, 16, 16}},
    {"wmma_i32_16x16x16_iu8_w32_gfx12", rdna4, {Form::rdna4_wmma, u8, u8, 16, 16}},
    {"wmma_f32_16x16x16_fp8_fp8_w32_gfx12", rdna4, {Form::rdna4_wmma, e4m3, e4m3, 16, 16}},
    {"wmma_f32_16x16x16_fp8_bf8_w32_gfx12", rdna4, {Form::rdna4_wmma, e4m3, e5m2, 16, 16}},
    {"wmma_f32_16x16x16_bf8_fp8_w32_gfx12", rdna4, {Form::rdna4_wmma, e5m2, e4m3, 16, 16}},
    {"wmma_f32_16x16x16_bf8_bf8_w32_gfx12", rdna4, {Form::rdna4_wmma, e5m2, e5m2, 16, 16}},
});

/// What a builtin's operand of the format `listed` holds on this chip and with this code.
std::optional<Format> actual_format(Form form, Format listed, Generations generation, int code) {
    if (form == Form::scaled_mfma) {
        // Codes 2 and 3 are formats of 6 bits.
        constexpr std::array<std::optional<Format>, 5> by_code{e4m3, e5m2, std::nullopt, std::nullopt, e2m1};
        return by_code.at(code);
    }
    if (listed == u8) {
        return code == 0 ? u8 : i8;
    }
    if (generation == cdna3 && (listed == e4m3 || listed == e5m2)) {
        return listed == e4m3 ? e4m3fnuz : e5m2fnuz;
    }
    return listed;
}

constexpr int largest_size = 32;
constexpr int largest_operand = 2048;

/// The elements of K that share a scale.
constexpr int scale_block = 32;

double value_of_scale(std::uint32_t word) {
    const int code = static_cast<int>(word & 0xffU);
    return code == 0xff ? NAN : std::ldexp(1.0, code - 127);
}

/// Puts element (index, k) at `k * size + index`.
void gather(const AmdMatrixModel& model, Format format, WaveOperand operand, std::span<double> elements) {
    const int lane_bits = 32 * model.operand_words();
    const double smallest_normal = format == f16 ? 0x1p-14 : 0x1p-126;
    for (int k = 0; k < model.depth; ++k) {
        // The next row of A, or column of B, is always in the next lane.
        const auto [first_lane, bit] = model.operand_position(format, 0, k);
        for (int index = 0; index < model.size; ++index) {
            double value = read_element(format, operand.registers, (first_lane + index) * lane_bits + bit);
            if (model.flushes_subnormals && std::abs(value) < smallest_normal) {
                value = std::copysign(0.0, value);
            }
            if (model.form == Form::scaled_mfma) {
                value *= value_of_scale(operand.scales[index + model.size * (k / scale_block)]);
            }
            elements[k * model.size + index] = value;
        }
    }
}

std::optional<int> first_unrepeated_lane(const AmdMatrixModel& model,
                                         std::span<const std::uint32_t> registers) {
    const auto middle = registers.begin() + std::ssize(registers) / 2;
    const auto differing = std::mismatch(middle, registers.end(), registers.begin()).first;
    if (differing == registers.end()) {
        return std::nullopt;
    }
    return static_cast<int>(differing - registers.begin()) / model.operand_words();
}

} // namespace

RegisterPosition AmdMatrixModel::operand_position(Format format, int index, int k) const {
    // K is dealt to the groups of `size` lanes in runs, of at most 64 bits on RDNA4 and 128 by MFMA.
    const int groups = repeats_operands() ? 1 : wave_size() / size;
    const int longest_run = (form == Form::rdna4_wmma ? 64 : 128) / width_of(format);
    const int run = repeats_operands() ? depth : std::min(depth / groups, longest_run);
    const int slot = run * (k / (run * groups)) + k % run;
    return {index + size * (k / run % groups), slot * width_of(format)};
}

RegisterPosition AmdMatrixModel::accumulator_position(int row, int column) const {
    // Rows are dealt to the groups of `size` lanes in runs too: of 1 on RDNA3 and for f64, of 8 on RDNA4, and
    // otherwise of 4.
    const int groups = wave_size() / size;
    const int long_run = form == Form::rdna4_wmma ? 8 : 4;
    const int run = form == Form::rdna3_wmma || a == f64 ? 1 : long_run;
    const int slot = run * (row / (run * groups)) + row % run;
    return {column + size * (row / run % groups), slot * sum_width_of(a)};
}

std::optional<int> AmdMatrixModel::multiply(WaveOperand left, WaveOperand right,
                                            std::span<std::uint32_t> sums) const {
    if (repeats_operands()) {
        for (const WaveOperand& operand : {left, right}) {
            if (const auto lane = first_unrepeated_lane(*this, operand.registers)) {
                return lane;
            }
        }
    }
    // AMD does not define the order of the sum. In f64 every narrower product is exact, and the result is
    // rounded once.
    std::array<double, largest_operand> of_a;
    std::array<double, largest_operand> of_b;
    gather(*this, a, left, of_a);
    gather(*this, b, right, of_b);
    const int words = accumulator_words();
    for (int row = 0; row < size; ++row) {
        std::array<double, largest_size> products{};
        for (int k = 0; k < depth; ++k) {
            const double factor = of_a[k * size + row];
            for (int column = 0; column < size; ++column) {
                products[column] += factor * of_b[k * size + column];
            }
        }
        const auto [first_lane, bit] = accumulator_position(row, 0);
        for (int column = 0; column < size; ++column) {
            add_to_sum(a, &sums[(first_lane + column) * words + bit / 32], products[column]);
        }
    }
    return std::nullopt;
}

std::optional<AmdMatrixModel> find_amd_matrix_model(std::string_view builtin, std::string_view chip,
                                                    int a_code, int b_code) {
    if (!builtin.starts_with(builtin_prefix)) {
        return std::nullopt;
    }
    const Generations generation = generation_of(chip);
    const auto* known = std::ranges::find(builtins, builtin.substr(builtin_prefix.size()), &Builtin::name);
    if (known == builtins.end() || (known->generations & generation) == 0) {
        return std::nullopt;
    }
    AmdMatrixModel model = known->model;
    const std::optional<Format> a = actual_format(model.form, model.a, generation, a_code);
    const std::optional<Format> b = actual_format(model.form, model.b, generation, b_code);
    // For two 4-bit operands, hip-fpsan and rocjitsu give different orders of K.
    if (!a || !b || (a == e2m1 && b == e2m1)) {
        return std::nullopt;
    }
    model.a = *a;
    model.b = *b;
    model.flushes_subnormals = generation == cdna2 && width_of(model.a) == 16;
    return model;
}

} // namespace tilework::detail::emu
