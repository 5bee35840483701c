// Loads a kernel, checks a launch as a driver would, runs it, and puts faults into words.
#include "backend/emu/module.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <numeric>
#include <sstream>
#include <utility>

#include "backend/emu/compiler.hpp"
#include "backend/emu/instructions/instructions.hpp"
#include "jit/process.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::emu {
namespace {

constexpr unsigned most_threads = 1024;
constexpr unsigned most_cluster_blocks = 8;

/// A line of text for the site and for each call that it was inlined into, innermost first.
std::string source_lines(const std::string& object_file, Site site) {
    Dl_info loaded{};
    if (site == nullptr || dladdr(site, &loaded) == 0) {
        return "";
    }
    // The byte before the return address is in the call.
    const std::string offset =
        text("0x", std::hex, static_cast<const char*>(site) - static_cast<const char*>(loaded.dli_fbase) - 1);
    const std::string tool = jit::find_program("addr2line");
    const jit::Outcome outcome = jit::run_program({tool, "-i", "-e", object_file, offset});
    if (!outcome.succeeded()) {
        return text("\n    at ", offset,
                    " in the kernel (addr2line, of binutils, would give the source line)");
    }
    std::string lines;
    std::istringstream frames(outcome.output);
    for (std::string frame; std::getline(frames, frame);) {
        if (frame.find("/isa/emulated/") == std::string::npos) {
            frame.erase(0, frame.starts_with(source_root) ? source_root.size() : 0);
            lines += "\n    at " + frame.substr(0, frame.find(" (discriminator"));
        }
    }
    return lines;
}

} // namespace

Module& Module::load(std::string entry, const jit::Binary& binary, const kernel::Target& target) {
    static std::mutex mutex;
    // Never destroyed, so that exit handlers can still launch.
    static auto& modules = *new std::list<Module>;
    Module module(std::move(entry), binary.code, target);
    const std::scoped_lock lock(mutex);
    return modules.emplace_back(std::move(module));
}

Module::Module(std::string entry, std::string code, const kernel::Target& target)
    : entry_(std::move(entry)), code_(std::move(code)), target_(target), chip_(target.name) {
    // The loader takes a path that it has seen for the same library, and a folder's name can come up again.
    static std::atomic<int> serial = 0;
    const jit::TemporaryFolder folder;
    const std::string file = folder.path() / text("kernel", serial++, ".so");
    jit::write_file(file, code_);
    void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    export_ =
        library == nullptr ? nullptr : static_cast<const kernel::isa::Export*>(dlsym(library, export_symbol));
    if (export_ == nullptr) {
        throw Error(text(title(), " could not be loaded (does TMPDIR allow programs?): ", dlerror()));
    }
    *export_->machine = &machine();
}

std::string Module::title() const {
    return text("emu:", target_.name, ": ", entry_);
}

void Module::check(const gpu::LaunchShape& shape) const {
    const auto require = [&](bool holds, const char* name, unsigned value, const auto&... rule) {
        if (!holds) {
            throw InvalidArgument(text(title(), ": ", name, " is ", value, "; it must be ", rule...));
        }
    };
    require(shape.threads > 0 && shape.threads <= most_threads && shape.threads % chip_.wave_size == 0,
            "threads", shape.threads, "a multiple of ", chip_.wave_size, " up to ", most_threads);
    const unsigned largest_cluster = chip_.has_clusters ? most_cluster_blocks : 1;
    require(shape.cluster_blocks > 0 && shape.cluster_blocks <= largest_cluster, "cluster_blocks",
            shape.cluster_blocks, "from 1 to ", largest_cluster);
    require(shape.blocks > 0 && std::in_range<int>(shape.blocks) && shape.blocks % shape.cluster_blocks == 0,
            "blocks", shape.blocks, "a positive multiple of ", shape.cluster_blocks, " below 2^31");
    require(std::cmp_less_equal(shape.shared_memory_bytes, target_.shared_memory_bytes),
            "shared_memory_bytes", shape.shared_memory_bytes, "at most ", target_.shared_memory_bytes);
}

void Module::check(std::span<const gpu::Argument> arguments) const {
    if (std::ssize(arguments) != export_->parameters) {
        throw InvalidArgument(
            text(title(), " takes ", export_->parameters, " arguments, not ", arguments.size()));
    }
    for (int i = 0; i < export_->parameters; ++i) {
        if (std::cmp_not_equal(arguments[i].bytes, export_->parameter_bytes[i])) {
            throw InvalidArgument(text(title(), ": argument ", i, " has ", arguments[i].bytes,
                                       " bytes, and its parameter ", export_->parameter_bytes[i]));
        }
    }
}

void Module::launch(const gpu::LaunchShape& shape, std::span<const gpu::Argument> arguments,
                    const LaunchOptions& options) const {
    check(shape);
    check(arguments);
    std::vector<const void*> pointers(arguments.size());
    std::ranges::transform(arguments, pointers.begin(), &gpu::Argument::data);
    std::mt19937_64 random(options.seed);
    std::vector<int> order(shape.blocks / shape.cluster_blocks);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);

    const Launch launch{.chip = chip_,
                        .shape = shape,
                        .kernel = export_->run,
                        .arguments = pointers.data(),
                        .memory = options.memory,
                        .starts_early = options.is_dependent && chip_.has_clusters,
                        .random = random,
                        .counts = options.counts};
    Cluster cluster(launch);
    try {
        for (const int index : order) {
            cluster.run(index);
        }
    } catch (const Fault& fault) {
        throw Error(text(title(), ", seed ", options.seed, ": ", describe(fault)));
    }
}

std::string Module::describe(const Fault& fault) const {
    const jit::TemporaryFolder folder;
    const std::string file = folder.path() / "kernel.so";
    jit::write_file(file, code_);
    std::string lines = fault.what();
    for (const Witness& witness : fault.witnesses) {
        lines += text("\n  ", witness.who, source_lines(file, witness.site));
    }
    return lines;
}

} // namespace tilework::detail::emu
