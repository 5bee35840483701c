// The table of instructions.
#include "backend/gpu/instructions.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::Instruction;

struct Row {
    Instruction instruction;
    std::string_view enumerator;
    std::string_view kind;
    /// If its inputs had 16 bits.
    double products_per_clock;
};

constexpr auto rows = std::to_array<Row>({
    {Instruction::none, "none", "none", 0},
    {Instruction::fma, "fma", "fma", 256},
    {Instruction::dot2, "dot2", "dot2", 128},
    {Instruction::dot2_dpp8, "dot2_dpp8", "dot2_dpp8", 128},
    {Instruction::dot4, "dot4", "dot4", 128},
    {Instruction::wmma_repeated, "wmma_repeated", "wmma", 256},
    {Instruction::wmma, "wmma", "wmma", 512},
    {Instruction::mfma_half_k, "mfma_half_k", "mfma", 256},
    {Instruction::mfma, "mfma", "mfma", 512},
    {Instruction::mfma_double_k, "mfma_double_k", "mfma", 2048},
    {Instruction::mfma_scaled, "mfma_scaled", "mfma_scale", 2048},
    {Instruction::mma_sync, "mma_sync", "mma.sync", 1024},
    {Instruction::wgmma, "wgmma", "wgmma", 2048},
});

const Row& row_of(Instruction instruction) {
    return *std::ranges::find(rows, instruction, &Row::instruction);
}

/// As AMD's instructions end.
std::string amd_types(Instruction instruction, std::string_view a, std::string_view b) {
    const auto fp8 = [](std::string_view type) { return type.starts_with("e4") ? "fp8" : "bf8"; };
    if (instruction == Instruction::mfma_scaled) {
        return "f8f6f4";
    }
    if (a.starts_with('e')) {
        return text(fp8(a), "_", fp8(b));
    }
    if (a.ends_with('8')) {
        return kind_name(instruction) == "wmma" ? "iu8" : "i8";
    }
    return std::string(a == "tf32" ? "xf32" : a);
}

std::string mma_sync_name(const kernel::Target& target, int depth, std::string_view a, std::string_view b) {
    const auto ptx = [](std::string_view type) { return type == "i8" ? "s8" : type; };
    const std::string shape =
        text("mma.sync.m", a == "f64" && !target.has_tall_f64_mma() ? 8 : 16, "n8k", depth);
    return a.ends_with("16") ? shape : text(shape, ".", ptx(a), ".", ptx(b));
}

} // namespace

std::string_view kind_name(Instruction instruction) {
    return row_of(instruction).kind;
}

std::string_view enumerator(Instruction instruction) {
    return row_of(instruction).enumerator;
}

double products_per_clock(Instruction instruction, int element_bytes) {
    // Matrix units are a quarter as fast on f64 as on tf32.
    const int slowdown = element_bytes == 8 && instruction != Instruction::fma ? 2 : 1;
    return row_of(instruction).products_per_clock * 2 / element_bytes / slowdown;
}

std::string instruction_name(const kernel::Target& target, const kernel::Atom& atom, int element_bytes,
                             std::string_view a, std::string_view b) {
    const std::string_view kind = kind_name(atom.instruction);
    if (atom.instruction == Instruction::mma_sync) {
        return mma_sync_name(target, atom.depth(), a, b);
    }
    if (kind != "wmma" && !kind.starts_with("mfma")) {
        return std::string(kind);
    }
    const int words = kernel::mfma_operand_words(atom.instruction);
    const int of_atom = kind == "wmma" ? 16 : atom.depth();
    const int depth = words > 0 ? target.family.wave_size / atom.rows() * words * 4 / element_bytes : of_atom;
    const std::string_view float_sum = a == "f64" ? "f64" : "f32";
    return text(kind, "_", a.ends_with('8') ? "i32" : float_sum, "_", atom.rows(), "x", atom.columns(), "x",
                depth, "_", amd_types(atom.instruction, a, b));
}

} // namespace tilework::detail::gpu
