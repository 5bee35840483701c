// What a GEMM's launches need to know of the kernel that multiplies.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backend/gpu/arguments.hpp"
#include "backend/gpu/gemm/epilogue_config.hpp"
#include "backend/gpu/gemm/routes.hpp"
#include "backend/gpu/operand_path.hpp"

namespace tilework::detail::gpu {

/// Kernels count rows, columns and K in 32 bits. A larger problem runs as slabs of at most this extent.
inline constexpr std::int64_t max_slab_extent = std::int64_t{1} << 30;

/// The extent of equal slabs that keep the operands' alignment.
std::int64_t slab_extent(std::int64_t extent);

/// How the blocks share K. If they do, a second kernel adds their sums in order and runs the epilogue.
struct Schedule {
    int splits = 1;
    /// Stream-K, which shares only the tiles of the last wave.
    bool streams = false;
    /// For the top-k sink, the runs that each row of tiles is cut into.
    int segments = 0;

    /// "split4", "streamk" or "topk"
    [[nodiscard]] std::string name() const;
};

/// What a schedule must know of a mainloop. A worker is a block, or a cluster of them.
struct Tiling {
    /// A worker's part of the output.
    kernel::Coordinate tile;
    /// Of a block of K.
    int depth;
    /// The workers that run at one time.
    int resident_workers;
    /// The most that are worth launching.
    int most_workers;
    /// That take a worker's tiles in turn.
    int teams = 1;
};

/// The inputs of one launch of a mainloop's kernel.
struct Inputs {
    /// As stored.
    Matrix a;
    Matrix b;
    kernel::Scales scales;
    double exponent;
    /// If not null, it takes the place of one of the two.
    const Window* window = nullptr;
};

/// The axis of the mainloop's problem that groups cut.
enum class Cut : std::uint8_t { none, rows, columns, k };

/// What an average matrix of the batch is like, for cost models.
struct Workload {
    double m;
    double n;
    double k;
    double matrices;
    Cut cut;

    /// How many tiles of this extent cover the rows, and the columns.
    [[nodiscard]] double tiles_down(int extent) const;
    [[nodiscard]] double tiles_across(int extent) const;
};

/// A mainloop, configured for a problem. That is the transposed one if the route swaps, here and in all that
/// takes a Mainloop.
class Mainloop {
public:
    virtual ~Mainloop() = default;

    [[nodiscard]] virtual std::string name() const = 0;
    [[nodiscard]] virtual std::string instruction() const = 0;
    [[nodiscard]] virtual std::vector<std::string> notes(const GemmProblem& problem) const = 0;
    /// The kernel's symbol, and the lines that define `Loop`.
    [[nodiscard]] virtual Source source() const = 0;
    [[nodiscard]] virtual Tiling tiling(const Gpu& gpu) const = 0;
    [[nodiscard]] virtual LaunchShape launch_shape(int workers) const = 0;
    /// Adds `Loop::Arguments`.
    virtual void add_arguments(ArgumentList& arguments, const Gpu& gpu, const Inputs& inputs) const = 0;

    /// What the mainloop's own kernel applies. Split-K's partial sums are stored as they are.
    [[nodiscard]] const Program& first_epilogue(const GemmProblem& problem) const;
    /// Where that goes: D, or the partial sums of one split, at a null address.
    [[nodiscard]] Matrix first_output(const GemmProblem& problem) const;

    /// Whether one factor of the scales serves all that a warp has of a tile along this axis.
    [[nodiscard]] bool has_uniform_scales(const GemmProblem& problem, kernel::Axis axis) const;
    /// Whether the rows, which are A's, or the columns, which are B's, come from a window.
    [[nodiscard]] bool is_window(kernel::Axis axis) const;
    /// "tilework_gemm_f16" or "tilework_conv_f16".
    [[nodiscard]] std::string entry_prefix() const;
    [[nodiscard]] Workload workload(const GemmProblem& problem) const;

    Route route;
    Schedule schedule;
    Cut cut;
    OperandPath a;
    OperandPath b;
    /// The problem's, of which only what its form decides may be used.
    std::shared_ptr<const Window> window;
    /// The derived class completes it.
    EpilogueConfig epilogue;

protected:
    /// `needs` are the mainloop's own. Those that follow from the route and the problem are added.
    Mainloop(const GemmProblem& problem, Route chosen_route, Schedule chosen_schedule,
             const OperandNeeds& needs);
};

/// "128x256"
std::string times(int x, int y);

} // namespace tilework::detail::gpu
