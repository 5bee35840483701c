// Lists the GEMM kernels for a problem: on each route, each tile shape with each useful cluster and schedule.
#include "backend/gpu/gemm/candidates.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "backend/gpu/gemm/fragment_config.hpp"
#include "backend/gpu/gemm/fragment_tiles.hpp"
#include "backend/gpu/gemm/hopper_cost.hpp"
#include "backend/gpu/gemm/launches.hpp"
#include "backend/gpu/gemm/order.hpp"
#include "backend/gpu/gemm/slabs.hpp"
#include "backend/gpu/gemm/window.hpp"
#include "backend/gpu/instructions.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::divide_up;

// Rows, columns, warpgroups in a team, teams. Each is a kernel to compile, so the lists are kept short.
// clang-format off
constexpr auto plain_shapes = std::to_array<kernel::HopperShape>({
    {64, 32, 1, 1}, {64, 64, 1, 1}, {64, 112, 1, 1}, {64, 128, 1, 1},
    {128, 64, 2, 1}, {128, 96, 2, 1}, {128, 128, 2, 1}, {128, 160, 2, 1},
    {128, 192, 2, 1}, {128, 208, 2, 1}, {128, 224, 2, 1}, {128, 256, 2, 1}, {192, 192, 3, 1},
    {128, 128, 1, 2}, {128, 160, 1, 2}, {128, 192, 1, 2},
});
/// A hook needs room for a product beside the sums, and warpgroups that multiply at the same time.
constexpr auto hooked_shapes = std::to_array<kernel::HopperShape>({
    {64, 32, 1, 1}, {64, 64, 1, 1}, {64, 112, 1, 1}, {64, 128, 1, 1},
    {128, 64, 2, 1}, {128, 96, 2, 1}, {128, 128, 2, 1}, {128, 160, 2, 1}, {128, 192, 2, 1},
    {192, 128, 3, 1}, {256, 112, 2, 1}, {256, 128, 2, 1},
});
/// The rows are the weights', and the columns are often few.
constexpr auto widening_shapes = std::to_array<kernel::HopperShape>({
    {64, 16, 1, 1}, {128, 16, 2, 1}, {192, 16, 3, 1}, {256, 16, 4, 1},
    {128, 32, 2, 1}, {128, 64, 2, 1}, {192, 64, 3, 1}, {128, 96, 2, 1}, {128, 128, 2, 1},
});
/// For small and thin products, which a launch that repacks would hold up.
constexpr auto gathering_shapes = std::to_array<kernel::HopperShape>({
    {64, 16, 1, 1, 3}, {64, 32, 1, 1, 3}, {64, 64, 1, 1, 3}, {64, 128, 1, 1, 3}, {128, 32, 1, 1, 3}, {128, 64, 2, 1, 2},
});
/// Convolutions have many rows and often few columns.
constexpr auto window_shapes = std::to_array<kernel::HopperShape>({
    {64, 32, 1, 1}, {64, 64, 1, 1}, {64, 128, 1, 1}, {128, 64, 2, 1}, {128, 128, 2, 1}, {128, 192, 2, 1},
    {128, 256, 2, 1}, {192, 128, 3, 1}, {192, 192, 3, 1}, {256, 64, 2, 1}, {256, 128, 2, 1},
    {256, 16, 1, 2}, {256, 32, 1, 2}, {128, 64, 1, 2}, {256, 64, 1, 2}, {128, 96, 1, 2}, {128, 128, 1, 2},
    {128, 160, 1, 2}, {128, 192, 1, 2},
});
/// Their weight gradients have few rows, and columns in whole panels.
constexpr auto gradient_shapes = std::to_array<kernel::HopperShape>({
    {64, 64, 1, 1}, {64, 128, 1, 1}, {64, 192, 1, 1}, {64, 256, 1, 1}, {128, 64, 2, 1}, {128, 128, 2, 1},
    {128, 192, 2, 1}, {128, 256, 2, 1}, {192, 128, 3, 1}, {192, 192, 3, 1}, {256, 128, 2, 1},
});
// clang-format on

/// Larger clusters leave some of an H100's multiprocessors idle.
constexpr auto clusters = std::to_array<kernel::Coordinate>({{1, 1}, {2, 1}, {1, 2}});

constexpr std::array split_counts = {2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128};

