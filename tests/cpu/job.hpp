// A problem as the back end is given it, and its exact result on every kernel.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/cpu/instruction_sets.hpp"
#include "cpu/array.hpp"
#include "ops/gemm/problem.hpp"

namespace tilework::cpu_test {

struct Form {
    DType a = DType::f32;
    DType b = a;
    std::int64_t m = 19;
    std::int64_t n = 45;
    std::int64_t k = 150;
    Order a_order = Order::rows;
    Order b_order = Order::columns;
    std::int64_t batches = 1;
    bool gated = false;
};

/// It starts as a plain product into the accumulator's type. Its numbers are small, so all sums are exact.
class Job {
public:
    explicit Job(const Form& form);

    void set_output(DType dtype, Order order = Order::rows);
    void scale_a(DType dtype, int extent, int depth);
    void scale_b(DType dtype, int extent, int depth);
    /// There must be an end for each matrix of the batch.
    void group(detail::Groups::Axis axis, const std::vector<std::int32_t>& ends);

    /// Each returns its step. The reference knows add, subtract, multiply and relu.
    int apply(detail::Operation operation, int x, int y = 0);
    int operand(DType dtype, Order order = Order::rows);
    int constant(double value);
    /// Sums with `over_batch` run over the batch.
    void add_sink(detail::Sink::Kind kind, int step, DType dtype, bool continues = false,
                  bool over_batch = false);

    /// Calls `check` for each kernel that applies. `run` runs that kernel on fresh outputs.
    void on_every_kernel(
        const std::function<void(const std::string& kernel, const std::function<void()>& run)>& check) const;
    /// Compares all outputs, and the poison around them, with a reference in f64.
    void expect_exact() const;
    [[nodiscard]] std::vector<std::vector<unsigned char>> output_bytes() const;

    Array a;
    Array b;
    detail::GemmProblem problem;

private:
    void reset_outputs() const;
    void write_reference() const;
    [[nodiscard]] detail::BlockScales make_scales(DType dtype, std::int64_t rows, int extent, int depth);

    Form form_;
    std::vector<Array> inputs_;
    /// D, then the sinks.
    std::vector<Array> outputs_;
};

/// Those of the library, then models of the ones that most processors lack.
const std::vector<detail::cpu::InstructionSet>& sets_under_test();

} // namespace tilework::cpu_test
