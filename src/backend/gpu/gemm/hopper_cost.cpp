// A kernel takes as long as its busiest block, or as its traffic to memory if that is longer.
//
// Times are in microseconds. The constants are a least-squares fit to kernels' times on a few hundred
// shapes on an H100 SXM and an H200, weighted towards ranking the fastest ones right; docs/speed.md has the
// result.
#include "backend/gpu/gemm/hopper_cost.hpp"

#include <algorithm>
#include <cmath>

#include "backend/gpu/gemm/selection.hpp"
#include "backend/gpu/gemm/window.hpp"

namespace tilework::detail::gpu {
namespace {

constexpr double launch_time = 1.16;
constexpr double cluster_launch_time = 0.14;
/// The part of the memory's nominal rate that a stream of loads reaches.
constexpr double memory_efficiency = 0.88;

// One block of K.
constexpr double multiply_time_per_element = 1.56e-5;
/// Products of bytes lower the clock further, though less so where teams take turns.
constexpr double factor_of_bytes = 1.25;
constexpr double pingpong_factor_of_bytes = 1.15;
constexpr double least_step_time = 0.1;
constexpr double time_per_box = 0.017;
constexpr double time_per_window_pixel = 1e-3;
constexpr double load_latency = 0.36;
/// A cluster refills a stage only when its slowest block has released it.
constexpr double cluster_latency_factor = 1.34;
constexpr double cache_bytes_per_time = 2.66e7;
/// At its power limit the chip pays for each byte that it moves with clock rate.
constexpr double energy_time_per_byte = 2.2e-7;
constexpr double multicast_traffic_factor = 0.54;
/// Each row of a box that does not start on a cache line takes two.
constexpr double misaligned_traffic_factor = 2.3;
constexpr double steps_to_fill_pipeline = 3.3;

// The same by gatherers.
constexpr double gathering_latency = 0.54;
constexpr double gathering_time_per_row = 0.0044;
constexpr double gathering_time_per_byte = 4.1e-6;

// One tile's epilogue.
constexpr double time_per_piece = 0.04;
constexpr double store_time_per_byte = 2.33e-5;
constexpr double time_per_instruction = 7.25e-6;
constexpr double instructions_per_element_store = 14;
/// One warp for each scheduler cannot hide its own latencies.
constexpr double lone_warpgroup_factor = 1.4;
/// The part of one team's epilogue that holds up the other's products.
constexpr double pingpong_interference = 0.41;

// Memory and the passes.
/// An operand that several clusters read is partly fetched again by the other half of L2.
constexpr double shared_operand_factor = 1.165;
constexpr double split_cluster_factor = 1.12;
constexpr double pass_launch_time = 1.19;
constexpr double partial_sum_bytes_per_time = 1.9e6;
constexpr double time_per_split = 0.034;

// Hooks, widening and stream-K.
/// From a warpgroup's last wgmma to the first of its next product.
constexpr double hook_latency = 0.08;
constexpr double hook_time_per_register = 1.2e-3;
/// What the hooks of several warpgroups still add to the time of their products.
constexpr double hook_factor = 1.06;
/// The same with block scales, and with one for each column.
constexpr double scaled_hook_factor = 1.25;
constexpr double column_scaled_hook_factor = 1.7;
constexpr double widening_time_per_element = 1.9e-5;
/// What a warpgroup with two slabs adds, since it has fewer others to multiply meanwhile.
constexpr double tall_hook_factor = 1.07;
constexpr double park_time_per_byte = 2.4e-5;
/// Under stream-K blocks are at different places along K, so L2 keeps little of a large operand for the next.
constexpr double stream_refetch_factor = 0.62;
constexpr double cache_bytes = 8.8e6;

/// The larger of two times that overlap, and somewhat more where they are close.
double overlapped(double x, double y) {
    const auto eighth_power = [](double value) { return std::pow(value, 8); };
    return std::pow(eighth_power(x) + eighth_power(y), 1.0 / 8);
}

/// What the tiles make of A along M, or of B along N.
struct Side {
    double extent;
    /// With those that only fill up a cluster.
    double tiles;
    double boxes_per_step;
    /// What an average block asks of L2.
    double traffic_per_step;
    /// What all blocks ask of memory, for each k.
    double memory_bytes;
    double repacked_bytes;
    /// The rows of a stage that gatherers go through in a step, and what an average block loads.
    double gathered_rows;
    double gathered_bytes;
};

struct Sharing {
    int tile_extent;
    /// How many blocks of a cluster need the same tile of this operand.
    int sharers;
    bool has_other_readers;
};

/// Of A, or else of B.
Side side_of(const GemmProblem& problem, const HopperConfig& config, const Workload& work, bool is_a) {
    const kernel::Coordinate tile{config.shape.rows * config.cluster.row,
                                  config.shape.columns * config.cluster.column};
    const Matrix operand = is_a ? problem.a : transposed(problem.b);
    const OperandPath& path = is_a ? config.a : config.b;
    const DType loaded = is_a ? config.route.loaded.a : config.route.loaded.b;
    const Sharing sharing = is_a ? Sharing{config.shape.rows, config.cluster.column, work.n > tile.column}
                                 : Sharing{config.shape.columns, config.cluster.row, work.m > tile.row};
    const double extent = is_a ? work.m : work.n;
    const double tiles = is_a ? work.tiles_down(tile.row) * config.cluster.row
                              : work.tiles_across(tile.column) * config.cluster.column;
    const bool in_panels = path.major == kernel::Major::mn;
    const bool misaligned =
        (!path.repacked &&
         bytes_of(loaded, path.as_stored(operand).row_stride) % kernel::swizzle_bytes != 0) ||
        (in_panels && sharing.tile_extent % kernel::panel_width != 0);
    const auto depth_bytes = static_cast<int>(bytes_of(loaded, config.depth()));
    const double tile_bytes = kernel::operand_stage_bytes(sharing.tile_extent, path.major, depth_bytes);
    const double matrices = operand.batch_stride != 0 || work.cut != Cut::none ? work.matrices : 1;
    const double elements = extent * matrices / 8;
    Side side{.extent = extent,
              .tiles = tiles,
              .boxes_per_step =
                  in_panels ? std::ceil(std::min<double>(extent, sharing.tile_extent) / kernel::panel_width)
                            : kernel::divide_up(depth_bytes, kernel::swizzle_bytes),
              .traffic_per_step = tile_bytes * extent / (tiles * sharing.tile_extent) *
                                  (misaligned ? misaligned_traffic_factor : 1) *
                                  (sharing.sharers > 1 ? multicast_traffic_factor : 1),
              .memory_bytes =
                  size_in_bits(loaded) * elements * (sharing.has_other_readers ? shared_operand_factor : 1),
              .repacked_bytes =
                  path.repacked ? (size_in_bits(operand.dtype) + size_in_bits(loaded)) * elements : 0,
              .gathered_rows = in_panels ? kernel::divide_up(sharing.tile_extent, kernel::panel_width) *
                                               (config.depth() + std::min<double>(work.k, config.depth())) / 2
                                         : std::min<double>(std::ceil(extent / 32) * 32, sharing.tile_extent),
              .gathered_bytes =
                  extent / tiles * std::min<double>(work.k, config.depth()) * size_in_bits(loaded) / 8};
    if (config.is_window(is_a ? kernel::Axis::row : kernel::Axis::column)) {
        // Windows overlap, so memory gives each element once for all its taps.
        const Window& window = *config.window;
        const Grid& images = window.images;
        side.memory_bytes *=
            std::min(static_cast<double>(images.items() * images.points() * images.channels()) /
                         static_cast<double>(window.rows() * window.columns()),
                     1.0);
    }
    return side;
}

class Estimate {
public:
    Estimate(const Gpu& gpu, const GemmProblem& problem, const HopperConfig& config)
        : gpu_(gpu), problem_(problem), config_(config), shape_(config.shape),
          splits_(config.schedule.splits), work_(config.workload(problem)),
          a_(side_of(problem, config, work_, true)), b_(side_of(problem, config, work_, false)),
          tiles_(a_.tiles * b_.tiles * work_.matrices), runs_(run_load(gpu, config, problem)),
          waves_(selects() ? runs_.tiles : std::ceil(tiles_ * splits_ / gpu.processors)),
          busy_(config.schedule.streams ? 1 : tiles_ * splits_ / waves_ / gpu.processors) {}

