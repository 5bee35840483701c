// Builds convolutions, and evaluates them a term at a time.
#include "cpu/conv_job.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "backend/cpu/conv/kernels.hpp"
#include "core/text.hpp"
#include "cpu/job.hpp"

namespace tilework::cpu_test {
namespace {

using namespace detail;
using enum Grid::Axis;
using Index = std::array<std::int64_t, Grid::rank>;

constexpr double old_value = 2;

/// In row-major order.
void for_each_index(const Index& extents, const std::function<void(const Index&)>& visit) {
    Index at{};
    for (std::int64_t left = Grid{.extents = extents}.elements(); left > 0; --left) {
        visit(at);
        for (std::size_t axis = Grid::rank; axis-- > 0;) {
            if (++at[axis] < extents[axis]) {
                break;
            }
            at[axis] = 0;
        }
    }
}

std::int64_t offset_of(const Index& strides, const Index& at) {
    return std::inner_product(at.begin(), at.end(), strides.begin(), std::int64_t{0});
}

double read(const Grid& grid, const Index& at) {
    return get({.data = grid.data, .dtype = grid.dtype, .column_stride = 1}, 0, 0,
               offset_of(grid.strides, at));
}

void write(const Grid& grid, const Index& at, double value) {
    set({.data = grid.data, .dtype = grid.dtype, .column_stride = 1}, 0, 0, offset_of(grid.strides, at),
        value);
}

/// A grid's values in f64, in row-major order.
struct Dense {
    Dense(const Grid& grid, bool zeros) : extents(grid.extents) {
        for_each_index(extents, [&](const Index& at) { values.push_back(zeros ? 0 : read(grid, at)); });
    }

    double& operator[](const Index& at) {
        std::int64_t index = 0;
        for (std::size_t axis = 0; axis < Grid::rank; ++axis) {
            index = index * extents[axis] + at[axis];
        }
        return values[index];
    }

