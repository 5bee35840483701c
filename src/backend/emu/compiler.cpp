// Finds the host's compiler and drives it.
#include "backend/emu/compiler.hpp"

#include <sys/utsname.h>

#include <cstdlib>
#include <vector>

#include "backend/emu/fiber.hpp"
#include "core/text.hpp"
#include "jit/headers.hpp"
#include "jit/process.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::emu {
namespace {

struct Compiler {
    std::string file;
    std::string version;
};

Compiler find_compiler() {
    const char* chosen = std::getenv("TILEWORK_CXX");
    const std::string name = chosen != nullptr && *chosen != '\0' ? chosen : "c++";
    const std::string file = jit::find_program(name);
    const jit::Outcome asked =
        file.empty() ? jit::Outcome{"was not found", ""} : jit::run_program({file, "--version"});
    if (!asked.succeeded()) {
        throw Unsupported(text("the emulator compiles kernels with the host's C++ compiler, and '", name,
                               "' ", asked.failure,
                               ". Install GCC 12, clang 16 or later, or set TILEWORK_CXX to one"));
    }
    return {file, asked.output};
}

std::vector<std::string> flags_for(const Compiler& compiler, const kernel::Target& target) {
    std::vector<std::string> flags = {
        text("-DTW_EMULATED_TARGET=\"", target.name, "\""), "-std=c++20", "-Og", "-shared", "-fPIC",
        "-fvisibility=hidden", "-fno-exceptions", "-fno-math-errno", "-fno-strict-aliasing", "-pipe",
        // Faults are traced by return address, to the lines of a table that binutils has long been able to
        // read.
        "-g1", "-gdwarf-4", "-fno-optimize-sibling-calls",
        // Fibers have no guard pages. The other half of a stack is for the models.
        text("-Wframe-larger-than=", fiber_stack_bytes / 2),
        // Kernels need no library but the C one, and one that fails to link must do so now.
        "-nostdlib", "-Wl,--no-undefined"};
    if (compiler.version.find("clang") != std::string::npos) {
        flags.emplace_back("-Werror=frame-larger-than");
    } else {
        // GCC's unique symbols would merge the statics of different kernels. Tracking variables takes a
        // seventh of its time, and a table of lines has no use for it.
        flags.insert(flags.end(), {"-fno-gnu-unique", "-fno-var-tracking", "-Wno-psabi",
                                   text("-Werror=frame-larger-than=", fiber_stack_bytes / 2)});
    }
    return flags;
}

jit::Binary build(std::vector<std::string> command, const gpu::Source& source, const kernel::Target& target,
                  const CompileOptions& options) {
    const jit::BuildFolder folder;
    const std::string root = folder.path().string() + "/";
    for (const auto& [name, header] : options.replaced_headers) {
        jit::write_file(root + name, header);
    }
    jit::write_file(
        root + "kernel.cpp",
        text(source.text, "\n#include \"tilework/kernel/isa/emulated/entry.hpp\"\n",
             "extern \"C\" __attribute__((visibility(\"default\"))) const tilework::kernel::isa::Export ",
             export_symbol, " = tilework::kernel::isa::Entry<&", source.entry, ">::exported;\n"));
    command.insert(command.end(), {"-I" + root, text("-fdebug-prefix-map=", root, "=", source_root),
                                   root + "kernel.cpp", "-o", root + "kernel.so", "-lm", "-lc", "-lgcc"});
    const jit::Outcome outcome = jit::run_program(command);
    if (!outcome.succeeded()) {
        throw Error(text("compiling ", source.entry, " for emu:", target.name, " failed: ", command.front(),
                         " ", outcome.failure, "\n", outcome.output));
    }
    return {jit::read_file(root + "kernel.so"), outcome.output};
}

} // namespace

jit::Binary compile(const gpu::Source& source, const kernel::Target& target, const CompileOptions& options) {
    const Compiler compiler = find_compiler();
    std::vector<std::string> command = flags_for(compiler, target);
    command.insert(command.begin(), compiler.file);
    if (!options.cached) {
        return build(command, source, target, options);
    }
    // Machines of several architectures may share a cache, and GCC's version does not tell them apart.
    utsname host{};
    uname(&host);
    std::string key =
        text("emulator ", host.machine, " ", compiler.version, "headers ", jit::headers_digest(), "\n");
    for (const std::string& word : command) {
        key += word + "\n";
    }
    for (const auto& [name, header] : options.replaced_headers) {
        key += text(name, " ", header.size(), "\n", header);
    }
    key += text(source.entry, "\n", source.text);

    const jit::DiskCache cache(jit::DiskCache::default_folder());
    if (std::optional<jit::Binary> cached = cache.find(key)) {
        return *std::move(cached);
    }
    jit::Binary binary = build(command, source, target, options);
    cache.keep(key, binary);
    return binary;
}

} // namespace tilework::detail::emu