    [[nodiscard]] double total() const {
        const double step = step_time();
        const double steps = std::ceil(work_.k / config_.depth() / splits_);
        const double product = steps * step;
        const double epilogue = epilogue_time();
        const double per_further_wave = shape_.teams == 2
                                            ? overlapped(product + pingpong_interference * epilogue, epilogue)
                                            : product + epilogue;
        const bool streams = config_.schedule.streams;
        const double last_product =
            streams ? overlapped(std::ceil(steps * last_wave() / gpu_.processors) * step, refetch_time(steps))
                    : product;
        const double filling = shape_.gatherers > 0 ? gathering_time() : steps_to_fill_pipeline * step;
        return launch_time + (in_clusters() ? cluster_launch_time : 0) + filling +
               overlapped(last_product + (waves_ - 1) * per_further_wave, memory_time()) +
               (streams ? stream_time() : epilogue) + passes_time() + runs_.admission_seconds * 1e6;
    }

private:
    [[nodiscard]] bool in_clusters() const { return config_.cluster_blocks() > 1; }
    [[nodiscard]] bool selects() const { return config_.epilogue.nearest.has_value(); }
    [[nodiscard]] double outputs() const {
        return work_.m * work_.n * work_.matrices / (problem_.gated ? 2 : 1);
    }
    [[nodiscard]] double last_wave() const { return tiles_ - (waves_ - 1) * gpu_.processors; }
    [[nodiscard]] double memory_bytes_per_time() const {
        return gpu_.memory_bytes_per_second * memory_efficiency * 1e-6;
    }