/// Collects the candidates of one route.
class Listing {
public:
    /// Every candidate starts as a copy of `common`.
    Listing(const Gpu& gpu, const GemmProblem& problem, const Route& route, bool is_whole,
            MainloopCandidate common, std::vector<MainloopCandidate>& candidates)
        : gpu_(gpu), problem_(route.swaps ? transposed(problem) : problem), route_(route),
          is_whole_(is_whole), common_(std::move(common)), candidates_(candidates) {}

    void add_hopper() {
        for (const kernel::HopperShape& shape : hopper_shapes()) {
            for (const kernel::Coordinate cluster : clusters) {
                const auto configure = [&](Schedule schedule) {
                    return HopperConfig(gpu_, problem_, route_, shape, cluster, schedule);
                };
                // Two teams need several tiles for each block, and a split is for when there are too few.
                add_schedules(configure, cluster.row * cluster.column, shape.teams == 1);
            }
        }
        if (may_gather()) {
            for (const kernel::HopperShape& shape : gathering_shapes) {
                add_schedules(
                    [&](Schedule schedule) {
                        return HopperConfig(gpu_, problem_, route_, shape, {1, 1}, schedule);
                    },
                    1, true);
            }
        }
    }

    void add_fragment() {
        for (const kernel::FragmentShape& shape : fragment_tiles(*gpu_.target, problem_, route_)) {
            add_schedules(
                [&](Schedule schedule) {
                    return FragmentConfig(*gpu_.target, problem_, route_, shape, schedule);
                },
                1, true);
        }
    }

private:
    /// If it is a plain product of 16-bit numbers, whose rows are contiguous but not all aligned for TMA.
    [[nodiscard]] bool may_gather() const {
        const TypePair given{problem_.a.dtype, problem_.b.dtype};
        if (size_in_bits(given.a) != 16 || route_.multiplied != given || route_.hook_depth > 0 ||
            route_.scales_first || problem_.window || problem_.groups || problem_.gated ||
            problem_.epilogue.nearest) {
            return false;
        }
        const auto repacks = [&](const kernel::HopperShape& shape) {
            const HopperConfig config(gpu_, problem_, route_, shape, {1, 1}, {});
            return config.a.repacked || config.b.repacked;
        };
        return repacks(plain_shapes.front()) && !repacks(gathering_shapes.front());
    }

    [[nodiscard]] std::span<const kernel::HopperShape> hopper_shapes() const {
        using Shapes = std::span<const kernel::HopperShape>;
        if (problem_.window) {
            return problem_.window->is_b ? Shapes(gradient_shapes) : Shapes(window_shapes);
        }
        if (route_.hook_depth == 0) {
            return plain_shapes;
        }
        return route_.loaded == route_.multiplied ? Shapes(hooked_shapes) : Shapes(widening_shapes);
    }

    template <class Configure>
    void add_schedules(Configure configure, int worker_blocks, bool may_split) {
        if (problem_.epilogue.nearest) {
            add_runs(configure);
            return;
        }
        // Slabs along K meet as partial sums.
        const int fewest = problem_.k() > max_slab_extent ? 2 : 1;
        const auto first = configure({.splits = fewest});
        const Tiling tiling = first.tiling(gpu_);
        const double tiles = count_tiles(problem_, first.cut, tiling.tile);
        const auto k_blocks = divide_up<std::int64_t>(route_.loaded_depth(problem_.k()), tiling.depth);
        if (fewest == 1 || may_split) {
            add(first, tiles);
        }
        if (problem_.groups || problem_.gated || !may_split ||
            problem_.pairing == kernel::Pairing::largest_difference) {
            return;
        }
        // A split helps only while multiprocessors would be idle without it.
        for (const int splits : split_counts) {
            if (splits > fewest && splits <= k_blocks &&
                tiles * worker_blocks * splits <= 2 * gpu_.processors) {
                add(configure({.splits = splits}), tiles);
            }
        }
        // A weight gradient has so few tiles that the counts above may leave many workers idle.
        if (const auto filling = static_cast<int>(tiling.resident_workers / tiles);
            problem_.window && problem_.window->is_b && filling > 1 && filling <= k_blocks &&
            std::ranges::find(split_counts, filling) == split_counts.end()) {
            add(configure({.splits = filling}), tiles);
        }
        const double last_wave = std::fmod(tiles, tiling.resident_workers);
        if (last_wave > 0 && k_blocks > 1 && last_wave * static_cast<double>(k_blocks) <= max_slab_extent &&
            is_whole_ && is_one_slab(problem_) &&
            std::ranges::all_of(problem_.epilogue.sinks, &Sink::is_store)) {
            add(configure({.streams = true}), tiles);
        }
    }

