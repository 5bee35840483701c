// A problem with tensors of its own, on which its kernels are verified and timed.
#pragma once

#include <string>
#include <vector>

#include "tuning/inputs.hpp"

namespace tilework::detail {

struct Verdict {
    /// What is wrong with the outputs, or "".
    std::string failure;
    /// Of the kernel's run alone.
    double seconds = 0;
};

class Workload {
public:
    /// Draws the inputs and computes the reference. Throws Unsupported if the memory is too small.
    Workload(const AnyProblem& problem, const DeviceInfo& device);

    /// Runs the kernel on poisoned outputs and a poisoned workspace.
    [[nodiscard]] Verdict verify(const Kernel& kernel, const Buffer& workspace) const;

    /// Replaces the sparse factors with dense ones, which heat a chip as real ones do. That ends verifying.
    void prepare_for_timing();

    [[nodiscard]] std::int64_t copies() const { return std::ssize(copies_); }
    void run(const Kernel& kernel, std::int64_t copy, Stream stream, void* workspace) const;

private:
    /// A tensor's place in a block of memory that holds all of them.
    struct Region {
        DType dtype;
        Role role;
        std::size_t start;
        std::size_t bytes;
        /// Of the element with index 0, which negative strides put after the start.
        std::size_t origin;

        [[nodiscard]] std::span<std::byte> in(const Buffer& block) const {
            return {static_cast<std::byte*>(block.data()) + start, bytes};
        }
    };

    void lay_out();
    [[nodiscard]] AnyProblem placed(const Buffer& memory, std::size_t offset) const;
    void draw_inputs(bool for_timing) const;
    void compute_reference() const;

    AnyProblem problem_;
    DeviceInfo device_;
    std::vector<Region> regions_;
    std::size_t block_bytes_ = 0;
    /// On the host: the inputs, and the reference's outputs.
    Buffer reference_;
    /// On the host: a kernel's outputs, in the same places.
    Buffer results_;
    Buffer memory_;
    std::vector<AnyProblem> copies_;
};

} // namespace tilework::detail
