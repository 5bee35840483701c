// Builds problems, and evaluates them an element at a time.
#include "cpu/job.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "backend/cpu/gemm/kernels.hpp"
#include "core/text.hpp"

namespace tilework::cpu_test {
namespace {

using namespace detail;

/// What an earlier part of the call has left in a sink.
constexpr double earlier_total = 5;

/// The rows of one matrix of A, or of B transposed, scaled and dense.
std::vector<double> dense(const Matrix& factor, const std::optional<BlockScales>& scales,
                          std::int64_t batch) {
    std::vector<double> values;
    for (std::int64_t row = 0; row < factor.rows; ++row) {
        for (std::int64_t k = 0; k < factor.columns; ++k) {
            const double scale =
                scales ? get(scales->values, batch, row / scales->extent, k / scales->depth) : 1;
            values.push_back(get(factor, batch, row, k) * scale);
        }
    }
    return values;
}

void finish_element(const GemmProblem& problem, const std::array<double, 2>& sums, std::int64_t batch,
                    std::int64_t row, std::int64_t column) {
    const Program& program = problem.epilogue;
    std::vector<double> values;
    for (const auto& [operation, inputs] : program.steps) {
        double value = 0;
        if (operation == Operation::accumulator) {
            value = sums[inputs[0]];
        } else if (operation == Operation::operand) {
            value = get(program.operands[inputs[0]], batch, row, column);
        } else if (operation == Operation::constant) {
            value = program.constants[inputs[0]];
        } else if (const double x = values[inputs[0]], y = values[inputs[1]]; operation == Operation::relu) {
            value = std::max(x, 0.0);
        } else {
            value = operation == Operation::multiply ? x * y : x + (operation == Operation::add ? y : -y);
        }
        values.push_back(program.real == DType::f32 ? static_cast<float>(value) : value);
    }
    set(problem.d, batch, row, column, values.back());
    for (const Sink& sink : program.sinks) {
        const double value = values[sink.step];
        const double old = get(sink.matrix, batch, row, column);
        const double joined = sink.kind == Sink::Kind::amax ? std::max(old, std::abs(value)) : old + value;
        set(sink.matrix, batch, row, column, sink.kind == Sink::Kind::store ? value : joined);
    }
}

} // namespace

Job::Job(const Form& form)
    : a(form.a, form.batches, form.m, form.k, form.a_order),
      b(form.b, form.batches, form.k, form.n * (form.gated ? 2 : 1), form.b_order),
      problem{.a = a.matrix, .b = b.matrix, .d = {}, .epilogue = {}, .memory = {}, .gated = form.gated},
      form_(form) {
    a.fill(1);
    b.fill(2);
    problem.epilogue.steps = {Step{}};
    problem.epilogue.real = problem.accumulator();
    outputs_.push_back(a);
    set_output(problem.accumulator());
    if (form.gated) {
        const int second = apply(Operation::accumulator, 1);
        apply(Operation::subtract, apply(Operation::relu, 0), second);
    }
}

void Job::set_output(DType dtype, Order order) {
    outputs_[0] = Array(dtype, form_.batches, form_.m, form_.n, order);
    problem.d = outputs_[0].matrix;
    if (problem.epilogue.real == DType::i32 && dtype != DType::i32) {
        problem.epilogue.real = DType::f32;
    }
}

BlockScales Job::make_scales(DType dtype, std::int64_t rows, int extent, int depth) {
    const Array& values =
        inputs_.emplace_back(dtype, form_.batches, (rows + extent - 1) / extent,
                             (form_.k + depth - 1) / depth, depth == 32 ? Order::rows : Order::columns);
    values.fill_with_scales(inputs_.size());
    set_output(DType::f32);
    return {values.matrix, extent, depth};
}

void Job::scale_a(DType dtype, int extent, int depth) {
    problem.scale_a = make_scales(dtype, problem.a.rows, extent, depth);
}

void Job::scale_b(DType dtype, int extent, int depth) {
    problem.scale_b = make_scales(dtype, problem.b.columns, extent, depth);
}

void Job::group(Groups::Axis axis, const std::vector<std::int32_t>& ends) {
    const Array& array = inputs_.emplace_back(DType::i32, 1, 1, std::ssize(ends));
    array.for_each(
        [&](auto batch, auto row, auto column) { set(array.matrix, batch, row, column, ends[column]); });
    problem.groups = {axis, array.matrix};
    problem.a.batch_stride = 0;
    (axis == Groups::Axis::m ? problem.d : problem.b).batch_stride = 0;
}

int Job::apply(Operation operation, int x, int y) {
    Program& program = problem.epilogue;
    program.real = program.real == DType::i32 ? DType::f32 : program.real;
    program.steps.push_back({operation, {x, y}});
    return static_cast<int>(program.steps.size()) - 1;
}

int Job::operand(DType dtype, Order order) {
    const Array& values = inputs_.emplace_back(dtype, form_.batches, form_.m, form_.n, order);
    dtype == DType::e8m0 ? values.fill_with_scales(3) : values.fill(3);
    problem.epilogue.operands.push_back(values.matrix);
    return apply(Operation::operand, static_cast<int>(problem.epilogue.operands.size()) - 1);
}

int Job::constant(double value) {
    problem.epilogue.constants.push_back(value);
    return apply(Operation::constant, static_cast<int>(problem.epilogue.constants.size()) - 1);
}

void Job::add_sink(Sink::Kind kind, int step, DType dtype, bool continues, bool over_batch) {
    using enum Sink::Kind;
    Matrix matrix = outputs_
                        .emplace_back(dtype, kind == amax || over_batch ? 1 : form_.batches,
                                      kind == store || kind == row_sums ? form_.m : 1,
                                      kind == store || kind == column_sums ? form_.n : 1)
                        .matrix;
    matrix.batches = form_.batches;
    matrix.rows = form_.m;
    matrix.columns = form_.n;
    problem.epilogue.sinks.push_back({kind, step, matrix, continues});
}

void Job::reset_outputs() const {
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
        const Array& output = outputs_[index];
        output.poison();
        if (index > 0 && problem.epilogue.sinks[index - 1].continues) {
            output.for_each([&](auto... at) { set(output.matrix, at..., earlier_total); });
        }
    }
}

