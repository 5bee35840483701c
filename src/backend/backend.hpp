// The one interface between operators and devices.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ops/distance/problem.hpp"
#include "ops/gemm/problem.hpp"
#include "tilework/device.hpp"
#include "tilework/kernel/targets.hpp"
#include "tilework/plan.hpp"
#include "tilework/timing.hpp"

namespace tilework::detail {

struct AttentionProblem;
struct ConvProblem;
struct RowProblem;

/// What a plan shows of a kernel, whatever its operator.
class Kernel {
public:
    virtual ~Kernel() = default;

    virtual void prepare() const {}
    [[nodiscard]] virtual std::vector<CompiledKernel> compile() const { return {}; }

    std::string target;
    std::string instruction;
    std::size_t workspace_bytes = 0;
    std::vector<std::string> notes;
};

/// A configured way to run every problem with one set of shapes, strides, types, alignments to 16 bytes and
/// epilogue steps. It keeps no address or constant of the problem that it was made for, and is thread-safe.
template <class Problem>
class KernelFor : public Kernel {
public:
    /// `workspace` has `workspace_bytes`, or is null: then the kernel finds its own.
    virtual void run(const Problem& problem, Stream stream, void* workspace) const = 0;
};

/// Runs its problems through another kernel, and shows that one's name and needs.
template <class Problem, class Inner = Problem>
class WrappedKernel : public KernelFor<Problem> {
public:
    void prepare() const override { inner_->prepare(); }
    [[nodiscard]] std::vector<CompiledKernel> compile() const override { return inner_->compile(); }

protected:
    explicit WrappedKernel(std::shared_ptr<const KernelFor<Inner>> inner) : inner_(std::move(inner)) {
        Kernel::operator=(*inner_);
    }

    [[nodiscard]] const KernelFor<Inner>& inner() const { return *inner_; }

private:
    std::shared_ptr<const KernelFor<Inner>> inner_;
};

/// A kernel that the planner may choose, or the part of one that an operator builds on.
template <class Problem, class Made = KernelFor<Problem>>
struct Candidate {
    std::string name;
    /// Why it cannot run the problem; empty if it can.
    std::string refusal = {};
    /// It lacks the device's best instruction, so it runs only if asked for or if no other kernel can.
    bool second_choice = false;
    /// The cost model's estimate.
    double seconds = 0;
    /// Called for the winner alone, while the problem is still alive.
    std::function<std::shared_ptr<const Made>()> make = nullptr;
};

/// The same candidates, each of which makes what `convert` makes of its own.
template <class Problem, class From, class Convert>
std::vector<Candidate<Problem>> converted(std::vector<From> candidates, const Convert& convert) {
    std::vector<Candidate<Problem>> all;
    all.reserve(candidates.size());
    for (From& each : candidates) {
        all.push_back({std::move(each.name), std::move(each.refusal), each.second_choice, each.seconds,
                       [make = std::move(each.make), convert] { return convert(make()); }});
    }
    return all;
}

using GemmKernel = KernelFor<GemmProblem>;
using GemmCandidate = Candidate<GemmProblem>;
using DistanceKernel = KernelFor<DistanceProblem>;
using DistanceCandidate = Candidate<DistanceProblem>;
using ConvKernel = KernelFor<ConvProblem>;
using ConvCandidate = Candidate<ConvProblem>;
using RowKernel = KernelFor<RowProblem>;
using RowCandidate = Candidate<RowProblem>;
using AttentionKernel = KernelFor<AttentionProblem>;
using AttentionCandidate = Candidate<AttentionProblem>;

class Backend {
public:
    virtual ~Backend() = default;

    /// 0 where the driver is missing.
    [[nodiscard]] virtual int device_count() const = 0;
    /// Throws Unsupported, with the cause, if the device is absent.
    [[nodiscard]] virtual DeviceInfo describe(int device) const = 0;

    /// Aligned to 256 bytes.
    [[nodiscard]] virtual std::shared_ptr<void> allocate(int device, std::size_t bytes) const = 0;
    /// Between the host and the device in either direction; complete on return.
    virtual void copy(int device, void* to, const void* from, std::size_t bytes, Stream stream) const = 0;
    virtual void synchronize(int device, Stream stream) const = 0;
    [[nodiscard]] virtual Replay record(int device, std::function<void(Stream)> work) const = 0;

    [[nodiscard]] virtual std::vector<GemmCandidate> gemm_candidates(int device,
                                                                     const GemmProblem& problem) const = 0;
    [[nodiscard]] virtual std::vector<DistanceCandidate>
    distance_candidates(int device, const DistanceProblem& problem) const = 0;
    [[nodiscard]] virtual std::vector<ConvCandidate> conv_candidates(int device,
                                                                     const ConvProblem& problem) const = 0;
    [[nodiscard]] virtual std::vector<RowCandidate> row_candidates(int device,
                                                                   const RowProblem& problem) const = 0;
    [[nodiscard]] virtual std::vector<AttentionCandidate>
    attention_candidates(int device, const AttentionProblem& problem) const = 0;
};

const Backend& cpu_backend();
const Backend& cuda_backend();
const Backend& hip_backend();
const Backend& emu_backend();
const Backend& backend(Device device);

inline bool uses_host_memory(Device device) {
    return device.kind == DeviceKind::cpu || device.kind == DeviceKind::emu;
}

/// Throws InvalidArgument, listing the table, for a name that it lacks.
const kernel::Target& find_target(std::string_view name);

/// What the target's back end would offer on a typical GPU of that target.
std::vector<GemmCandidate> gemm_candidates_for_target(std::string_view name, const GemmProblem& problem);
std::vector<DistanceCandidate> distance_candidates_for_target(std::string_view name,
                                                              const DistanceProblem& problem);
std::vector<ConvCandidate> conv_candidates_for_target(std::string_view name, const ConvProblem& problem);
std::vector<RowCandidate> row_candidates_for_target(std::string_view name, const RowProblem& problem);
std::vector<AttentionCandidate> attention_candidates_for_target(std::string_view name,
                                                                const AttentionProblem& problem);

} // namespace tilework::detail
