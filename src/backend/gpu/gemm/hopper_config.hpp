// One way to run a GEMM on Hopper: three choices, and all that follows from them and the problem.
#pragma once

#include <string>
#include <vector>

#include "backend/gpu/gemm/mainloop.hpp"
#include "tilework/kernel/loop/hopper_shape.hpp"

namespace tilework::detail::gpu {

struct HopperConfig final : Mainloop {
    kernel::HopperShape shape;
    kernel::Coordinate cluster;

    /// What a consumer needs beside the accumulator if it is not to spill.
    int spare_registers = 0;
    int stages = 0;
    int shared_bytes = 0;
    /// See TmaOperand.
    bool reads_a_once = false;
    bool reads_b_once = false;

    HopperConfig(const Gpu& gpu, const GemmProblem& problem, const Route& chosen_route,
                 kernel::HopperShape tile_shape, kernel::Coordinate cluster_shape, Schedule chosen_schedule);

    /// As "hopper_128x256_cooperative_cluster2x1_split1".
    [[nodiscard]] std::string name() const override;
    [[nodiscard]] std::string instruction() const override;
    [[nodiscard]] std::vector<std::string> notes(const GemmProblem& problem) const override;
    [[nodiscard]] Source source() const override;
    [[nodiscard]] Tiling tiling(const Gpu& gpu) const override;
    [[nodiscard]] LaunchShape launch_shape(int workers) const override;
    void add_arguments(ArgumentList& arguments, const Gpu& gpu, const Inputs& inputs) const override;

    /// Why it cannot run; empty if it can.
    [[nodiscard]] std::string refusal(const Gpu& gpu) const;

    /// A is narrower than B, and goes through registers.
    [[nodiscard]] bool widens() const { return route.loaded != route.multiplied; }
    /// Warps load the operands element by element, in place of TMA.
    [[nodiscard]] bool gathers() const { return shape.gatherers > 0; }
    /// Of a stage, in elements.
    [[nodiscard]] int depth() const;
    [[nodiscard]] int stage_bytes() const;
    [[nodiscard]] int cluster_blocks() const { return cluster.row * cluster.column; }

private:
    [[nodiscard]] std::string shape_name() const;
    /// They are 16 rows high and start on whole vectors, as TMA stores and staged operands need.
    [[nodiscard]] bool has_plain_pieces() const;
    void choose_caching(const Gpu& gpu, const GemmProblem& problem);
    void choose_stores(const std::vector<Sink>& outputs, bool folded);
    [[nodiscard]] int stages_beside(const Gpu& gpu, int epilogue_bytes) const;
    void shape_selection(const Gpu& gpu, int count);
    void share_memory(const Gpu& gpu, const Program& program);
    void shape_epilogue(const Program& program, const std::vector<Sink>& outputs);
    [[nodiscard]] int hook_registers(const GemmProblem& problem) const;
};

} // namespace tilework::detail::gpu
