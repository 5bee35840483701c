// Chooses the kernel for a call of any operator, remembers the choice, and runs it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/call.hpp"

namespace tilework::detail {

struct PlanState {
    std::shared_ptr<const Choice> choice;
    std::unique_ptr<const Call> call;
    Stream stream = nullptr;
    Workspace workspace;
};

/// The fields that every operator's options have. It refers to them.
struct Placement {
    template <class Options>
    Placement(const Options& options) // NOLINT(google-explicit-constructor): it is a view of any options.
        : device(options.device), target(options.target), kernel(options.kernel), stream(options.stream),
          workspace(options.workspace) {}

    std::optional<Device> device;
    const std::string& target;
    const std::string& kernel;
    Stream stream;
    Workspace workspace;
};

Request make_request(const Call& call, const Placement& placement);

/// Applicable ones first, cheapest first.
std::vector<Offer> ranked(std::vector<Offer> offers);

/// The cheapest of the offers that apply and have the requested name. Throws if there is none.
Offer best_offer(std::vector<Offer> offers, const Request& request);

/// Makes the call's best offer, or finds what an equal request has made.
std::shared_ptr<const Choice> choose(Request request, const Call& call);

std::vector<RejectedKernel> rejected_kernels(const Choice& choice, const Call& call);

/// Whether the chosen kernel is among those that `wish` selects, by the rule of `choose`.
bool answers_to(const Choice& choice, const std::string& wish, const Call& call);

/// Checks the workspace, and runs the kernel.
void run(const Choice& choice, const Call& call, Stream stream, Workspace workspace);

// An operator's three kinds of entry point.

Plan make_plan(std::unique_ptr<const Call> call, const Placement& placement);

void plan_and_run(const Call& call, const Placement& placement);

/// Refuses a call that the plan was not made for. `options` says which of them count, beyond the tensors.
void run_again(const Plan& plan, const Call& call, const Placement& placement, std::string_view options);

} // namespace tilework::detail
