// What all mainloops share on the host.
#include "backend/gpu/gemm/mainloop.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/gpu/gemm/window.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::divide_up;

Cut cut_of(const GemmProblem& problem, const Route& route) {
    if (!problem.groups) {
        return Cut::none;
    }
    if (problem.groups->axis == Groups::Axis::k) {
        return Cut::k;
    }
    return route.swaps ? Cut::columns : Cut::rows;
}

/// `own_cut` is the one that cuts this operand's M or N.
OperandPath path_of(const GemmProblem& problem, const Route& route, Cut own_cut, OperandNeeds needs) {
    const bool is_a = own_cut == Cut::rows;
    const Matrix operand = is_a ? problem.a : transposed(problem.b);
    const DType loaded = is_a ? route.loaded.a : route.loaded.b;
    const Cut cut = cut_of(problem, route);
    // Loads start on 16 bytes. So an axis along which a tile may start anywhere cannot be the contiguous one.
    const bool starts_anywhere =
        cut == own_cut || (!is_a && problem.gated && !fills_vectors(loaded, problem.n()));
    const bool in_terms = route.precision == Precision::tf32x3;
    needs.allows_k_major = needs.allows_k_major && cut != Cut::k;
    needs.allows_mn_major = needs.allows_mn_major && !starts_anywhere && !in_terms;
    needs.converted = loaded != operand.dtype || in_terms || problem.k() == 0;
    return {operand, needs};
}

/// A group is as likely to end anywhere in a tile, unless its size is chosen to fit.
double tiles_over(double total, int extent, bool in_groups) {
    constexpr double usual_excess = 0.35;
    return in_groups ? std::max(total / extent + usual_excess, std::min(total, 1.0))
                     : std::ceil(total / extent);
}

} // namespace

std::int64_t slab_extent(std::int64_t extent) {
    if (extent <= max_slab_extent) {
        return extent;
    }
    return kernel::round_up<std::int64_t>(divide_up(extent, divide_up(extent, max_slab_extent)),
                                          kernel::swizzle_bytes);
}

std::string Schedule::name() const {
    return segments > 0 ? "topk" : streams ? "streamk" : "split" + std::to_string(splits);
}

double Workload::tiles_down(int extent) const {
    return tiles_over(m, extent, cut == Cut::rows);
}

double Workload::tiles_across(int extent) const {
    return tiles_over(n, extent, cut == Cut::columns);
}

Mainloop::Mainloop(const GemmProblem& problem, Route chosen_route, Schedule chosen_schedule,
                   const OperandNeeds& needs)
    : route(std::move(chosen_route)), schedule(chosen_schedule), cut(cut_of(problem, route)),
      a(path_of(problem, route, Cut::rows, needs)), b(path_of(problem, route, Cut::columns, needs)),
      window(problem.window), epilogue{.layout = {},
                                       .gated = problem.gated,
                                       .pairs = route.swaps ? kernel::Axis::row : kernel::Axis::column,
                                       .grouped = cut == Cut::rows,
                                       .key_bytes = size_in_bytes(problem.epilogue.real)} {}

const Program& Mainloop::first_epilogue(const GemmProblem& problem) const {
    return schedule.splits > 1 ? identity_program(problem.accumulator()) : problem.epilogue;
}

Matrix Mainloop::first_output(const GemmProblem& problem) const {
    return schedule.splits > 1
               ? padded_matrix(nullptr, problem.accumulator(), problem.m(), problem.n(), problem.batches())
               : problem.d;
}

bool Mainloop::has_uniform_scales(const GemmProblem& problem, kernel::Axis axis) const {
    const bool of_rows = axis == kernel::Axis::row;
    const std::optional<BlockScales>& scales = of_rows ? problem.scale_a : problem.scale_b;
    if (!scales || scales->values.row_stride == 0) {
        return true;
    }
    const int extent = epilogue.output_of(epilogue.layout.shape()).along(axis);
    return cut != (of_rows ? Cut::rows : Cut::columns) && scales->extent % extent == 0 &&
           (!epilogue.pairs_along(axis) || (of_rows ? problem.m() : problem.n()) % scales->extent == 0);
}

bool Mainloop::is_window(kernel::Axis axis) const {
    return window && window->is_b == (axis == kernel::Axis::column);
}

std::string Mainloop::entry_prefix() const {
    return text(window ? "tilework_conv_" : "tilework_gemm_", route.type_name(route.loaded.a));
}

Workload Mainloop::workload(const GemmProblem& problem) const {
    const auto matrices = static_cast<double>(problem.batches());
    const auto share = [&](std::int64_t extent, Cut along) {
        return std::max(static_cast<double>(extent) / (cut == along ? matrices : 1), 1.0 / matrices);
    };
    return {.m = share(problem.a.rows, Cut::rows),
            .n = share(problem.b.columns, Cut::columns),
            .k = share(route.loaded_depth(problem.k()), Cut::k),
            .matrices = matrices,
            .cut = cut};
}

std::string times(int x, int y) {
    return std::to_string(x) + "x" + std::to_string(y);
}

} // namespace tilework::detail::gpu
