// What the emulator knows of each chip. It does not ask the table of targets, so a wrong row shows.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tilework::detail::emu {

inline constexpr int bank_bytes = 4;

/// How shared memory serves one kind of access. Only the lanes of one phase can conflict.
struct BankRule {
    int banks;
    /// A bit for each lane.
    std::vector<std::uint64_t> phases;
};

struct Chip {
    explicit Chip(std::string_view chip_name);

    [[nodiscard]] const BankRule& bank_rule(bool writes, int bytes) const;

    /// Fails unless `present`.
    void require(bool present, std::string_view instruction) const {
        if (!present) {
            lacks(instruction);
        }
    }
    [[noreturn]] void lacks(std::string_view instruction) const;

    std::string_view name;
    int wave_size;
    /// cp.async, ldmatrix and mma.sync.
    bool is_nvidia;
    /// 90 for sm_90a, and 0 for AMD's.
    int compute_capability;
    /// Also stmatrix, TMA, transaction counts and dependent launch, which all came with them.
    bool has_clusters;
    bool has_wgmma;
    bool has_dpp8;
    /// RDNA3 replaced it with another instruction.
    bool has_signed_dot4;

private:
    /// For accesses of up to 4 bytes, of 8 and of 16.
    std::vector<BankRule> reads_;
    std::vector<BankRule> writes_;
};

} // namespace tilework::detail::emu
