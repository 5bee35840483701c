// Chooses the kernel for a problem, and remembers the choice.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "ops/gemm_call.hpp"

namespace tilework::detail {

/// Everything that a choice depends on. Calls with equal requests share a kernel.
struct Request {
    /// Shapes, strides, types, alignments, options and the epilogue's steps.
    std::vector<std::int64_t> form;
    Device device;
    /// If not empty, it stands in for the device.
    std::string target;
    std::string kernel;

    friend bool operator==(const Request&, const Request&) = default;
};

struct Choice {
    Request request;
    std::string name;
    std::shared_ptr<const GemmKernel> kernel;
    /// The kernel's, and what the call adds to them.
    std::vector<std::string> notes;
};

struct PlanState {
    std::shared_ptr<const Choice> choice;
    CheckedCall call;
    Stream stream = nullptr;
    Workspace workspace;
};

Request make_request(const CheckedCall& call, const GemmOptions& options);

/// The cheapest kernel that applies and has the requested name.
std::shared_ptr<const Choice> choose(Request request, const CheckedCall& call);

std::vector<RejectedKernel> rejected_kernels(const Choice& choice, const CheckedCall& call);

/// Whether the chosen kernel is among those that `wish` selects, by the rule of `choose`.
bool answers_to(const Choice& choice, const std::string& wish, const CheckedCall& call);

/// Compiles and loads all that a run needs. For a target it only compiles.
void prepare(const Choice& choice, const CheckedCall& call);

/// Checks the workspace and any offsets in host memory, and runs the kernel.
void run(const Choice& choice, const CheckedCall& call, Stream stream, Workspace workspace);

} // namespace tilework::detail
