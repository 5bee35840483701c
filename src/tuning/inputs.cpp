// Gives each of a problem's tensors a role, and each role its numbers.
#include "tuning/inputs.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "core/elements.hpp"
#include "core/in_parallel.hpp"
#include "ops/distance/call.hpp"
#include "ops/gemm/batches.hpp"
#include "ops/planner.hpp"

namespace tilework::detail {
namespace {

template <class Visit>
void for_each_role(GemmProblem& problem, const Visit& visit) {
    for_each_matrix(problem, [&](Matrix& matrix, std::size_t index) {
        visit(matrix, index == slot::a || index == slot::b            ? Role::factor
                      : index == slot::d || index >= slot::first_sink ? Role::output
                      : index == slot::ends                           ? Role::index
                                                                      : Role::operand);
    });
}

template <class Visit>
void for_each_role(ConvProblem& problem, const Visit& visit) {
    for (Grid* grid : {&problem.x, &problem.w, &problem.y}) {
        visit(*grid, grid == &problem.output() ? Role::output : Role::factor);
    }
    for (Grid& operand : problem.operands) {
        visit(operand, Role::operand);
    }
}

Role role_of_rows(Metric metric) {
    using enum Metric;
    if (metric == hamming || metric == russellrao || metric == russellrao_product) {
        return Role::truth;
    }
    const bool compares_distributions = metric == hellinger || metric == kl_divergence ||
                                        metric == jensenshannon || metric == jensenshannon_unnormalised;
    return compares_distributions ? Role::probability : Role::normal;
}

template <class Visit>
void for_each_role(DistanceProblem& problem, const Visit& visit) {
    for_each_distance_matrix(problem, [&](Matrix& matrix) {
        const bool is_filter = problem.filter && &matrix == &problem.filter->values;
        visit(matrix, &matrix == &problem.x || &matrix == &problem.y ? role_of_rows(problem.metric)
                      : !is_filter                                   ? Role::output
                      : problem.filter->in_bits                      ? Role::byte
                                                                     : Role::truth);
    });
}

/// For rows and attention.
template <class Problem, class Visit>
void for_each_role(Problem& problem, const Visit& visit) {
    for_each_tensor(problem, [&](Grid& grid, bool is_output) {
        visit(grid, is_output                 ? Role::output
                    : grid.dtype == DType::u8 ? Role::truth
                    : is_integer(grid.dtype)  ? Role::index
                                              : Role::normal);
    });
}

double draw_one(std::mt19937_64& generator, DType dtype, Role role, double depth, bool for_timing) {
    const auto below = [&](int bound) {
        return static_cast<int>(generator() % static_cast<unsigned>(bound));
    };
    // Integers have no range for less.
    const auto normal = [&](double deviation) {
        return std::normal_distribution<double>(0, size_in_bits(dtype) < 8 ? 2
                                                   : is_integer(dtype)     ? 32
                                                                           : deviation)(generator);
    };
    switch (role) {
    case Role::factor: {
        // Each sum then has about this many terms that are not 0.
        constexpr double terms = 8;
        constexpr std::array values = {-2, -1, 1, 2};
        const bool counts = std::bernoulli_distribution(std::sqrt(std::min(terms / depth, 1.0)))(generator);
        return for_timing ? normal(std::pow(depth, -0.25)) : counts ? values.at(below(values.size())) : 0;
    }
    case Role::operand:
        return std::ldexp(is_integer(dtype) ? 1 : 0.5, below(3));
    case Role::probability:
        return std::abs(normal(1 / depth));
    case Role::truth:
        return below(4) > 0 ? 1 : 0;
    case Role::byte:
        return below(256);
    default:
        return normal(1);
    }
}

Tensor first_element(void* data, DType dtype) {
    return {data, dtype, {}};
}

/// It ends with the first, which must be 0 even if all share one place.
void fill_bounds(const Grid& bounds, std::int64_t total) {
    const std::int64_t sequences = bounds.extents[column_axis] - 1;
    for (std::int64_t index = sequences; index >= 0; --index) {
        const double share = index == 0 ? 0 : static_cast<double>(index) / static_cast<double>(sequences);
        store(first_element(bounds.data, bounds.dtype), index * bounds.strides[column_axis],
              share * static_cast<double>(total));
    }
}

void complete(const GemmProblem& problem) {
    if (problem.groups) {
        const Matrix& ends = problem.groups->ends;
        const auto total = static_cast<double>(problem.cuts(Groups::Axis::m) ? problem.m() : problem.k());
        for (std::int64_t group = 0; group < ends.columns; ++group) {
            store(first_element(ends.data, ends.dtype), group * ends.column_stride,
                  total * static_cast<double>(group + 1) / static_cast<double>(ends.columns));
        }
    }
}

void complete(const AttentionProblem& problem) {
    if (problem.query_bounds) {
        fill_bounds(*problem.query_bounds, problem.queries());
    }
    if (problem.key_bounds) {
        fill_bounds(*problem.key_bounds, problem.keys() * (problem.packed_keys ? 1 : problem.sequences));
    }
    if (const auto& table = problem.page_table) {
        const std::int64_t each = table->extents[column_axis];
        for (std::int64_t index = 0; index < table->elements(); ++index) {
            store(first_element(table->data, table->dtype),
                  index / each * table->strides[position_axis] + index % each * table->strides[column_axis],
                  static_cast<double>(index % std::max<std::int64_t>(problem.k.extents[batch_axis], 1)));
        }
    }
    if (problem.gradients && problem.queries() > 0) {
        AttentionProblem forward = problem;
        forward.gradients.reset();
        const Request request{"attention", {}, {}, "", ""};
        const auto kernel = best_offer(offers_of(forward, request), request).make();
        static_cast<const AttentionKernel&>(*kernel).run(forward, nullptr, nullptr);
    }
}

} // namespace

void for_each_use(AnyProblem& problem, const std::function<void(const TensorUse&)>& visit) {
    const auto visit_view = [&](auto& view, Role role) { visit({view.data, view.dtype, span(view), role}); };
    std::visit([&](auto& held) { for_each_role(held, visit_view); }, problem);
}

double depth_of(const AnyProblem& problem) {
    const auto real = [](std::int64_t count) { return static_cast<double>(count); };
    double depth = 1;
    if (const auto* product = std::get_if<GemmProblem>(&problem)) {
        depth = real(product->k()) / real(product->cuts(Groups::Axis::k) ? product->batches() : 1);
    } else if (const auto* conv = std::get_if<ConvProblem>(&problem)) {
        depth = real(conv->y.elements()) * real(conv->w.channels() * conv->w.points()) /
                real(conv->output().elements());
    } else if (const auto* distance = std::get_if<DistanceProblem>(&problem)) {
        depth = real(distance->k());
    }
    return std::max(depth, 1.0);
}

void draw(std::span<std::byte> memory, DType dtype, Role role, double depth, bool for_timing,
          std::uint64_t seed) {
    // Picking from a pool that stays in cache is several times faster than drawing each element. Elements of
    // 4 bits are picked in pairs.
    constexpr std::size_t pool_size = 1U << 15U;
    const auto width = static_cast<std::size_t>(bytes_of(dtype, 1));
    std::vector<std::uint64_t> pool(pool_size);
    std::mt19937_64 generator(seed);
    for (std::size_t index = 0; index < pool_size * width * 8 / size_in_bits(dtype); ++index) {
        store(first_element(pool.data(), dtype), static_cast<std::int64_t>(index),
              draw_one(generator, dtype, role, depth, for_timing));
    }
    const auto* choices = reinterpret_cast<const std::byte*>(pool.data());
    const std::uint64_t first_counter = generator();
    constexpr std::size_t share = 1U << 20U;
    in_parallel(kernel::divide_up(memory.size(), share), [&](std::size_t part) {
        for (std::size_t at = part * share; at < std::min((part + 1) * share, memory.size()); at += width) {
            std::memcpy(&memory[at], choices + scramble(first_counter + at) % pool_size * width, width);
        }
    });
}

void complete_inputs(const AnyProblem& problem) {
    if (const auto* product = std::get_if<GemmProblem>(&problem)) {
        complete(*product);
    } else if (const auto* attention = std::get_if<AttentionProblem>(&problem)) {
        complete(*attention);
    }
}

} // namespace tilework::detail
