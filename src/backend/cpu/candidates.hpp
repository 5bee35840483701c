// What the kernels of all operators share: how instruction sets compete, their names and their notes.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "backend/cpu/gemm/blocking.hpp"
#include "backend/cpu/instruction_sets.hpp"

namespace tilework::detail::cpu {

/// What all kernels of a set share.
struct Standing {
    std::string_view target;
    std::string ruled_out;
    bool second_choice = false;
    double surcharge = 0;
};

std::string why_ruled_out(const InstructionSet& set, const InstructionSet* requested);

/// Null if the set has no instruction for the problem's types, which `why_unsuited` then says.
const Multiplier* find_multiplier(const InstructionSet& set, const GemmProblem& problem, Variant variant);
std::string why_unsuited(const InstructionSet& set, const GemmProblem& problem);

/// `kind` is empty, or words that each follow an underscore.
std::string kernel_name(const InstructionSet& set, std::string_view kind, Method method,
                        const MicroKernel& micro);

/// Adds notes on the types that are widened, and on what the instruction does to numbers.
void describe_numbers(const Multiplier& multiplier, const GemmProblem& problem,
                      std::vector<std::string>& notes);

/// Calls `add(set, standing, candidates)` for each of the sets. A `requested` one, if not null, rules out
/// those that it does not include.
template <class Problem, class Add>
std::vector<Candidate<Problem>> collect_candidates(std::span<const InstructionSet> sets,
                                                   const InstructionSet* requested, Add add) {
    std::vector<Candidate<Problem>> candidates;
    Standing standing;
    for (const InstructionSet& set : sets) {
        standing.ruled_out = why_ruled_out(set, requested);
        standing.second_choice = set.slow && requested != &set;
        // As on a GPU, the target says what the processor offers, of which a kernel may use only a part.
        if (standing.target.empty() && standing.ruled_out.empty()) {
            standing.target = set.name;
        }
        add(set, standing, candidates);
        // Sets with one base compete. Each is priced above all wider ones, so that a machine keeps to one
        // width even for products too small to fill a vector.
        if (set.routines == set.base) {
            standing.surcharge =
                std::ranges::max_element(candidates, {}, &Candidate<Problem>::seconds)->seconds;
            standing.target = {};
        }
    }
    return candidates;
}

} // namespace tilework::detail::cpu
