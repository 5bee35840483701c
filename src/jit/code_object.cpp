// Looks for AMD's compilers and chooses one for each target: hipRTC if it is new enough, or else clang.
#include "jit/code_object.hpp"

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "core/per_process.hpp"
#include "core/text.hpp"
#include "jit/amd_compiler.hpp"
#include "jit/process.hpp"
#include "jit/rocm_libraries.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::jit {
namespace {

/// Answers that each cost a child process. Two threads may both work one out; neither waits for the other.
template <class Answer>
Answer remembered(const std::string& question, const std::function<Answer()>& work_out) {
    // Never destroyed, so that kernels still compile in the destructors of other statics.
    static auto& mutex = *new std::mutex;
    static auto& answers = *new std::map<std::string, Answer>;
    std::unique_lock lock(mutex);
    if (const auto found = answers.find(question); found != answers.end()) {
        return found->second;
    }
    lock.unlock();
    Answer answer = work_out();
    lock.lock();
    return answers.try_emplace(question, std::move(answer)).first->second;
}

/// ROCm's own, the highest of the distribution's numbered ones, and the default one.
AmdCompiler newest_clang() {
    constexpr int highest_number_tried = 40;
    std::string numbered;
    for (int number = highest_number_tried; number > 0 && numbered.empty(); --number) {
        numbered = find_program(text("clang++-", number));
    }
    std::optional<AmdCompiler> newest;
    std::string failure = "there is no clang++ on PATH";
    for (const std::string& program :
         {(rocm_folder() / "llvm/bin/clang++").string(), numbered, text("clang++")}) {
        try {
            if (!find_program(program).empty()) {
                const AmdCompiler clang = AmdCompiler::open_clang(program);
                newest = newest && newest->llvm >= clang.llvm ? newest : clang;
            }
        } catch (const Unsupported& broken) {
            failure = broken.what();
        }
    }
    return newest ? *newest : throw Unsupported(failure);
}

struct Search {
    std::optional<AmdCompiler> found;
    std::string failure;
};

Search search(const char* name, const std::function<AmdCompiler()>& open) {
    std::string question = name;
    for (const char* setting : {"TILEWORK_HIPRTC", "TILEWORK_CLANG", "ROCM_PATH", "PATH"}) {
        question += text("\n", environment_variable(setting));
    }
    return remembered<Search>(question, [&]() -> Search {
        try {
            return {open(), ""};
        } catch (const Unsupported& absence) {
            return {std::nullopt, text(name, " cannot be used: ", absence.what())};
        }
    });
}

struct Choice {
    AmdCompiler compiler;
    /// A line for each compiler that was found and is too old.
    std::string passed_over;
};

/// Once a variable names a compiler, no other is looked for.
Choice choose(const kernel::Target& target) {
    const std::string hiprtc = environment_variable("TILEWORK_HIPRTC");
    const std::string clang = environment_variable("TILEWORK_CLANG");
    const bool none_named = hiprtc.empty() && clang.empty();
    std::vector<std::pair<const char*, std::function<AmdCompiler()>>> in_order;
    if (none_named || !hiprtc.empty()) {
        in_order.emplace_back("hipRTC", [&] {
            return AmdCompiler::open_hiprtc(none_named ? rocm_libraries("libhiprtc") : std::vector{hiprtc});
        });
    }
    if (none_named || !clang.empty()) {
        in_order.emplace_back("clang",
                              [&] { return none_named ? newest_clang() : AmdCompiler::open_clang(clang); });
    }
    std::string too_old;
    std::string reasons;
    for (const auto& [name, open] : in_order) {
        const auto [found, failure] = search(name, open);
        if (found && found->llvm >= target.oldest_llvm) {
            return {*found, too_old};
        }
        const std::string reason =
            found ? text(found->description(), " is too old for ", target.name) : failure;
        too_old += found ? reason + "\n" : "";
        reasons += reason + ". ";
    }
    throw Unsupported(text(target.name, " needs hipRTC or clang with LLVM ", target.oldest_llvm,
                           " or later. ", reasons,
                           "Install ROCm, or clang and lld; or set TILEWORK_HIPRTC to the path of "
                           "libhiprtc.so or TILEWORK_CLANG to that of clang++"));
}

/// The first line that reports an error, from that word on; or else the first line.
std::string first_error(const std::string& message) {
    const std::size_t error = message.find("error: ");
    const std::size_t start = error == std::string::npos ? 0 : error;
    return message.substr(start, message.find('\n', start) - start);
}

} // namespace

void require_amd_compiler(const kernel::Target& target) {
    std::ignore = choose(target);
}

Binary compile_code_object(const std::string& source, const kernel::Target& target) {
    const auto [compiler, passed_over] = choose(target);
    Binary binary = compiler.compile(source, target);
    binary.log = text(passed_over, "compiled by ", compiler.description(), "\n", binary.log);
    return binary;
}

std::string objection_to(const std::string& source, const kernel::Target& target) {
    try {
        const AmdCompiler compiler = choose(target).compiler;
        return remembered<std::string>(text(compiler.identity, "\n", target.name, "\n", source), [&] {
            try {
                std::ignore = compiler.compile(source, target);
                return std::string();
            } catch (const Error& error) {
                // A crash or a full disk is no verdict on the source, and must not be remembered as one.
                if (std::string_view(error.what()).find("error: ") == std::string_view::npos) {
                    throw;
                }
                return text(compiler.description(), " rejects it (", first_error(error.what()), ")");
            }
        });
    } catch (const Error&) {
        return "";
    }
}

} // namespace tilework::detail::jit
