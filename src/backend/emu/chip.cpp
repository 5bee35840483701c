// Tells chips apart by the generation in their names.
#include "backend/emu/chip.hpp"

#include <string>

#include "backend/emu/fault.hpp"

namespace tilework::detail::emu {
namespace {

/// Neighbouring lanes, as many as fill the banks once.
BankRule in_order(int wave_size, int banks, int bytes) {
    const int lanes = banks * bank_bytes / bytes;
    BankRule rule{banks, {}};
    for (int first = 0; first < wave_size; first += lanes) {
        rule.phases.push_back(~std::uint64_t{0} >> (64 - lanes) << first);
    }
    return rule;
}

/// `phases` are those of lanes 0 to 31, and a wave of 64 repeats them.
BankRule interleaved(int wave_size, int banks, std::initializer_list<std::uint64_t> phases) {
    BankRule rule{banks, {}};
    for (int first = 0; first < wave_size; first += 32) {
        for (const std::uint64_t phase : phases) {
            rule.phases.push_back(phase << first);
        }
    }
    return rule;
}

} // namespace

Chip::Chip(std::string_view chip_name)
    : name(chip_name), wave_size(name.starts_with("gfx9") ? 64 : 32), is_nvidia(!name.starts_with("gfx")),
      compute_capability(is_nvidia ? std::stoi(std::string(name.substr(name.find('_') + 1))) : 0),
      has_clusters(compute_capability >= 90), has_wgmma(name == "sm_90a"), has_dpp8(name.starts_with("gfx1")),
      has_signed_dot4(name.starts_with("gfx9") || name.starts_with("gfx10")) {
    for (const int bytes : {4, 8, 16}) {
        writes_.push_back(in_order(wave_size, 32, bytes));
    }
    reads_ = writes_;
    if (name.starts_with("gfx95")) {
        // ds_read_b128 serves lanes 0-3, 12-15 and 20-27, then the others.
        reads_[1] = in_order(wave_size, 64, 8);
        reads_[2] = interleaved(wave_size, 64, {0x0ff0f00f, 0xf00f0ff0});
    } else if (!is_nvidia && !name.starts_with("gfx12")) {
        // ds_read_b128 serves lanes 0-3 with 20-23, 4-7 with 16-19, 8-11 with 28-31, and 12-15 with 24-27.
        reads_[2] = interleaved(wave_size, 32, {0x00f0000f, 0x000f00f0, 0xf0000f00, 0x0f00f000});
    }
}

const BankRule& Chip::bank_rule(bool writes, int bytes) const {
    return (writes ? writes_ : reads_)[bytes / 8];
}

void Chip::lacks(std::string_view instruction) const {
    fail(name, " has no instruction ", instruction);
}

} // namespace tilework::detail::emu
