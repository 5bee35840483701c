// The table of instruction sets, and the choice among them.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "backend/cpu/routines.hpp"

namespace tilework::detail::cpu {

struct InstructionSet {
    std::string_view name;
    /// Whether this processor and its operating system can run it.
    bool present = false;
    const RoutineTable* routines = nullptr;
    /// That of the set that can run every product, and to which this one adds instructions; or its own.
    const RoutineTable* base = routines;
    /// On this processor it is slower than its base, so it runs only if it is asked for by name.
    bool slow = false;
};

/// Those built for this architecture, widest first. The last is "portable".
std::span<const InstructionSet> instruction_sets();

/// The one that TILEWORK_CPU_ISA names, or null if that is unset or empty.
/// Throws if the name is unknown or the processor lacks it.
const InstructionSet* requested_instruction_set();

/// Whether `requested` allows `set`: itself, and those further down the table that have the same base.
bool includes(const InstructionSet& requested, const InstructionSet& set);

/// The requested one, or else the widest that is present.
const InstructionSet& default_instruction_set();

} // namespace tilework::detail::cpu
