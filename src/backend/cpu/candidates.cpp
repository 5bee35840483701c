// Words the names, refusals and notes that the CPU's operators share.
#include "backend/cpu/candidates.hpp"

#include <array>

#include "core/text.hpp"

namespace tilework::detail::cpu {

std::string why_ruled_out(const InstructionSet& set, const InstructionSet* requested) {
    if (!set.present) {
        return text("this processor lacks ", set.name);
    }
    if (requested != nullptr && !includes(*requested, set)) {
        return text("TILEWORK_CPU_ISA is ", requested->name);
    }
    return {};
}

const Multiplier* find_multiplier(const InstructionSet& set, const GemmProblem& problem, Variant variant) {
    for (const Multiplier& multiplier : set.routines->multipliers) {
        if (suits(multiplier, problem, variant)) {
            return &multiplier;
        }
    }
    return nullptr;
}

std::string why_unsuited(const InstructionSet& set, const GemmProblem& problem) {
    const bool scaled = problem.scale_a || problem.scale_b;
    return text(set.name, " has no instruction for ", name(problem.a.dtype), " × ", name(problem.b.dtype),
                scaled ? " with block scales" : "");
}

std::string kernel_name(const InstructionSet& set, std::string_view kind, Method method,
                        const MicroKernel& micro) {
    constexpr std::array method_names = {"_packed_", "_streamed_", "_dot_"};
    return text("cpu_", set.name, kind, method_names[static_cast<std::size_t>(method)], micro.rows, "x",
                micro.columns);
}

void describe_numbers(const Multiplier& multiplier, const GemmProblem& problem,
                      std::vector<std::string>& notes) {
    constexpr std::array<std::string_view, 4> element_names = {"f64", "f32", "bf16", "i16"};
    const auto note_widening = [&](DType dtype) {
        const auto index = static_cast<std::size_t>(multiplier.word_type);
        if (index < element_names.size() && name(dtype) != element_names[index]) {
            notes.push_back(text(name(dtype), " is widened to ", element_names[index]));
        }
    };
    note_widening(problem.a.dtype);
    if (problem.b.dtype != problem.a.dtype) {
        note_widening(problem.b.dtype);
    }
    if (problem.scale_a || problem.scale_b) {
        notes.emplace_back("block scales are applied in f32");
    }
    if (problem.precision != Precision::f32) {
        notes.push_back(
            text("the CPU has no TF32 instruction, so ", name(problem.precision), " runs as f32"));
    }
    if (multiplier.word_type == WordType::bf16) {
        notes.push_back(text(multiplier.instruction, " flushes subnormal inputs and sums to zero"));
    }
}

} // namespace tilework::detail::cpu