    /// Four limits that hide one another only in part, so they add as squares.
    [[nodiscard]] double step_time() const {
        if (shape_.gatherers > 0) {
            return gathering_time() / shape_.gatherers +
                   gathering_time_per_byte * (a_.gathered_bytes + b_.gathered_bytes) * busy_;
        }
        const double traffic = (a_.traffic_per_step + b_.traffic_per_step) * busy_;
        const double latency =
            load_latency * (in_clusters() ? cluster_latency_factor : 1) / (config_.stages - 1);
        const double issue = least_step_time + time_per_box * (a_.boxes_per_step + b_.boxes_per_step);
        const double cache = traffic * gpu_.processors / cache_bytes_per_time;
        return std::hypot(multiply_time(), std::hypot(latency, window_time()), std::hypot(issue, cache)) +
               energy_time_per_byte * traffic;
    }

    /// From a block of K's first load to its landing.
    [[nodiscard]] double gathering_time() const {
        return gathering_latency + gathering_time_per_row * (a_.gathered_rows + b_.gathered_rows);
    }

    /// In im2col mode TMA takes a time for each pixel of a box, however few its channels.
    [[nodiscard]] double window_time() const {
        const Window* window = config_.window.get();
        if (window == nullptr) {
            return 0;
        }
        const int pixels =
            window->is_b ? shape_.columns / config_.cluster.row : shape_.rows / config_.cluster.column;
        return time_per_window_pixel * pixels * kernel::swizzle_bytes / window->box_bytes;
    }

    [[nodiscard]] double multiply_time() const {
        const int depth = config_.depth();
        // Below 64 columns, wgmma is bound by reading A from shared memory.
        const double factor_of_type = size_in_bytes(config_.route.multiplied.b) > 1 ? 1
                                      : shape_.teams > 1                            ? pingpong_factor_of_bytes
                                                                                    : factor_of_bytes;
        const double products = config_.widens() ? multiply_time_per_element * shape_.rows * shape_.columns *
                                                       depth / kernel::panel_width
                                                 : multiply_time_per_element * factor_of_type * shape_.rows *
                                                       std::max(shape_.columns, kernel::wgmma_rows);
        if (config_.route.hook_depth == 0) {
            return products;
        }
        const double busy =
            products + (config_.widens() ? widening_time_per_element * shape_.rows * depth : 0);
        const bool scaled = (problem_.scale_a || problem_.scale_b) && !config_.widens();
        const double factor = !config_.has_uniform_scales(problem_, kernel::Axis::column)
                                  ? column_scaled_hook_factor
                              : scaled ? scaled_hook_factor
                                       : hook_factor;
        const int hooks = kernel::divide_up(depth, config_.route.hook_depth) * shape_.rows /
                          shape_.warpgroups / kernel::wgmma_rows;
        return std::max(
            busy * factor * (shape_.rows > shape_.warpgroups * kernel::wgmma_rows ? tall_hook_factor : 1),
            busy / shape_.warpgroups + hooks * (hook_latency + hook_time_per_register * shape_.columns / 2));
    }

