// `tilework layout`: which lane and register holds each element of an instruction's operands.
#include <algorithm>
#include <filesystem>
#include <iostream>

#include "commands/commands.hpp"
#include "files/output_file.hpp"
#include "layout/picture.hpp"
#include "terminal/format.hpp"
#include "tilework/device.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

const kernel::Target& target_named(const std::string& target) {
    // An emulated device's index is its target's row, and the library words the refusal of an unknown one.
    return kernel::targets[parse_device("emu:" + target).index];
}

std::string instruction_names(const std::vector<Diagram>& diagrams) {
    std::string names;
    for (const Diagram& diagram : diagrams) {
        names += text(names.empty() ? "" : ", ", diagram.instruction);
    }
    return names;
}

/// A whole name counts before a part, because "dot2" is a part of "dot2_dpp8" and "fma" of "mfma".
Diagram choose(const std::vector<Diagram>& diagrams, const std::string& wanted) {
    auto found = std::ranges::find(diagrams, wanted, &Diagram::instruction);
    if (found == diagrams.end()) {
        found = std::ranges::find_if(diagrams, [&](const Diagram& diagram) {
            return diagram.instruction.find(wanted) != std::string::npos;
        });
    }
    if (found == diagrams.end()) {
        throw InvalidArgument(text("layout: --instruction is ", quote(wanted),
                                   "; for this target and type there are ", instruction_names(diagrams)));
    }
    return *found;
}

std::string format_grid(const Grid& grid) {
    Table table{{""}};
    for (int column = 0; column < grid.columns(); ++column) {
        table.front().push_back(text(column));
    }
    for (int row = 0; row < grid.rows(); ++row) {
        table.push_back({text(row)});
        for (const Holder& holder : grid.holders[row]) {
            table.back().push_back(text(holder.lane, ':', holder.place));
        }
    }
    return text('\n', grid.title, '\n', format_table(table));
}

void print(const std::string& title, const Diagram& diagram) {
    std::cout << title << '\n';
    for (const std::string& note : diagram.notes) {
        std::cout << note << '\n';
    }
    for (const Grid* grid : {&diagram.a, &diagram.b, &diagram.accumulator}) {
        if (grid->rows() > 0) {
            std::cout << format_grid(*grid);
        }
    }
}

void save(const std::filesystem::path& path, const std::string& svg) {
    if (lower_case(path.extension().string()) != ".svg") {
        throw InvalidArgument(text("layout: -o is ", quote(path.string()),
                                   "; the picture's name must end in .svg. Leave -o out for text."));
    }
    OutputFile file(path);
    file.write(svg);
    file.commit();
}

} // namespace

void show_layout(const LayoutArguments& arguments) {
    const DType dtype = parse_dtype(arguments.dtype);
    const std::vector<Diagram> diagrams = diagrams_of(target_named(arguments.target), dtype);
    Diagram diagram = choose(diagrams, arguments.instruction);
    diagram.notes.insert(
        diagram.notes.begin(),
        "Each cell gives a lane and its 32-bit register; .l and .h are its halves, and .0 to .3 its bytes.");
    const std::string title = text(arguments.target, ", ", name(dtype), ": ", diagram.instruction);
    if (arguments.output.empty()) {
        print(title, diagram);
        std::cout << "\n--instruction takes " << instruction_names(diagrams) << '\n';
    } else {
        save(arguments.output, draw_svg(title, diagram));
        std::cout << title << "\nwrote " << arguments.output << '\n';
    }
}

} // namespace tilework::cli
