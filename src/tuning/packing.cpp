// Plans recorded problems for named targets, and compiles their kernels into a pack.
#include <algorithm>
#include <filesystem>
#include <set>

#include "backend/gpu/function_sources.hpp"
#include "core/files.hpp"
#include "core/in_parallel.hpp"
#include "core/lines.hpp"
#include "core/text.hpp"
#include "jit/loaded_packs.hpp"
#include "jit/pack.hpp"
#include "ops/planner.hpp"
#include "tilework/error.hpp"
#include "tilework/tuning.hpp"
#include "tuning/problem_line.hpp"
#include "tuning/recording.hpp"
#include "tuning/winners.hpp"

namespace tilework {
namespace detail {
namespace {

struct Contents {
    jit::PackedKernels kernels;
    /// Each problem, and the names of the kernels that were packed beside its default.
    std::set<RecordedProblem> origin;
    /// Those that were asked for, and those of the tuned cards.
    std::set<std::string> targets;
};

void add_sources(jit::PackedKernels& kernels, const Offer& offer) {
    const std::shared_ptr<const Kernel> kernel = offer.make();
    for (std::string& source : gpu::sources_of(*kernel)) {
        kernels.try_emplace({kernel->target, std::move(source)});
    }
}

/// The default, the recorded kernel if the target has it, and the winner on `kind` if it is given.
void add_plans(Contents& contents, const RecordedProblem& recorded, const std::string& target,
               const std::string& kind = "") {
    contents.targets.insert(target);
    const AnyProblem problem = parse_problem(recorded.problem);
    const Request request{operation_of(problem), {}, {}, target, ""};
    const std::vector<Offer> offers = offers_of(problem, request);
    add_sources(contents.kernels, best_offer(offers, request));
    const auto named = std::ranges::find(offers, recorded.kernel, &Offer::name);
    if (named != offers.end() && named->refusal.empty()) {
        add_sources(contents.kernels, *named);
        contents.origin.insert(recorded);
    }
    if (const Offer* winner = kind.empty() ? nullptr : winner_among(offers, kind)) {
        add_sources(contents.kernels, *winner);
        contents.origin.insert({recorded.problem, winner->name});
    }
}

void add_problem(Contents& contents, const RecordedProblem& recorded, const std::string& target) {
    contents.origin.insert({recorded.problem, ""});
    add_plans(contents, recorded, target);
    // A kind starts with its target and its number of multiprocessors.
    for (const std::string& kind : kinds_with_winner(recorded.problem)) {
        if (kind.starts_with(target.substr(0, target.find(':')) + ':')) {
            add_plans(contents, recorded, kind.substr(0, kind.find(' ')), kind);
        }
    }
}

std::vector<std::string> targets_of_pack(const std::string& path) {
    if (!jit::is_pack_file(path)) {
        throw InvalidArgument(
            text("pack: it needs at least one target, since ", path, " is not an earlier pack"));
    }
    const std::string list = jit::read_pack(path, path).targets;
    const std::vector<std::string_view> names = split(list, ",");
    return {names.begin(), names.end()};
}

void compile_all(jit::PackedKernels& kernels, const ProgressReport& progress) {
    std::vector<jit::PackedKernels::value_type*> entries;
    for (auto& entry : kernels) {
        entries.push_back(&entry);
    }
    in_parallel(
        entries.size(),
        [&](std::size_t index) {
            auto& [key, code] = *entries[index];
            code = jit::compiled(key.second, find_target(key.first)).code;
        },
        [&](double share) { progress ? progress("compiling", share) : void(); });
}

} // namespace
} // namespace detail

PackSummary compile_pack(const std::vector<std::string>& recordings, const std::vector<std::string>& targets,
                         const std::string& path, const ProgressReport& progress) {
    using detail::text;
    if (recordings.empty()) {
        throw InvalidArgument("pack: it needs at least one recording");
    }
    detail::check_writable(path);
    PackSummary summary;
    detail::Contents packed;
    std::set<std::string> problems;
    for (const std::string& recording : recordings) {
        if (std::error_code unknown; std::filesystem::equivalent(recording, path, unknown)) {
            throw InvalidArgument(text("pack: the output ", path, " is one of the recordings"));
        }
        const std::vector<std::string> wanted =
            targets.empty() ? detail::targets_of_pack(recording) : targets;
        for (const detail::RecordedProblem& recorded : detail::read_recording(recording)) {
            const bool is_new = problems.insert(recorded.problem).second;
            for (const std::string& target : wanted) {
                try {
                    detail::add_problem(packed, recorded, target);
                } catch (const Unsupported& refusal) {
                    if (is_new) {
                        summary.left_out.push_back(text(refusal.what(), " [", recorded.problem, "]"));
                    }
                }
            }
        }
    }
    if (packed.kernels.empty()) {
        throw Unsupported(text("pack: the targets can run none of the problems: ", summary.left_out.at(0)));
    }
    detail::jit::Pack pack{detail::jit::this_build(), "", write_recording(packed.origin),
                           std::move(packed.kernels)};
    for (const std::string& target : packed.targets) {
        pack.targets += (pack.targets.empty() ? "" : ",") + target;
    }
    detail::compile_all(pack.kernels, progress);
    const std::string contents = write_pack(pack);
    if (contents.size() > detail::jit::max_pack_bytes) {
        throw Unsupported("pack: the kernels take more than 1 GiB; make a pack for each target");
    }
    detail::replace_file(path, contents);
    summary.problems = problems.size();
    summary.kernels = pack.kernels.size();
    summary.bytes = contents.size();
    return summary;
}

} // namespace tilework