    [[nodiscard]] double epilogue_time() const {
        const double elements = static_cast<double>(shape_.rows) * shape_.columns / (problem_.gated ? 2 : 1);
        const double pieces =
            elements / (shape_.warpgroups * kernel::wgmma_rows * config_.epilogue.piece().column);
        const double stored_bytes =
            selects() ? 0 : outputs() / tiles_ * size_in_bytes(config_.first_output(problem_).dtype);
        const double instructions =
            config_.first_epilogue(problem_).instructions() +
            (config_.epilogue.stores.front().by_tma || selects()
                 ? 0
                 : instructions_per_element_store / config_.epilogue.stores.front().run);
        return time_per_piece * pieces + store_time_per_byte * stored_bytes * busy_ +
               time_per_instruction * instructions * elements *
                   (shape_.warpgroups == 1 ? lone_warpgroup_factor : 1);
    }

    /// The last wave's epilogue comes after this, so its traffic is left out.
    [[nodiscard]] double memory_time() const {
        double bytes_per_output = selects() ? 0 : size_in_bytes(problem_.d.dtype);
        for (const Matrix& operand : problem_.epilogue.operands) {
            bytes_per_output +=
                operand.row_stride != 0 && operand.column_stride != 0 ? size_in_bytes(operand.dtype) : 0;
        }
        const double inputs = (a_.memory_bytes + b_.memory_bytes) * work_.k;
        const double bytes = splits_ > 1 ? inputs * (in_clusters() ? split_cluster_factor : 1)
                                         : inputs + bytes_per_output * outputs() * (waves_ - 1) / waves_;
        return bytes / memory_bytes_per_time();
    }

    /// Of the shared tiles' loads from memory.
    [[nodiscard]] double refetch_time(double steps) const {
        const double inputs = (a_.memory_bytes + b_.memory_bytes) * work_.k * last_wave() / tiles_;
        const double loaded = last_wave() * steps * config_.stage_bytes() * (in_clusters() ? 0.75 : 1);
        return loaded * stream_refetch_factor * inputs / (inputs + cache_bytes) / memory_bytes_per_time();
    }

    /// Most blocks park two parts, and the second kernel reads them all.
    [[nodiscard]] double stream_time() const {
        const double tile_bytes = sizeof(float) * static_cast<double>(shape_.rows) * shape_.columns;
        return 2 * park_time_per_byte * tile_bytes + pass_launch_time +
               time_per_split * gpu_.processors / last_wave() +
               (gpu_.processors + last_wave()) * tile_bytes / partial_sum_bytes_per_time;
    }

    [[nodiscard]] double passes_time() const {
        const auto repack = [&](const Side& side) {
            return side.repacked_bytes > 0
                       ? pass_launch_time + side.repacked_bytes * work_.k / memory_bytes_per_time()
                       : 0;
        };
        const double per_split = time_per_split + outputs() * sizeof(float) / partial_sum_bytes_per_time;
        return repack(a_) + repack(b_) + (splits_ > 1 ? pass_launch_time + splits_ * per_split : 0);
    }

    const Gpu& gpu_;
    const GemmProblem& problem_;
    const HopperConfig& config_;
    const kernel::HopperShape& shape_;
    int splits_;
    Workload work_;
    Side a_;
    Side b_;
    double tiles_;
    RunLoad runs_;
    double waves_;
    /// The part of the multiprocessors that an average wave uses.
    double busy_;
};

} // namespace

double estimate_seconds(const Gpu& gpu, const GemmProblem& problem, const HopperConfig& config) {
    return Estimate(gpu, problem, config).total() * 1e-6;
}

} // namespace tilework::detail::gpu
