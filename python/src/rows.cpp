// The bindings behind `tilework.softmax`, `layer_norm` and `rms_norm`.
#include "rows.hpp"

#include "operator.hpp"
#include "tilework/rows.hpp"

namespace tilework::python {
namespace {

/// Every function has these, with None for what it lacks.
struct RowArguments {
    nb::handle x, weight, bias, eps, residual, sum, scale_d, out, out_dtype, device, kernel;
};

struct Function {
    const char* name;
    decltype(&plan_softmax) plan;
};

constexpr std::array<Function, 3> functions = {
    {{"softmax", plan_softmax}, {"layer_norm", plan_layer_norm}, {"rms_norm", plan_rms_norm}}};

template <std::size_t index>
class Rows final : public OperatorCall<RowOptions> {
public:
    static constexpr const char* operation = functions[index].name;

    Rows(const nb::tuple& values, Output output) : Rows(unpack<RowArguments>(values), output) {}

    static nb::handle operands(const nb::tuple& /*values*/) { return nb::none(); }

private:
    Rows(const RowArguments& given, Output output)
        : OperatorCall({operation, "x", given.x}, given), y_(read_rest(given, output)) {}

    /// Reads the options, and returns the output.
    Tensor read_rest(const RowArguments& given, Output output) {
        options_.weight = call_.optional_input("weight", given.weight);
        options_.bias = call_.optional_input("bias", given.bias);
        options_.eps = read_number(call_.argument("eps", given.eps));
        options_.residual = call_.optional_input("residual", given.residual);
        options_.sum = call_.optional_output("sum", given.sum);
        options_.scale_d = read_scale(call_, "scale_d", given.scale_d);
        return typed_output(output, given, call_.first().shape(), [&] { return call_.first().dtype(); });
    }

    [[nodiscard]] Plan plan() const override { return functions[index].plan(call_.first(), y_, options_); }

    Tensor y_;
};

} // namespace

void bind_rows(nb::module_& module) {
    bind_operator<Rows<0>>(module);
    bind_operator<Rows<1>>(module);
    bind_operator<Rows<2>>(module);
}

} // namespace tilework::python
