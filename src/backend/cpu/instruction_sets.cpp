// Detects instruction sets and reads TILEWORK_CPU_ISA.
#include "backend/cpu/instruction_sets.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::cpu {
namespace {

#ifdef __x86_64__
/// Clang 16's __builtin_cpu_supports does not know this one.
bool has_f16c() {
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
}
#endif

std::vector<InstructionSet> detect() {
    std::vector<InstructionSet> sets;
#ifdef __x86_64__
    __builtin_cpu_init();
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
    const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                            __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                            __builtin_cpu_supports("avx512vl");
    sets.push_back({"avx512", has_avx512, &avx512::routines});
    sets.push_back({"avx2", has_avx2, &avx2::routines});
#endif
    sets.push_back({"portable", true, &portable::routines});
    return sets;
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
        throw Unsupported(text("TILEWORK_CPU_ISA is '", request,
                               "', which this processor lacks; unset it or use one of: ", present_names()));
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
