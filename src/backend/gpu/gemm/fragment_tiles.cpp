// Fits the usual shapes to narrow operands, hooks, gates and windows.
#include "backend/gpu/gemm/fragment_tiles.hpp"

#include <algorithm>

#include "backend/gpu/gemm/window.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::FragmentShape;
using kernel::Instruction;

constexpr int vector_bits = 8 * kernel::vector_bytes;

/// The rows of activations in a thin tile, and the most for which one is offered.
constexpr int thin_side = 16;
constexpr int most_thin_rows = 64;

class Fitter {
public:
    Fitter(const kernel::Target& target, const GemmProblem& problem, const Route& route)
        : target_(target), problem_(problem), route_(route), a_bits_(size_in_bits(route.loaded.a)),
          b_bits_(size_in_bits(route.loaded.b)) {}

    [[nodiscard]] std::vector<FragmentShape> all() const {
        // A long pairing hides its loads in any tile, and a large one would only take longer to compile.
        if (kernel::is_long(problem_.pairing)) {
            return {finished(usual(false))};
        }
        std::vector shapes = {finished(large()), finished(usual(false))};
        if (has_few_activations()) {
            shapes.push_back(finished(thin(b_bits_ < a_bits_)));
        }
        if (problem_.window) {
            add_for_few_filters(shapes);
        }
        return shapes;
    }

private:
    [[nodiscard]] FragmentShape usual(bool large) const {
        const int bytes = std::max(size_in_bits(route_.multiplied.a) / 8, 1);
        FragmentShape shape = kernel::fragment_shape(target_, route_.instruction, bytes, large);
        // Asynchronous copies cannot widen, and the scaled MFMA takes 4-bit numbers as they are.
        if (shape.copies_asynchronously(target_) || shape.instruction == Instruction::mfma_scaled) {
            // A row of a block then fills at least a sector of 32 bytes.
            keep_narrow(shape, 2);
        }
        return shape;
    }

    void keep_narrow(FragmentShape& shape, int least_vectors) const {
        shape.a_bits = a_bits_;
        shape.b_bits = b_bits_;
        shape.depth = std::max(shape.depth, least_vectors * vector_bits / std::min(a_bits_, b_bits_));
    }

    /// A warp gets less than its usual share where registers are short: with FMA on f64, and with 32 lanes
    /// if a hook keeps a product beside the sums.
    [[nodiscard]] FragmentShape large() const {
        FragmentShape shape = usual(true);
        const bool by_f64_fma = shape.instruction == Instruction::fma && shape.element_bytes == 8;
        if (!by_f64_fma && (route_.hook_depth == 0 || shape.lanes == 64)) {
            return shape;
        }
        if (shape.warp_count() == 8) {
            shape.columns /= 2;
        } else {
            // The narrower operand gets the shorter side, since each warp widens its own fragments.
            shape.warps = b_bits_ < a_bits_ ? kernel::Coordinate{2, 4} : kernel::Coordinate{4, 2};
            // Two sets of scales, with their offsets, take the last registers.
            shape.columns /= problem_.scale_a && problem_.scale_b && b_bits_ >= a_bits_ ? 2 : 1;
        }
        return shape;
    }

    [[nodiscard]] bool has_few_activations() const {
        const bool in_groups = problem_.cuts(Groups::Axis::m);
        const std::int64_t rows = problem_.m() / (in_groups ? problem_.batches() : 1);
        // Some atoms are larger than the tile's thin side, and a gate's halves need a wide one.
        return route_.instruction != Instruction::fma &&
               ((a_bits_ == 16 && b_bits_ < 16 && rows <= most_thin_rows) ||
                (b_bits_ == 16 && a_bits_ < 16 && problem_.n() <= most_thin_rows && !problem_.gated &&
                 usual(false).atom().columns() <= thin_side));
    }

    /// The filters of a group are the columns of a convolution, and the rows of its weight gradient.
    void add_for_few_filters(std::vector<FragmentShape>& shapes) const {
        const bool in_rows = problem_.window->is_b;
        if (FragmentShape half = shapes.front(); half.rows == half.columns) {
            (in_rows ? half.rows : half.columns) /= 2;
            half.warps = in_rows && half.warp_count() == 8 ? kernel::Coordinate{2, 4} : half.warps;
            shapes.push_back(finished(half));
        }
        const kernel::Atom atom = usual(false).atom();
        if (a_bits_ == 16 && route_.instruction != Instruction::fma &&
            std::max(atom.rows(), atom.columns()) <= thin_side &&
            (in_rows ? problem_.m() : problem_.n()) <= 2 * thin_side) {
            FragmentShape shape = thin(in_rows);
            // Each thread then has a whole vector of the filters to copy.
            shape.depth = std::max(shape.depth, 64);
            shapes.push_back(finished(shape));
        }
    }

    /// Each weight is read by one warp, so it stays narrow until then, and a stage holds more of them.
    [[nodiscard]] FragmentShape thin(bool has_few_rows) const {
        FragmentShape shape = usual(false);
        shape.rows = has_few_rows ? thin_side : 128;
        shape.columns = has_few_rows ? 128 : thin_side;
        shape.warps = has_few_rows ? kernel::Coordinate{1, 4} : kernel::Coordinate{4, 1};
        keep_narrow(shape, 4);
        return shape;
    }

    [[nodiscard]] FragmentShape finished(FragmentShape shape) const {
        shape.depth = std::max(shape.depth, vector_bits / std::min(a_bits_, b_bits_));
        // Each half of a warp's gated columns is whole atoms and whole vectors.
        while (problem_.gated && shape.warps.column > 1 &&
               shape.warp_tile().column < 2 * std::max(shape.atom().columns(), vector_bits / b_bits_)) {
            shape.warps.column /= 2;
            shape.warps.row *= shape.atoms().row > 1 ? 2 : 1;
        }
        shape.stages = kernel::stages_for(target_, shape);
        return shape;
    }

    const kernel::Target& target_;
    const GemmProblem& problem_;
    const Route& route_;
    int a_bits_;
    int b_bits_;
};

} // namespace

std::vector<FragmentShape> fragment_tiles(const kernel::Target& target, const GemmProblem& problem,
                                          const Route& route) {
    return Fitter(target, problem, route).all();
}

} // namespace tilework::detail::gpu
