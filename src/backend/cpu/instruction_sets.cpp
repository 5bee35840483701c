// Lists the instruction sets and reads TILEWORK_CPU_ISA.
#include "backend/cpu/instruction_sets.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "backend/cpu/features.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::cpu {
namespace {

std::vector<InstructionSet> detect() {
    [[maybe_unused]] const Features has = detect_features();
    return {
#ifdef __x86_64__
        {"amx", has.amx, &amx::routines, &avx512::routines},
        {"avx512_bf16", has.avx512_bf16, &avx512_bf16::routines, &avx512::routines, has.slow_bf16},
        {"avx512_vnni", has.avx512_vnni, &avx512_vnni::routines, &avx512::routines},
        {"avx512", has.avx512, &avx512::routines},
        {"avx_vnni", has.avx_vnni, &avx_vnni::routines, &avx2::routines},
        {"avx2", has.avx2, &avx2::routines},
#elif defined(__aarch64__)
        {"neon_dot", has.neon_dot, &neon_dot::routines, &neon::routines},
        {"neon", true, &neon::routines},
#endif
        {"portable", true, &portable::routines},
    };
}

std::string present_names() {
    std::string names;
    for (const InstructionSet& set : instruction_sets()) {
        if (set.present) {
            names += text(names.empty() ? "" : ", ", set.name);
        }
    }
    return names;
}

} // namespace

std::span<const InstructionSet> instruction_sets() {
    // Never destroyed, so that plans still run in the destructors of other statics.
    static const auto& sets = *new std::vector(detect());
    return sets;
}

const InstructionSet* requested_instruction_set() {
    const char* const request = std::getenv("TILEWORK_CPU_ISA");
    if (request == nullptr || *request == '\0') {
        return nullptr;
    }
    const auto sets = instruction_sets();
    const auto set =
        std::find_if(sets.begin(), sets.end(), [&](const auto& each) { return each.name == request; });
    if (set == sets.end()) {
        throw InvalidArgument(text(
            "TILEWORK_CPU_ISA is '", request,
            "', which is not an instruction set of this build; unset it or use one of: ", present_names()));
    }
    if (!set->present) {
        throw Unsupported(
            text("TILEWORK_CPU_ISA is '", request,
                 "', which this processor lacks or the system does not allow; unset it or use one of: ",
                 present_names()));
    }
    return &*set;
}

bool includes(const InstructionSet& requested, const InstructionSet& set) {
    return requested.base == set.base && &requested <= &set;
}

const InstructionSet& default_instruction_set() {
    if (const InstructionSet* const requested = requested_instruction_set()) {
        return *requested;
    }
    const auto sets = instruction_sets();
    return *std::find_if(sets.begin(), sets.end(), [](const auto& set) { return set.present; });
}

} // namespace tilework::detail::cpu
