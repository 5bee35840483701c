// One way to run a GEMM with the fragment mainloop.
#pragma once

#include <string>
#include <vector>

#include "backend/gpu/gemm/mainloop.hpp"
#include "tilework/kernel/loop/fragment_shape.hpp"

namespace tilework::detail::gpu {

struct FragmentConfig final : Mainloop {
    kernel::FragmentShape shape;
    kernel::Pairing pairing;

    FragmentConfig(const kernel::Target& target, const GemmProblem& problem, const Route& chosen_route,
                   kernel::FragmentShape tile_shape, Schedule chosen_schedule);

    /// As "fragment_mfma_128x128_split1".
    [[nodiscard]] std::string name() const override;
    [[nodiscard]] std::string instruction() const override;
    [[nodiscard]] std::vector<std::string> notes(const GemmProblem& problem) const override;
    [[nodiscard]] Source source() const override;
    [[nodiscard]] Tiling tiling(const Gpu& gpu) const override;
    [[nodiscard]] LaunchShape launch_shape(int workers) const override;
    void add_arguments(ArgumentList& arguments, const Gpu& gpu, const Inputs& inputs) const override;

    /// Why it cannot run; empty if it can.
    [[nodiscard]] std::string refusal(const Gpu& gpu) const;

    [[nodiscard]] int shared_bytes() const {
        return epilogue.shared_bytes() + shape.stages * shape.stage_bytes();
    }

private:
    void shape_epilogue(const GemmProblem& problem);
    /// What the user should know of the instruction on this target.
    [[nodiscard]] std::vector<std::string> remarks() const;

    const kernel::Target* target_;
};

/// From nominal rates. It only has to rank tile sizes and splits of one instruction.
double estimate_seconds(const Gpu& gpu, const GemmProblem& problem, const FragmentConfig& config);

} // namespace tilework::detail::gpu
