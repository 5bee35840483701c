// Keeps the kernels of the process's packs.
#include "jit/loaded_packs.hpp"

#include <algorithm>

#include "core/files.hpp"
#include "core/lines.hpp"
#include "core/per_process.hpp"
#include "core/text.hpp"
#include "jit/code_object.hpp"
#include "jit/nvrtc.hpp"
#include "jit/pack.hpp"
#include "tilework/error.hpp"
#include "tilework/tuning.hpp"

namespace tilework::detail::jit {
namespace {

struct Packs {
    bool has_read_variable = false;
    PackedKernels kernels;
    /// A sentence for each file, used or not.
    std::map<std::string, std::string> fates;
};

bool can_compile_again(const Pack& pack) {
    return std::ranges::any_of(kernel::targets, [&](const kernel::Target& target) {
        const auto is_for_it = [&](const auto& entry) { return entry.first.first == target.name; };
        return std::ranges::any_of(pack.kernels, is_for_it) && has_compiler(target);
    });
}

/// `path` is how the user wrote `file`.
void add_pack(const std::string& file, const std::string& path) {
    Pack pack = read_pack(file, path);
    if (!is_current(pack)) {
        // This library would pass its kernels other arguments than they expect.
        const std::string fate = text(path, " has the kernels of ", excerpt(pack.build), ", and this is ",
                                      excerpt(this_build()), "; update it with `tilework pack OLD -o NEW`");
        if (!can_compile_again(pack)) {
            throw Unsupported(fate);
        }
        warn_once(text("kernels are compiled at their first use, since ", fate));
        PerProcess<Packs>()->fates[path] = fate;
        return;
    }
    const PerProcess<Packs> packs;
    packs->kernels.merge(pack.kernels);
    packs->fates[path] = text(path, " lacks it");
    // Under the lock, so that a planner that sees the kernels also sees the new epoch.
    ++planning_epoch;
}

/// Two threads may both read the variable's packs; neither waits for the other.
PerProcess<Packs> packs_in_use() {
    if (!PerProcess<Packs>()->has_read_variable) {
        const std::string list = environment_variable("TILEWORK_PACK");
        for (const std::string_view path : split(list, ":")) {
            try {
                if (!path.empty()) {
                    add_pack(from_starting_folder(std::string(path)), std::string(path));
                }
            } catch (const Error& fault) {
                warn_once(text("a pack is not used: ", fault.what()));
                PerProcess<Packs>()->fates[std::string(path)] = fault.what();
            }
        }
        PerProcess<Packs>()->has_read_variable = true;
    }
    return {};
}

bool is_nvidia(const kernel::Target& target) {
    return target.family.vendor == kernel::Vendor::nvidia;
}

} // namespace

bool has_packs() {
    return !packs_in_use()->kernels.empty();
}

bool is_packed(const std::string& source, const kernel::Target& target) {
    return packs_in_use()->kernels.contains({target.name, source});
}

bool has_compiler(const kernel::Target& target) {
    try {
        is_nvidia(target) ? require_nvrtc(target) : require_amd_compiler(target);
        return true;
    } catch (const Unsupported&) {
        return false;
    }
}

Binary compiled(const std::string& source, const kernel::Target& target) {
    return is_nvidia(target) ? compile_cubin(source, target) : compile_code_object(source, target);
}

Binary packed_or_compiled(const std::string& source, const kernel::Target& target) {
    std::string fates;
    {
        const PerProcess<Packs> packs = packs_in_use();
        if (const auto found = packs->kernels.find({target.name, source}); found != packs->kernels.end()) {
            return {.code = found->second, .log = "taken from a pack\n"};
        }
        for (const auto& [path, fate] : packs->fates) {
            fates += fate + ". ";
        }
    }
    try {
        return compiled(source, target);
    } catch (const Unsupported& absence) {
        if (fates.empty()) {
            throw;
        }
        throw Unsupported(text(
            "the call needs a kernel for ", target.name, " that no pack has: ", fates,
            "Record the call with TILEWORK_RECORD and pack it, or provide a compiler: ", absence.what()));
    }
}

} // namespace tilework::detail::jit

void tilework::load_pack(const std::string& path) {
    detail::jit::add_pack(path, path);
}
