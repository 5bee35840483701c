// Prepares a distance's launches together, and spells their sources.
#include "backend/gpu/distance/pipeline.hpp"

#include <algorithm>
#include <array>

#include "backend/gpu/operand_path.hpp"
#include "backend/gpu/sources.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {

void Pipeline::prepare() const {
    for (const auto& step : steps_) {
        step->prepare();
    }
}

std::vector<CompiledKernel> Pipeline::compile() const {
    std::vector<CompiledKernel> launches;
    for (const auto& step : steps_) {
        std::ranges::move(step->compile(), std::back_inserter(launches));
    }
    return launches;
}

std::size_t Pipeline::reserve(std::int64_t bytes) {
    const std::size_t offset = layout_.reserve(kernel::round_up<std::int64_t>(bytes, kernel::vector_bytes));
    workspace_bytes = std::max(workspace_bytes, layout_.bytes);
    return offset;
}

const Pass& Pipeline::add(Source source, LaunchShape largest) {
    const auto pass = std::make_shared<const Pass>(std::move(source), gpu_, largest);
    steps_.push_back(pass);
    return *pass;
}

const GemmKernel& Pipeline::add(std::shared_ptr<const GemmKernel> product) {
    const GemmKernel& added = *product;
    instruction = added.instruction;
    notes.insert(notes.end(), added.notes.begin(), added.notes.end());
    steps_.push_back(std::move(product));
    return added;
}

std::string map_name(kernel::RowMap map) {
    constexpr std::array maps = {"none", "unit", "centred_unit", "unit_sum", "root", "truth"};
    return text("RowMap::", maps.at(static_cast<std::size_t>(map)));
}

std::string formula_text(const DistanceProblem& problem) {
    constexpr std::array endings = {"none",
                                    "root",
                                    "half",
                                    "root_of_half",
                                    "pth_root",
                                    "mean",
                                    "complement_of_mean",
                                    "root_of_complement"};
    const kernel::Formula formula = problem.formula();
    return text("Formula{", map_name(formula.map), ", ", pairing_name(formula.pairing),
                ", Ending::", endings.at(static_cast<std::size_t>(formula.ending)), "}");
}

std::string row_type(const DistanceProblem& problem) {
    // Each element of a run is code of its own.
    constexpr int longest_run = 8;
    const bool by_runs = has_whole_vectors(problem.x) && has_whole_vectors(problem.y) &&
                         !kernel::is_long(problem.formula().pairing);
    const DType dtype = problem.x.dtype;
    return text("Row<", name(dtype), ", ",
                by_runs ? std::min(kernel::vector_bytes / size_in_bytes(dtype), longest_run) : 1, ">");
}

std::int64_t part_extent(std::int64_t extent, std::int64_t most) {
    const std::int64_t parts = kernel::divide_up(extent, std::max<std::int64_t>(most, 1));
    if (parts <= 1) {
        return extent;
    }
    const auto step = kernel::round_up<std::int64_t>(kernel::divide_up(extent, parts), kernel::vector_bytes);
    return std::min(extent, step + extent % kernel::vector_bytes);
}

std::int64_t next_extent(std::int64_t left, std::int64_t largest) {
    return left <= largest ? left : largest - largest % kernel::vector_bytes;
}

} // namespace tilework::detail::gpu
