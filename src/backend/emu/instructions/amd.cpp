// AMD's builtins: hands a wave's registers to the matrix models, and does dot products and DPP8.
#include <array>
#include <cstring>

#include "backend/emu/amd_models.hpp"
#include "backend/emu/instructions/instructions.hpp"

namespace tilework::detail::emu {
namespace {

constexpr std::string_view builtin_prefix = "__builtin_amdgcn_";

/// Of any operand, in one lane.
constexpr std::size_t most_words = 16;

struct Permutation {
    u32 value;
    u32 selector;
    u32* result;
};

} // namespace

void amd_matrix(Thread& thread, const char* builtin, const kernel::isa::AmdOperands* operands) {
    using kernel::isa::AmdOperands;
    if (!thread.cluster->gather(thread, builtin, operands)) {
        return;
    }
    const std::string_view name = std::string_view(builtin).substr(builtin_prefix.size());
    const std::optional<AmdMatrixModel> model = find_amd_matrix_model(
        builtin, thread.chip().name, operands->modifiers.a_code, operands->modifiers.b_code);
    if (!model) {
        thread.chip().lacks(name);
    }
    const std::size_t operand_words = model->operand_words();
    const std::size_t sum_words = model->accumulator_words();
    const std::size_t lanes = thread.warp->lanes.size();
    std::array<u32, max_wave_size * most_words> a;
    std::array<u32, max_wave_size * most_words> b;
    std::array<u32, max_wave_size * most_words> sums;
    std::array<u32, max_wave_size> a_scales;
    std::array<u32, max_wave_size> b_scales;
    for (const Thread& lane : thread.warp->lanes) {
        const auto& given = thread.warp->operands<AmdOperands>(lane.lane);
        if (given.operand_bytes / sizeof(u32) != operand_words ||
            given.sum_bytes / sizeof(u32) != sum_words) {
            fail(name, " takes operands of ", operand_words, " registers and sums of ", sum_words, ", not ",
                 given.operand_bytes / sizeof(u32), " and ", given.sum_bytes / sizeof(u32));
        }
        std::memcpy(&a[lane.lane * operand_words], given.a, given.operand_bytes);
        std::memcpy(&b[lane.lane * operand_words], given.b, given.operand_bytes);
        std::memcpy(&sums[lane.lane * sum_words], given.sums, given.sum_bytes);
        a_scales[lane.lane] = given.modifiers.a_scale;
        b_scales[lane.lane] = given.modifiers.b_scale;
    }
    if (const std::optional<int> lane = model->multiply({{a.data(), lanes * operand_words}, a_scales},
                                                        {{b.data(), lanes * operand_words}, b_scales},
                                                        {sums.data(), lanes * sum_words})) {
        fail(name, " needs the same operands in both halves of the wave, and those of lane ", *lane,
             " differ");
    }
    for (const Thread& lane : thread.warp->lanes) {
        const auto& given = thread.warp->operands<AmdOperands>(lane.lane);
        std::memcpy(given.sums, &sums[lane.lane * sum_words], given.sum_bytes);
    }
    thread.launch().count(name);
}

float fdot2(Thread& thread, u32 a, u32 b, float sum) {
    static const float* const values = values_of(Format::f16);
    thread.chip().require(!thread.chip().is_nvidia, "fdot2");
    if (thread.lane == 0) {
        thread.launch().count("fdot2");
    }
    return values[a & 0xffffU] * values[b & 0xffffU] + values[a >> 16] * values[b >> 16] + sum;
}

u32 dot4(Thread& thread, u32 a, u32 b, u32 sum, bool is_signed) {
    const char* name = is_signed ? "sdot4" : "udot4";
    thread.chip().require(is_signed ? thread.chip().has_signed_dot4 : !thread.chip().is_nvidia, name);
    if (thread.lane == 0) {
        thread.launch().count(name);
    }
    const Format format = is_signed ? Format::i8 : Format::u8;
    for (int bit = 0; bit < 32; bit += 8) {
        add_to_sum(format, &sum, read_element(format, {&a, 1}, bit) * read_element(format, {&b, 1}, bit));
    }
    return sum;
}

u32 mov_dpp8(Thread& thread, u32 value, u32 selector) {
    constexpr const char* name = "mov_dpp8";
    constexpr int group = 8;
    constexpr int selector_bits = 3;
    thread.chip().require(thread.chip().has_dpp8, name);
    u32 result = 0;
    const Permutation own{value, selector, &result};
    if (thread.cluster->gather(thread, name, &own)) {
        const Warp& warp = *thread.warp;
        for (int lane = 0; lane < std::ssize(warp.lanes); ++lane) {
            const auto& mine = warp.operands<Permutation>(lane);
            const auto source = static_cast<int>(mine.selector >> (lane % group * selector_bits)) % group;
            *mine.result = warp.operands<Permutation>(lane / group * group + source).value;
        }
        thread.launch().count(name);
    }
    return result;
}

} // namespace tilework::detail::emu
