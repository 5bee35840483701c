// Makes diagrams by enumerating the layouts that the kernels themselves are compiled with.
#include "layout/diagram.hpp"

#include <algorithm>

#include "backend/gpu/instructions.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"
#include "tilework/kernel/tile/atom.hpp"

namespace tilework::cli {
namespace {

using kernel::Instruction;

constexpr int register_bytes = 4;

kernel::Layout transposed(kernel::Layout layout) {
    for (kernel::Digits* part : {&layout.registers, &layout.lanes, &layout.warps}) {
        for (kernel::Digit& digit : part->digits) {
            digit.axis = digit.axis == kernel::Axis::row ? kernel::Axis::column : kernel::Axis::row;
        }
    }
    return layout;
}

std::string place_name(int element, int element_bytes) {
    const std::string first = text('r', element * element_bytes / register_bytes);
    if (element_bytes == 1) {
        return text(first, '.', element % register_bytes);
    }
    return element_bytes == 2 ? first + (element % 2 == 0 ? ".l" : ".h") : first;
}

Grid enumerate(const std::string& title, const kernel::Layout& layout, int element_bytes) {
    const kernel::Coordinate shape = layout.shape();
    const int lanes = layout.lanes.size();
    Grid grid{text(title, " = ", shape.row, "×", shape.column),
              std::vector(shape.row, std::vector<Holder>(shape.column))};
    // Downwards, so that the first of several holders is the one that stays.
    for (int thread = lanes * layout.warps.size() - 1; thread >= 0; --thread) {
        for (int element = 0; element < layout.registers.size(); ++element) {
            const auto [row, column] = layout.at(element, thread % lanes, thread / lanes);
            grid.holders[row][column] = {thread, place_name(element, element_bytes)};
        }
    }
    return grid;
}

void note_copies(Diagram& diagram, const char* operand, const kernel::Layout& layout) {
    std::string offsets;
    for (int lane = 1; lane < layout.lanes.size(); ++lane) {
        if (layout.lanes.at(lane) == kernel::Coordinate{}) {
            offsets += text(offsets.empty() ? "" : ", ", '+', lane);
        }
    }
    if (!offsets.empty()) {
        diagram.notes.push_back(
            text("Each element of ", operand, " is in the lane shown, and again at ", offsets, '.'));
    }
}

Diagram wgmma_diagram(DType dtype) {
    constexpr int columns = 32;
    const kernel::Layout layout = kernel::wgmma_accumulator_layout(kernel::wgmma_rows, columns, 1);
    return {
        .instruction = text("wgmma.m", kernel::wgmma_rows, 'n', columns, 'k',
                            kernel::wgmma_depth_bytes / size_in_bytes(dtype)),
        .lanes = kernel::warps_per_warpgroup * kernel::warp_size,
        .notes = {"A and B stay in shared memory. Lanes are counted through the warpgroup's four warps.",
                  "A wider instruction continues to the right, with four more registers every 8 columns."},
        .accumulator = enumerate("D, M×N", layout, register_bytes)};
}

/// Where the atom differs from one instruction.
std::vector<std::string> notes_on(const kernel::Atom& atom, int element_bytes) {
    const std::string permuted = "K is permuted, alike in A and B, so that a lane reads 16 contiguous bytes.";
    const auto repeats = [&](int words) -> std::vector<std::string> {
        const int count = kernel::vector_bytes / (words * register_bytes);
        if (count == 1) {
            return {};
        }
        return {text("The atom is ", count, " instructions, each on the next ",
                     words == 1 ? "register" : "two registers", " of A and B."),
                permuted};
    };
    switch (atom.instruction) {
    case Instruction::mfma_half_k:
    case Instruction::mfma:
    case Instruction::mfma_double_k:
        return repeats(kernel::mfma_operand_words(atom.instruction));
    case Instruction::wmma_repeated:
        return {};
    case Instruction::wmma:
        if (element_bytes == 1) {
            return repeats(2);
        }
        return {permuted, "In AMD's numbering, lanes 0 to 15 hold k = 0 to 3 and 8 to 11."};
    case Instruction::mma_sync:
        return {
            "The atom has an instruction for each 8 columns of B and D, and with m8 for each 8 rows too."};
    case Instruction::dot2_dpp8:
        return {"A lane reads the other rows of A from the registers of its group of eight."};
    case Instruction::fma:
        return {"Each lane makes the outer product of its rows of A and its columns of B, which are widened "
                "to the sum's type."};
    default:
        return {"Each lane makes one element from its own row of A and column of B."};
    }
}

Diagram atom_diagram(const kernel::Target& target, const kernel::Atom& atom, DType dtype) {
    const int element_bytes = kernel::multiplied_bytes(atom.instruction, size_in_bytes(dtype));
    Diagram diagram{.instruction =
                        detail::gpu::instruction_name(target, atom, element_bytes, name(dtype), name(dtype)),
                    .notes = notes_on(atom, element_bytes)};
    diagram.lanes = atom.c.lanes.size();
    diagram.a = enumerate("A, M×K", atom.a, element_bytes);
    diagram.b = enumerate("B, K×N", transposed(atom.b), element_bytes);
    diagram.accumulator = enumerate("D, M×N", atom.c, std::max(element_bytes, register_bytes));
    note_copies(diagram, "A", atom.a);
    note_copies(diagram, "B", atom.b);
    return diagram;
}

} // namespace

std::vector<Diagram> diagrams_of(const kernel::Target& target, DType dtype) {
    if (detail::gpu::best_instruction(target, dtype) == Instruction::none) {
        throw Unsupported(text("layout: --dtype is ", name(dtype), ", which has no atom of its own on ",
                               target.name, "; give the type that a plan widens it to, such as bf16"));
    }
    std::vector<Diagram> diagrams;
    for (Instruction instruction = detail::gpu::best_instruction(target, dtype);
         instruction != Instruction::none; instruction = kernel::next_best(instruction)) {
        if (instruction == Instruction::wgmma) {
            diagrams.push_back(wgmma_diagram(dtype));
            continue;
        }
        for (const int mfma_size : {16, 32}) {
            Diagram diagram =
                atom_diagram(target,
                             kernel::atom_of(instruction, static_cast<int>(size_in_bytes(dtype)),
                                             target.family.wave_size, mfma_size),
                             dtype);
            if (std::ranges::count(diagrams, diagram.instruction, &Diagram::instruction) == 0) {
                diagrams.push_back(std::move(diagram));
            }
        }
    }
    return diagrams;
}

} // namespace tilework::cli
