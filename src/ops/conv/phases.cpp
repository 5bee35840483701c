// Cuts a data gradient into forward convolutions.
#include <algorithm>
#include <numeric>

#include "ops/conv/problem.hpp"

namespace tilework::detail {
namespace {

/// Along one axis, the pixels of the output from `first` on and a stride apart, and the same for the next
/// `count` − 1 pixels, each with the taps that follow those of the one before.
struct Phase {
    std::int64_t first = 0;
    std::int64_t count = 1;
    std::int64_t pixels = 0;
    std::int64_t taps = 0;
    std::int64_t last_tap = 0;
    std::int64_t padding = 0;

    [[nodiscard]] bool is_followed_by(const Phase& next) const {
        return next.pixels == pixels && next.taps == taps && next.padding == padding &&
               (taps == 0 || next.last_tap == last_tap + count);
    }
};

/// Where neighbouring phases go.
enum class Merge : std::uint8_t { none, channels, groups };

class AxisCut {
public:
    AxisCut(const ConvProblem& problem, std::size_t spatial)
        : spatial_(spatial), axis_(Grid::depth + spatial), stride_(problem.geometry.stride[spatial]),
          dilation_(problem.geometry.dilation[spatial]), padding_(problem.geometry.padding[spatial]),
          tap_step_(stride_ / std::gcd(stride_, dilation_)), pixels_(problem.x.extents[axis_]),
          taps_(problem.w.extents[axis_]) {}

    /// `whole` is a forward problem but for this axis and those that are still to be cut.
    void cut(const ConvProblem& whole, std::vector<ConvProblem>& parts) const {
        const Merge merge = merge_for(whole);
        Phase run = phase_at(0);
        for (std::int64_t first = 1; first < std::min(stride_, pixels_); ++first) {
            const Phase next = phase_at(first);
            if (merge != Merge::none && run.is_followed_by(next)) {
                ++run.count;
            } else {
                parts.push_back(part_of(whole, run, merge));
                run = next;
            }
        }
        parts.push_back(part_of(whole, run, merge));
    }

private:
    [[nodiscard]] Phase phase_at(std::int64_t first) const {
        Phase phase{.first = first, .pixels = (pixels_ - first + stride_ - 1) / stride_};
        for (std::int64_t tap = 0; tap < std::min(taps_, tap_step_) && phase.taps == 0; ++tap) {
            if ((first + padding_ - tap * dilation_) % stride_ == 0) {
                phase.taps = (taps_ - tap + tap_step_ - 1) / tap_step_;
                phase.last_tap = tap + (phase.taps - 1) * tap_step_;
                phase.padding = (phase.last_tap * dilation_ - first - padding_) / stride_;
            }
        }
        return phase;
    }

    /// Channels are the better place, since the phases then share the loads of their windows.
    [[nodiscard]] Merge merge_for(const ConvProblem& whole) const {
        if (whole.y.groups() > 1) {
            return Merge::none;
        }
        const auto joins = [&](const Grid& grid) {
            return joint_stride(grid, {axis_, Grid::channel}).has_value();
        };
        return joins(whole.y) && std::ranges::all_of(whole.operands, joins) &&
                       joint_stride(whole.w, {axis_, Grid::item})
                   ? Merge::channels
                   : Merge::groups;
    }

    [[nodiscard]] ConvProblem part_of(const ConvProblem& whole, const Phase& phase, Merge merge) const {
        const auto cut_grid = [&](Grid& grid, std::size_t channels, std::int64_t first, std::int64_t count,
                                  std::int64_t step) {
            const std::size_t merged = merge == Merge::channels ? channels : std::size_t{Grid::group};
            if (phase.count > 1) {
                grid.strides[merged] = grid.extents[merged] == 1 ? grid.strides[axis_] : grid.strides[merged];
                grid.extents[merged] *= phase.count;
            }
            grid = slice(grid, axis_, first, count, step);
        };
        ConvProblem part = whole;
        cut_grid(part.w, Grid::item, phase.last_tap, phase.taps, -tap_step_);
        cut_grid(part.y, Grid::channel, phase.first, phase.pixels, stride_);
        for (Grid& operand : part.operands) {
            cut_grid(operand, Grid::channel, phase.first, phase.pixels, stride_);
        }
        part.x.extents[Grid::group] = part.y.groups();
        part.geometry.stride[spatial_] = 1;
        part.geometry.dilation[spatial_] = phase.taps > 1 ? dilation_ * tap_step_ / stride_ : 1;
        part.geometry.padding[spatial_] = phase.padding;
        return part;
    }

    std::size_t spatial_;
    std::size_t axis_;
    std::int64_t stride_;
    std::int64_t dilation_;
    std::int64_t padding_;
    /// Between the taps of a phase.
    std::int64_t tap_step_;
    std::int64_t pixels_;
    std::int64_t taps_;
};

} // namespace

std::vector<ConvProblem> phases_of(const ConvProblem& problem) {
    std::vector<ConvProblem> phases = {problem};
    if (problem.direction != Direction::backward_data) {
        return phases;
    }
    ConvProblem& adjoint = phases.front();
    adjoint.direction = Direction::forward;
    std::swap(adjoint.x, adjoint.y);
    adjoint.w = exchanged(adjoint.w, Grid::item, Grid::channel);
    for (std::size_t spatial = spatial_axes; spatial-- > 0;) {
        std::vector<ConvProblem> parts;
        for (const ConvProblem& whole : phases) {
            AxisCut(problem, spatial).cut(whole, parts);
        }
        phases = std::move(parts);
    }
    return phases;
}

} // namespace tilework::detail