    /// With the number of segments that fills a few waves best.
    template <class Configure>
    void add_runs(Configure configure) {
        constexpr int most_waves = 3;
        auto best = configure({.segments = 1});
        const Tiling tiling = best.tiling(gpu_);
        const kernel::RunOrder whole = run_order(best, tiling, problem_);
        for (int waves = 1; waves <= most_waves; ++waves) {
            const int segments =
                std::min(waves * tiling.resident_workers / whole.tiles_down, whole.length / tiling.teams);
            if (const auto other = configure({.segments = std::max(segments, 1)});
                estimate_seconds(gpu_, problem_, other) < estimate_seconds(gpu_, problem_, best)) {
                best = other;
            }
        }
        add(best, count_tiles(problem_, best.cut, tiling.tile));
    }

    template <class Config>
    void add(const Config& config, double tiles) {
        MainloopCandidate& candidate = candidates_.emplace_back(common_);
        candidate.name = config.name();
        if (candidate.refusal.empty()) {
            candidate.refusal =
                tiles > max_slab_extent ? "the output has more than 2^30 tiles" : config.refusal(gpu_);
        }
        if (config.cut == Cut::k && problem_.gated && !fills_vectors(route_.loaded.b, problem_.n())) {
            candidate.refusal =
                "with groups along K, each half of a gated B must be a multiple of 16 bytes wide";
        }
        candidate.seconds = estimate_seconds(gpu_, problem_, config);
        candidate.make = [config] { return std::make_shared<Config>(config); };
    }

    const Gpu& gpu_;
    /// As the mainloop sees it.
    GemmProblem problem_;
    const Route& route_;
    bool is_whole_;
    MainloopCandidate common_;
    std::vector<MainloopCandidate>& candidates_;
};

} // namespace

std::vector<MainloopCandidate> mainloop_candidates(const Gpu& gpu, const GemmProblem& problem,
                                                   bool is_whole) {
    using kernel::Instruction;
    std::vector<MainloopCandidate> candidates;
    Instruction best = Instruction::none;
    std::string passed_over;
    for (Route& route : routes(*gpu.target, problem)) {
        const std::string obstacle = gpu.runtime->obstacle(route.instruction, *gpu.target);
        if (!passed_over.empty()) {
            route.notes.push_back(passed_over);
        }
        best = best == Instruction::none && obstacle.empty() ? route.instruction : best;
        Listing listing(
            gpu, problem, route, is_whole,
            {.name = "", .refusal = obstacle, .second_choice = obstacle.empty() && route.instruction != best},
            candidates);
        if (route.instruction == Instruction::wgmma) {
            listing.add_hopper();
        } else {
            listing.add_fragment();
        }
        passed_over = obstacle.empty() ? "" : text(kind_name(route.instruction), " is not used: ", obstacle);
    }
    return candidates;
}

std::vector<GemmCandidate> gemm_candidates(const Gpu& gpu, const GemmProblem& problem) {
    const bool must_be_whole = problem.groups || problem.gated || problem.scale_a || problem.scale_b;
    if ((must_be_whole && !is_one_slab(problem)) || problem.batches() > max_slab_extent) {
        return {GemmCandidate{
            .name = "fragment",
            .refusal =
                "GPU kernels count in 32 bits. A batch, and any extent of a product with groups, gates or "
                "block scales, must not pass 2^30"}};
    }
    if (problem.k() == 0 && !problem.cuts(Groups::Axis::m)) {
        return {
            {.name = "epilogue_only", .make = [gpu, &problem] { return make_epilogue_only(gpu, problem); }}};
    }
    return converted<GemmProblem>(mainloop_candidates(gpu, problem, true),
                                  [gpu, &problem](std::shared_ptr<const Mainloop> loop) {
                                      return make_gemm(gpu, problem, std::move(loop));
                                  });
}

} // namespace tilework::detail::gpu