void Job::write_reference() const {
    reset_outputs();
    for (std::size_t index = 1; index < outputs_.size(); ++index) {
        if (const Array& output = outputs_[index]; !problem.epilogue.sinks[index - 1].continues) {
            output.for_each([&](auto... at) { set(output.matrix, at..., 0); });
        }
    }
    const std::int64_t k = form_.k;
    const bool along_m = problem.groups && problem.groups->axis == Groups::Axis::m;
    const bool along_k = problem.groups && !along_m;
    std::int64_t end = 0;
    for (std::int64_t batch = 0; batch < form_.batches; ++batch) {
        const std::int64_t begin = end;
        end = problem.groups ? static_cast<std::int64_t>(get(problem.groups->ends, 0, 0, batch)) : 0;
        const std::vector<double> rows = dense(problem.a, problem.scale_a, batch);
        const std::vector<double> columns = dense(transposed(problem.b), problem.scale_b, batch);
        const auto sum = [&](std::int64_t row, std::int64_t column) {
            const std::int64_t first = along_k ? begin : 0;
            const std::int64_t last = along_k ? end : along_m && row >= end ? 0 : k;
            return std::inner_product(rows.begin() + row * k + first, rows.begin() + row * k + last,
                                      columns.begin() + column * k + first, 0.0);
        };
        const std::int64_t last_row = along_m && batch + 1 < form_.batches ? end : form_.m;
        for (std::int64_t row = along_m ? begin : 0; row < last_row; ++row) {
            for (std::int64_t column = 0; column < form_.n; ++column) {
                finish_element(problem, {sum(row, column), form_.gated ? sum(row, form_.n + column) : 0},
                               batch, row, column);
            }
        }
    }
}

std::vector<std::vector<unsigned char>> Job::output_bytes() const {
    std::vector<std::vector<unsigned char>> bytes;
    bytes.reserve(outputs_.size());
    for (const Array& output : outputs_) {
        bytes.push_back(output.bytes());
    }
    return bytes;
}

void Job::on_every_kernel(
    const std::function<void(const std::string&, const std::function<void()>&)>& check) const {
    int kernels = 0;
    for (const GemmCandidate& candidate : cpu::gemm_candidates(problem, sets_under_test(), nullptr)) {
        if (candidate.refusal.empty()) {
            ++kernels;
            check(candidate.name, [&] {
                reset_outputs();
                candidate.make()->run(problem, nullptr, nullptr);
            });
        }
    }
    EXPECT_GE(kernels, 2);
}

void Job::expect_exact() const {
    write_reference();
    const auto expected = output_bytes();
    on_every_kernel([&](const std::string& kernel, const auto& run) {
        run();
        EXPECT_TRUE(output_bytes() == expected)
            << text(kernel, " on ", form_.batches, " of ", name(form_.a), " × ", name(form_.b), " → ",
                    name(problem.d.dtype), " at ", form_.m, "×", form_.n, "×", form_.k, " in orders ",
                    static_cast<int>(form_.a_order), " and ", static_cast<int>(form_.b_order));
    });
}

} // namespace tilework::cpu_test
