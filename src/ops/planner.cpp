// Ranks a device's candidate kernels by cost and by the caller's wish.
#include "ops/planner.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iomanip>
#include <unordered_map>

#include "core/per_process.hpp"
#include "core/per_thread.hpp"
#include "core/text.hpp"
#include "ops/preferences.hpp"
#include "tilework/error.hpp"
#include "tuning/recording.hpp"

namespace tilework::detail {
namespace {

/// Per thread. A full cache is emptied: planning again takes far less than a millisecond.
constexpr std::size_t max_remembered_choices = 4096;

std::string place_of(const Request& request) {
    return request.target.empty() ? name(request.device) : request.target;
}

/// 0 for no match. Whole words match better, so that "split1" does not pick "split16", and a whole name best,
/// since it may be part of another.
int match(const std::string& name, const std::string& wish) {
    if (name == wish) {
        return 3;
    }
    if (("_" + name + "_").find("_" + wish + "_") != std::string::npos) {
        return 2;
    }
    return name.find(wish) != std::string::npos ? 1 : 0;
}

/// A few reasons that differ, from both ends of the ranking. The slowest kernels take the most calls, so
/// theirs come first; the fastest may only say what the processor lacks.
std::string reasons(const std::vector<Offer>& refused) {
    constexpr std::size_t shown = 4;
    std::vector<std::string_view> seen;
    std::string list;
    const auto add = [&](const Offer& candidate, std::size_t most) {
        if (seen.size() < most && std::ranges::find(seen, candidate.refusal) == seen.end()) {
            list += text(seen.empty() ? "" : "; ", candidate.refusal);
            seen.emplace_back(candidate.refusal);
        }
    };
    std::for_each(refused.rbegin(), refused.rend(), [&](const Offer& slow) { add(slow, shown / 2); });
    std::ranges::for_each(refused, [&](const Offer& fast) { add(fast, shown); });
    return refused.empty() ? "it has no kernel for it" : list;
}

std::string reason_for(Preference preference, const Request& request) {
    return preference == Preference::tuned ? "tuned: the kernel won when this problem was timed"
           : preference == Preference::packed
               ? "there is no compiler, so the kernel is the best that a pack has"
               : text("the call asks for '", request.kernel, "'");
}

/// A call in parts builds its offers around the one that it expects to be preferred. So if another thread
/// changes the winners or packs meanwhile, they are listed again. `epoch` becomes that of the result.
Preferred settled_offer(const Request& request, const Call& call, std::uint64_t& epoch) {
    while (true) {
        Preferred preferred = preferred_offer(call.offers(request), request);
        const std::uint64_t now = planning_epoch.load(std::memory_order_acquire);
        if (std::exchange(epoch, now) == now) {
            return preferred;
        }
    }
}

Choice make_choice(Request request, const Call& call, std::uint64_t epoch) {
    const std::string target = request.target.empty()
                                   ? describe(request.device).target
                                   : find_target(request.target.substr(0, request.target.find(':'))).name;
    if (call.is_empty()) {
        const auto empty = std::make_shared<Kernel>();
        empty->target = target;
        empty->instruction = "none";
        empty->notes = {"the output has no elements, so no product runs"};
        return {std::move(request), "empty", empty, empty->notes, Preference::requested, epoch};
    }
    const auto [best, preference] = settled_offer(request, call, epoch);
    record_use(request, best);
    std::shared_ptr<const Kernel> kernel = best.make();
    std::vector<std::string> notes = kernel->notes;
    for (std::string& note : call.notes()) {
        notes.push_back(std::move(note));
    }
    if (preference != Preference::requested) {
        notes.push_back(reason_for(preference, request));
    }
    return {std::move(request), best.name, std::move(kernel), std::move(notes), preference, epoch};
}

void log(const Choice& choice, const Call& call) {
    const char* setting = std::getenv("TILEWORK_LOG");
    if (setting == nullptr || *setting == '\0' || std::string_view(setting) == "0") {
        return;
    }
    std::string line =
        text("tilework: ", call.operation(), " ", call.summary(), " on ", place_of(choice.request), ": ",
             choice.name, " (", choice.kernel->instruction, ")");
    for (const std::string& note : choice.notes) {
        line += "; " + note;
    }
    std::ignore = std::fprintf(stderr, "%s\n", line.c_str());
}

struct RequestHash {
    std::size_t operator()(const Request& request) const {
        const std::string_view bytes(reinterpret_cast<const char*>(request.form.data()),
                                     request.form.size() * sizeof(std::int64_t));
        return std::hash<std::string_view>{}(bytes) ^ std::hash<std::string>{}(request.kernel);
    }
};

} // namespace

std::vector<Offer> ranked(std::vector<Offer> offers) {
    std::ranges::stable_sort(offers, {}, [](const Offer& offer) {
        return std::tuple(!offer.refusal.empty(), offer.second_choice, offer.seconds);
    });
    return offers;
}

Offer best_offer(std::vector<Offer> offers, const Request& request) {
    offers = ranked(std::move(offers));
    const auto best = std::ranges::max_element(offers, {}, [&](const Offer& candidate) {
        const int quality = match(candidate.name, request.kernel);
        return std::pair(quality, quality > 0 && candidate.refusal.empty());
    });
    const bool matches = best != offers.end() && match(best->name, request.kernel) > 0;
    if (matches && best->refusal.empty()) {
        return *best;
    }
    if (matches && !request.kernel.empty()) {
        throw Unsupported(text(request.operation, ": ", place_of(request), " cannot run ", best->name, ": ",
                               best->refusal));
    }
    if (offers.empty() || !offers.front().refusal.empty()) {
        throw Unsupported(
            text(request.operation, ": ", place_of(request), " cannot run this call: ", reasons(offers)));
    }
    throw InvalidArgument(text(request.operation, ": no kernel for this call on ", place_of(request),
                               " has '", request.kernel, "' in its name. The default is ",
                               offers.front().name, ", and its plan lists the others"));
}

Request make_request(const Call& call, const Placement& placement) {
    const Device memory = call.memory();
    Request request{call.operation(), call.form(), placement.device.value_or(memory), placement.target,
                    placement.kernel};
    if (placement.device && !placement.target.empty()) {
        throw InvalidArgument(text(request.operation, ": give a device or a target, not both"));
    }
    if (request.device != memory && !uses_host_memory(memory)) {
        throw InvalidArgument(text(request.operation, ": the tensors are on ", name(memory),
                                   " and the call names ", name(request.device), "; move them there first"));
    }
    return request;
}

std::shared_ptr<const Choice> choose(Request request, const Call& call) {
    // Each thread has its own, so that repeated calls take no lock and a forked child inherits none.
    auto& remembered = per_thread<std::unordered_map<Request, std::shared_ptr<const Choice>, RequestHash>>();
    const std::uint64_t epoch = planning_epoch.load(std::memory_order_acquire);
    if (const auto found = remembered.find(request);
        found != remembered.end() && found->second->epoch == epoch) {
        return found->second;
    }
    auto choice = std::make_shared<const Choice>(make_choice(std::move(request), call, epoch));
    log(*choice, call);
    if (remembered.size() == max_remembered_choices) {
        remembered.clear();
    }
    remembered.insert_or_assign(choice->request, choice);
    return choice;
}

std::vector<RejectedKernel> rejected_kernels(const Choice& choice, const Call& call) {
    if (call.is_empty()) {
        return {};
    }
    const std::vector<Offer> candidates = ranked(call.offers(choice.request));
    const auto chosen = std::ranges::find(candidates, choice.name, &Offer::name);
    std::vector<RejectedKernel> rejected;
    for (auto other = candidates.begin(); other != candidates.end(); ++other) {
        if (!other->refusal.empty()) {
            rejected.push_back({other->name, other->refusal, false});
        } else if (other < chosen) {
            rejected.push_back({other->name, reason_for(choice.preference, choice.request), true});
        } else if (other->second_choice && !chosen->second_choice) {
            rejected.push_back({other->name, "the device has a faster instruction", true});
        } else if (other != chosen) {
            constexpr double microseconds = 1e6;
            rejected.push_back(
                {other->name,
                 text(std::fixed, std::setprecision(1), "estimated at ", other->seconds * microseconds,
                      " µs against ", chosen->seconds * microseconds),
                 true});
        }
    }
    return rejected;
}

bool answers_to(const Choice& choice, const std::string& wish, const Call& call) {
    if (wish.empty() || wish == choice.request.kernel || call.is_empty()) {
        return true;
    }
    const int quality = match(choice.name, wish);
    if (quality != 1) {
        return quality > 0;
    }
    return std::ranges::none_of(ranked(call.offers(choice.request)),
                                [&](const Offer& other) { return match(other.name, wish) > quality; });
}

} // namespace tilework::detail
