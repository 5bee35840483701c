// AMD's matrix instructions, as functions of a whole wave's registers.
//
// They follow AMD's definitions and use neither the kernels' layouts nor the table of targets, so that a
// mistake in either of those shows as a wrong result or a missing instruction.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "backend/emu/formats.hpp"

namespace tilework::detail::emu {

/// Where an element starts: in which lane, and at which bit of that lane's operand.
struct RegisterPosition {
    int lane;
    int bit;

    bool operator==(const RegisterPosition&) const = default;
};

/// A wave's registers of A or of B: lane 0's, then lane 1's, and so on.
struct WaveOperand {
    std::span<const std::uint32_t> registers;
    /// For a scaled instruction, a register of each lane with an e8m0 in its lowest byte.
    std::span<const std::uint32_t> scales = {};
};

/// One instruction on one chip: D = A × B + C, with A of `size`×`depth` and B of `depth`×`size`.
struct AmdMatrixModel {
    enum class Form : std::uint8_t { mfma, scaled_mfma, rdna3_wmma, rdna4_wmma };

    Form form;
    Format a;
    Format b;
    int size;
    int depth;
    bool flushes_subnormals = false;

    [[nodiscard]] constexpr int wave_size() const {
        return form == Form::mfma || form == Form::scaled_mfma ? 64 : 32;
    }
    /// Whether lanes 16 to 31 must hold the same A and B as lanes 0 to 15.
    [[nodiscard]] constexpr bool repeats_operands() const { return form == Form::rdna3_wmma; }

    /// The 32-bit registers of A, or of B, in each lane. A 4-bit operand fills only half of its own.
    [[nodiscard]] constexpr int operand_words() const {
        const int distinct_lanes = repeats_operands() ? wave_size() / 2 : wave_size();
        return size * depth * (form == Form::scaled_mfma ? 8 : width_of(a)) / (32 * distinct_lanes);
    }

    /// The registers of C, or of D, in each lane.
    [[nodiscard]] constexpr int accumulator_words() const {
        return size * size / wave_size() * sum_width_of(a) / 32;
    }

    /// Of A[index][k] or B[k][index], whichever has this format. Where operands repeat, it is the lower of
    /// the two lanes.
    [[nodiscard]] RegisterPosition operand_position(Format format, int index, int k) const;
    [[nodiscard]] RegisterPosition accumulator_position(int row, int column) const;

    /// Adds the product to `sums`, which are laid out as the operands are.
    /// If operands must repeat and do not, it writes nothing and returns the first upper lane that differs.
    [[nodiscard]] std::optional<int> multiply(WaveOperand left, WaveOperand right,
                                              std::span<std::uint32_t> sums) const;
};

/// Finds a builtin such as "__builtin_amdgcn_mfma_f32_16x16x4f32" on a chip such as "gfx942". The codes are
/// those with which some builtins are told the types of A and B. Empty if the chip lacks the instruction, or
/// if AMD's sources disagree on it.
[[nodiscard]] std::optional<AmdMatrixModel>
find_amd_matrix_model(std::string_view builtin, std::string_view chip, int a_code = 0, int b_code = 0);

} // namespace tilework::detail::emu
