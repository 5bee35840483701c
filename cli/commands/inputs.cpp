// Loads the tensors and numbers that an operator's arguments name.
#include "commands/inputs.hpp"

#include "commands/choices.hpp"
#include "files/tensor_file.hpp"
#include "terminal/format.hpp"
#include "terminal/progress.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {

Inputs::Inputs(std::optional<DType> dtype) : dtype_(dtype && is_wide_float(*dtype) ? dtype : std::nullopt) {}

Tensor Inputs::read_as(const std::string& argument, std::optional<DType> dtype) {
    const Progress progress("reading");
    Array stored = read_tensor(argument);
    // In Fortran order a batch's matrices interleave, and no kernel is fast on those.
    if (stored.tensor().rank() > 2) {
        stored = stored.in_row_major_order();
    }
    return arrays_.emplace_back(dtype ? stored.converted_to(*dtype) : stored).tensor();
}

Scale Inputs::read_scale(const std::string& argument) {
    if (argument.empty()) {
        return {};
    }
    const std::optional<double> number = parse_number(argument);
    return number ? Scale(*number) : Scale(read_as(argument, std::nullopt));
}

Operands Inputs::read_operands(const std::vector<std::string>& assignments,
                               const std::function<Tensor(const Tensor&)>& view) {
    Operands operands;
    for (const std::string& assignment : assignments) {
        const std::size_t equals = assignment.find('=');
        if (equals == 0 || equals == std::string::npos || equals + 1 == assignment.size()) {
            throw InvalidArgument(text("--with takes NAME=FILE or NAME=NUMBER, not ", quote(assignment)));
        }
        const std::string operand = assignment.substr(0, equals);
        const std::string value = assignment.substr(equals + 1);
        if (operands.contains(operand)) {
            throw InvalidArgument(text("--with gives ", quote(operand), " twice"));
        }
        const std::optional<double> number = parse_number(value);
        operands.emplace(operand, number ? Expression(*number) : Expression(view(read(value)), operand));
    }
    return operands;
}

} // namespace tilework::cli
