// Fits a team of threads to a row, and launches it.
#include "backend/gpu/rows.hpp"

#include <algorithm>

#include "backend/gpu/function.hpp"
#include "backend/gpu/gpu_kernel.hpp"
#include "backend/gpu/sources.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::RowShape;

/// The threads of a team, and the elements of f32 that each holds. The last team streams a row of any length.
// clang-format off
constexpr auto teams = std::to_array<std::array<int, 2>>({
    {8, 8}, {8, 16}, {8, 32}, {32, 16}, {32, 24}, {32, 32}, {32, 48}, {64, 32}, {64, 40}, {64, 48},
    {128, 32}, {128, 40}, {128, 48}, {256, 32}, {256, 40}, {256, 48}, {512, 32}, {512, 0},
});
// clang-format on
constexpr std::int64_t longest_row = std::int64_t{1} << 30;
/// HIP counts a launch's threads in 32 bits.
constexpr std::int64_t most_blocks = std::int64_t{1} << 22;

/// As many as fill a vector of x, if every row of every tensor is made of such runs.
int widest_run(const RowProblem& problem) {
    const int run = kernel::vector_bytes / size_in_bytes(problem.x.dtype);
    bool fits = problem.columns() % run == 0;
    RowProblem in_runs = problem;
    in_runs.scale_tensor.reset();
    for_each_tensor(in_runs, [&](const Grid& grid, bool /*is_output*/) {
        const int bytes = size_in_bytes(grid.dtype);
        const int access = std::min(run * bytes, kernel::vector_bytes);
        fits = fits && grid.strides.back() == 1 &&
               reinterpret_cast<std::uintptr_t>(grid.data) % access == 0 &&
               std::all_of(grid.strides.begin(), grid.strides.end() - 1,
                           [&](std::int64_t stride) { return stride * bytes % access == 0; });
    });
    return fits ? run : 1;
}

kernel::RowView rows_of(const std::optional<Grid>& grid) {
    kernel::RowView view{};
    if (grid) {
        view.data = grid->data;
        std::reverse_copy(grid->strides.begin(), grid->strides.end() - 1, std::begin(view.strides));
        view.column_stride = grid->strides.back();
    }
    return view;
}

int row_axes(const RowProblem& problem) {
    const auto& extents = problem.x.extents;
    return static_cast<int>(
        std::count_if(extents.begin(), extents.end() - 1, [](std::int64_t extent) { return extent > 1; }));
}

kernel::NormaliseArguments arguments_of(const RowProblem& problem) {
    const auto& extents = problem.x.extents;
    kernel::NormaliseArguments arguments{.x = rows_of(problem.x),
                                         .residual = rows_of(problem.residual),
                                         .sum = rows_of(problem.sum),
                                         .y = rows_of(problem.y),
                                         .weight = rows_of(problem.weight),
                                         .bias = rows_of(problem.bias),
                                         .scale_tensor =
                                             static_cast<const float*>(rows_of(problem.scale_tensor).data),
                                         .scale = problem.scale,
                                         .eps = problem.eps,
                                         .extents = {},
                                         .axes = row_axes(problem),
                                         .columns = static_cast<int>(problem.columns()),
                                         .rows = problem.rows()};
    std::reverse_copy(extents.begin(), extents.end() - 1, std::begin(arguments.extents));
    return arguments;
}

/// Left alone, ptxas takes so many registers that too few bytes of 16-bit rows are on their way from memory.
int least_blocks(const RowProblem& problem, const RowShape& shape) {
    constexpr int registers_of_processor = 65536;
    constexpr int other_registers = 32;
    const auto is_narrow = [](const std::optional<Grid>& grid) {
        return !grid || size_in_bytes(grid->dtype) <= 2;
    };
    const bool is_light = is_narrow(problem.x) && is_narrow(problem.weight) && is_narrow(problem.bias) &&
                          !shape.has_residual && shape.run > 1 && shape.axes == 1 && shape.held >= 32;
    return is_light ? registers_of_processor / (shape.held + other_registers) / shape.threads() : 1;
}

Source source_of(const RowProblem& problem, const RowShape& shape) {
    const auto type = [](const std::optional<Grid>& grid) { return grid ? name(grid->dtype) : "void"; };
    return pass_source(
        "normalise",
        text("RowShape{RowFunction::", name_of(shape.function), ", ", shape.team, ", ", shape.held, ", ",
             shape.run, shape.has_residual ? ", true, " : ", false, ", shape.axes, "}, ", type(problem.x),
             ", ", type(problem.y), ", ", type(problem.weight), ", ", type(problem.bias)),
        "NormaliseArguments", text(shape.threads(), ", ", least_blocks(problem, shape)).c_str());
}

class TeamKernel final : public GpuKernel<RowProblem> {
public:
    TeamKernel(const Gpu& gpu, const RowProblem& problem, const RowShape& shape)
        : GpuKernel(gpu), function_(source_of(problem, shape), gpu) {
        const auto blocks = kernel::divide_up<std::int64_t>(problem.rows(), shape.threads() / shape.team);
        launch_ = {.blocks = static_cast<unsigned>(std::min(blocks, most_blocks)),
                   .threads = static_cast<unsigned>(shape.threads()),
                   .shared_memory_bytes = static_cast<unsigned>(shape.shared_bytes())};
        instruction = "fma";
        if (!gpu.note.empty()) {
            notes.push_back(gpu.note);
        }
        if (shape.run == 1) {
            notes.emplace_back(
                "elements are moved one by one; vectors need contiguous rows that start and end "
                "on multiples of 16 bytes");
        }
        if (shape.held == 0) {
            notes.emplace_back("a row does not stay in registers, so each pass over it reads it again");
        }
    }

    void prepare() const override { function_.prepare(); }
    [[nodiscard]] std::vector<CompiledKernel> compile() const override {
        return {function_.compile(launch_)};
    }

private:
    void launch(const RowProblem& problem, const Run& run) const override {
        function_.launch(launch_, run.stream, {argument(arguments_of(problem))});
    }

    Function function_;
    LaunchShape launch_;
};

} // namespace

std::vector<RowCandidate> row_candidates(const Gpu& gpu, const RowProblem& problem) {
    const int run = widest_run(problem);
    // Single elements each need an address, and those of f64 two registers.
    const int sharing = problem.x.dtype == DType::f64 || run == 1 ? 2 : 1;
    const double column_seconds = 2.0 * static_cast<double>(problem.rows()) * size_in_bytes(problem.x.dtype) /
                                  gpu.memory_bytes_per_second;
    std::vector<RowCandidate> candidates;
    for (const auto& [team, held] : teams) {
        const RowShape shape{problem.function,
                             team,
                             held / sharing,
                             run,
                             problem.residual.has_value(),
                             row_axes(problem) > 1 ? kernel::most_row_axes : 1};
        const std::int64_t room = held == 0 ? longest_row : std::int64_t{team} * shape.held;
        candidates.push_back(
            {.name = held == 0 ? text("rows_streamed_", team) : text("rows_held_", team, "x", shape.held),
             .refusal = problem.columns() > room ? text("it takes rows of up to ", room) : "",
             .second_choice = held == 0,
             // An idle place in a team takes about as long as a filled one.
             .seconds = column_seconds * static_cast<double>(held == 0 ? 2 * problem.columns() : room),
             .make = [gpu, &problem, shape] { return std::make_shared<TeamKernel>(gpu, problem, shape); }});
    }
    return candidates;
}

} // namespace tilework::detail::gpu
