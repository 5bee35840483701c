// Timing a problem's kernels to remember the fastest, and packs of kernels that need no compiler.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilework/plan.hpp"

namespace tilework {

/// Called on the caller's thread with a stage, such as "compiling", and the share of it that is done.
/// What it throws ends the work.
using ProgressReport = std::function<void(std::string_view stage, double share)>;

struct KernelTrial {
    std::string kernel;
    /// Why it cannot win: a wrong result, or an error. Empty if it was verified.
    std::string failure = {};
    /// The median time of a call. It is 0 after a failure, and on an emulated device.
    double seconds = 0;
    /// The distance between the quartiles, as a share of the median.
    double spread = 0;
};

struct TuningResult {
    /// As recordings and the tuning file describe it.
    std::string problem;
    /// The winner. It is empty if there is none, and then nothing is remembered.
    std::string kernel = {};
    /// What the planner chooses untuned.
    std::string default_kernel = {};
    /// The winner first, then the rest by their times, then the failures.
    std::vector<KernelTrial> trials = {};
    /// Why a recorded problem could not be tuned.
    std::string error = {};
};

struct TuningOptions {
    ProgressReport progress = nullptr;
    /// Gets each result of a recording as soon as it is known.
    std::function<void(const TuningResult&)> on_result = nullptr;
};

/// Verifies and times the kernels for the plan's problem on its device, and has later plans take the winner.
/// It works on tensors of its own, so the plan's are neither read nor written. A `kernel` in the plan's
/// options narrows the default's rivals to those with that in their names. Throws Error if none is right.
TILEWORK_API TuningResult tune(const Plan& plan, const TuningOptions& options = {});

/// The same for each problem that TILEWORK_RECORD has written to the file. The default device is the first
/// GPU that has kernels, or else the CPU. A problem that fails does not stop the others.
TILEWORK_API std::vector<TuningResult> tune_recording(const std::string& path,
                                                      std::optional<Device> device = std::nullopt,
                                                      const TuningOptions& options = {});

/// Where winners are kept, or "" if they last only as long as the process.
TILEWORK_API std::string tuning_file();

/// Forgets the winners in use and takes those of this file, which need not exist. "" is no file.
TILEWORK_API void use_tuning_file(const std::string& path);

/// Whether the plan's kernel is a remembered winner.
TILEWORK_API bool is_tuned(const Plan& plan);

/// Whether winners or packs have changed since the plan was made, so that a new plan might differ.
TILEWORK_API bool is_outdated(const Plan& plan);

struct PackSummary {
    std::size_t problems = 0;
    std::size_t kernels = 0;
    std::size_t bytes = 0;
    /// A line for each problem that a target cannot run, with the reason.
    std::vector<std::string> left_out = {};
};

/// Compiles the kernels that the recordings' problems take on each target, tuned or not, into one file. It
/// needs no GPU. A target may name a number of multiprocessors, as "sm_90a:114" does. An earlier pack
/// serves as a recording, and without `targets` it keeps its own.
TILEWORK_API PackSummary compile_pack(const std::vector<std::string>& recordings,
                                      const std::vector<std::string>& targets, const std::string& path,
                                      const ProgressReport& progress = nullptr);

/// From now on its kernels need no compiler. Throws if it is damaged. If another release's kernels differ, it
/// warns and they are compiled at their first use; without a compiler it throws Unsupported.
TILEWORK_API void load_pack(const std::string& path);

} // namespace tilework