    Index extents;
    std::vector<double> values;
};

std::string describe(const ConvProblem& problem) {
    std::string all = text("direction ", static_cast<int>(problem.direction));
    const auto list = [&](const auto& values) {
        for (const std::int64_t value : values) {
            all += text(" ", value);
        }
        all += ';';
    };
    for_each_grid(problem, [&](const Grid& grid) {
        all += text("\n", name(grid.dtype));
        list(grid.extents);
        list(grid.strides);
    });
    all += '\n';
    for (const Spatial& values :
         {problem.geometry.stride, problem.geometry.dilation, problem.geometry.padding}) {
        list(values);
    }
    return all;
}

} // namespace

ConvJob::ConvJob(const ConvForm& form)
    : form_(form), output_(form.direction == Direction::forward         ? 2
                           : form.direction == Direction::backward_data ? 0
                                                                        : 1) {
    problem.direction = form.direction;
    Geometry& geometry = problem.geometry = form.geometry;
    Spatial windows{};
    for (std::size_t axis = 0; axis < spatial_axes; ++axis) {
        const std::int64_t room = form.pixels[axis] + 2 * geometry.padding[axis] -
                                  (form.taps[axis] - 1) * geometry.dilation[axis] - 1;
        windows[axis] = std::max<std::int64_t>(room, 0) / geometry.stride[axis] + 1;
        geometry.stride[axis] = windows[axis] > 1 ? geometry.stride[axis] : 1;
        geometry.dilation[axis] = form.taps[axis] > 1 ? geometry.dilation[axis] : 1;
    }
    const DType sums = tilework::is_integer(form.first) ? DType::i32
                       : form.first == DType::f64       ? DType::f64
                                                        : DType::f32;
    const auto grid = [&](DType dtype, std::int64_t items, std::int64_t channels, const Spatial& points,
                          Arrangement arrangement) {
        return make_grid(memory_.size() == output_ ? sums : dtype,
                         {form.groups, items, channels, points[0], points[1], points[2]}, arrangement);
    };
    problem.x = grid(form.first, form.images, form.channels, form.pixels, form.x);
    problem.w = grid(form.second, form.filters, form.channels, form.taps, form.w);
    problem.y = grid(form.first, form.images, form.filters, windows, form.y);
    problem.epilogue.steps = {Step{}};
    problem.epilogue.real = sums;
}

Grid ConvJob::make_grid(DType dtype, const Index& extents, Arrangement arrangement) {
    using enum Arrangement;
    std::array order = {channel, group, width, height, depth, item};
    if (arrangement == channels_first) {
        order = {width, height, depth, channel, group, item};
    } else if (arrangement == items_last) {
        order = {item, group, channel, width, height, depth};
    }
    Grid grid{.dtype = dtype, .extents = extents};
    const bool reversed = arrangement == reversed_with_gaps;
    std::int64_t size = reversed ? 2 : 1;
    for (const std::size_t axis : order) {
        grid.strides[axis] = extents[axis] <= 1 ? 0 : reversed ? -size : size;
        size = size * extents[axis] + (arrangement == pitched && axis >= depth ? 3 : 0);
    }
    const Matrix& memory = memory_.emplace_back(dtype, 1, 1, size).matrix;
    grid.data = static_cast<std::byte*>(memory.data) + bytes_of(dtype, reversed ? size : 0);
    std::minstd_rand random(memory_.size());
    for_each_index(extents, [&](const Index& at) {
        write(grid, at, static_cast<int>(random() % 7) - (dtype == DType::u8 ? 0 : 3));
    });
    return grid;
}

void ConvJob::add_epilogue() {
    const Grid output = problem.output();
    Grid bias =
        make_grid(DType::f16, {output.groups(), 1, output.channels(), 1, 1, 1}, Arrangement::channels_first);
    bias.extents = output.extents;
    const Arrangement other =
        form_.x == Arrangement::channels_first ? Arrangement::pitched : Arrangement::channels_first;
    problem.operands = {bias, make_grid(DType::f32, output.extents, other), output};

    Program& program = problem.epilogue;
    program.real = program.real == DType::i32 ? DType::f32 : program.real;
    for (int index = 0; index < 3; ++index) {
        const int last = static_cast<int>(program.steps.size()) - 1;
        program.operands.push_back({.dtype = problem.operands[index].dtype});
        program.steps.push_back({Operation::operand, {index}});
        program.steps.push_back({Operation::add, {last, last + 1}});
        if (index == 0) {
            program.steps.push_back({Operation::relu, {last + 2}});
        }
    }
}

void ConvJob::fill_with_fractions() const {
    std::minstd_rand random(memory_.size());
    std::uniform_real_distribution<double> fraction(-1, 1);
    for (const Grid& grid : {problem.x, problem.w, problem.y}) {
        for_each_index(grid.extents, [&](const Index& at) { write(grid, at, fraction(random)); });
    }
}

void ConvJob::fill(const Grid& grid, double value) {
    for_each_index(grid.extents, [&](const Index& at) { write(grid, at, value); });
}

std::vector<std::string> ConvJob::portable_plan() const {
    const auto candidates = cpu::conv_candidates(problem, cpu::instruction_sets().last(1), nullptr);
    const ConvCandidate& best = *std::ranges::min_element(candidates, {}, [](const ConvCandidate& each) {
        return std::pair(!each.refusal.empty(), each.seconds);
    });
    std::vector<std::string> lines = best.make()->notes;
    lines.insert(lines.begin(), best.name);
    return lines;
}

void ConvJob::reset_output() const {
    memory_[output_].poison();
    if (!problem.operands.empty()) {
        fill(problem.output(), old_value);
    }
}

void ConvJob::write_reference() const {
    std::array all = {Dense(problem.x, output_ == 0), Dense(problem.w, output_ == 1),
                      Dense(problem.y, output_ == 2)};
    Dense& x = all[0];
    Dense& w = all[1];
    Dense& y = all[2];
    const Geometry& geometry = problem.geometry;
    for_each_index(y.extents, [&](const Index& in_y) {
        for_each_index({1, 1, 1, w.extents[depth], w.extents[height], w.extents[width]}, [&](Index in_w) {
            Index in_x = in_y;
            for (std::size_t spatial = 0; spatial < spatial_axes; ++spatial) {
                const std::size_t axis = depth + spatial;
                in_x[axis] = in_y[axis] * geometry.stride[spatial] + in_w[axis] * geometry.dilation[spatial] -
                             geometry.padding[spatial];
                if (in_x[axis] < 0 || in_x[axis] >= x.extents[axis]) {
                    return;
                }
            }
            in_w[group] = in_y[group];
            in_w[item] = in_y[channel];
            for (in_x[channel] = 0; in_w[channel] < w.extents[channel]; ++in_x[channel], ++in_w[channel]) {
                const std::array term = {&x[in_x], &w[in_w], &y[in_y]};
                *term[output_] += *term[(output_ + 1) % 3] * *term[(output_ + 2) % 3];
            }
        });
    });
    reset_output();
    const std::vector<Grid>& operands = problem.operands;
    for_each_index(problem.output().extents, [&](const Index& at) {
        const double sum = all[output_][at];
        write(problem.output(), at,
              operands.empty()
                  ? sum
                  : std::max(sum + read(operands[0], at), 0.0) + read(operands[1], at) + old_value);
    });
}

void ConvJob::on_every_kernel(const std::function<void(const std::string&, const Run&)>& check) const {
    int kernels = 0;
    for (const ConvCandidate& candidate : cpu::conv_candidates(problem, sets_under_test(), nullptr)) {
        if (candidate.refusal.empty()) {
            ++kernels;
            check(candidate.name, [&] {
                reset_output();
                candidate.make()->run(problem, nullptr, nullptr);
                return memory_[output_].bytes();
            });
        }
    }
    EXPECT_GE(kernels, 2);
}

std::set<std::string> ConvJob::expect_exact() const {
    write_reference();
    const std::vector<unsigned char> expected = memory_[output_].bytes();
    std::set<std::string> kernels;
    on_every_kernel([&](const std::string& kernel, const Run& run) {
        EXPECT_TRUE(run() == expected) << kernel << " in " << describe(problem);
        kernels.insert(kernel);
    });
    return kernels;
}

} // namespace tilework::cpu_test
