// The fuzzer's targets among the library's parsers: epilogues, problems, and the files of tuning and kernels.
#include <optional>

#include "core/checksum.hpp"
#include "core/files.hpp"
#include "core/program_builder.hpp"
#include "core/text.hpp"
#include "harness.hpp"
#include "jit/disk_cache.hpp"
#include "jit/epilogue_source.hpp"
#include "jit/pack.hpp"
#include "tuning/problem_line.hpp"
#include "tuning/recording.hpp"
#include "tuning/winners.hpp"

namespace tilework::fuzz {
namespace {

using detail::text;
namespace jit = detail::jit;

bool epilogue(std::string_view input) {
    // No generated source has these names by chance.
    constexpr std::string_view mark = "zq";
    static const float element = 1;
    Operands operands;
    for (const char* name : {"zq0", "zq_bias", "zq_number"}) {
        if (input.find(name) != std::string_view::npos) {
            operands[name] =
                name == std::string_view("zq_number") ? Expression(2) : Tensor(&element, DType::f32, {1});
        }
    }
    detail::Program program;
    const auto accumulator = [&](int half) { return append(program, detail::Operation::accumulator, half); };
    const auto operand = [&](const Tensor&, const std::string&) { return append_operand(program, {}); };
    if (!accepts([&] {
            detail::Lowering(program, {accumulator, operand}).step_of(parse_epilogue(input, operands));
        })) {
        return false;
    }
    require(jit::function_source(program, false).find(mark) == std::string::npos,
            "no operand's name reaches generated source");
    return true;
}

/// A line is a key in files, so one that changed as it was read again would lose its winner.
void require_settled(const std::string& line) {
    require(detail::line_of(detail::parse_problem(line)) == line, "a problem's own line reads back the same");
}

bool problem(std::string_view input) {
    std::optional<detail::AnyProblem> parsed;
    accepts([&] { parsed = detail::parse_problem(input); });
    if (parsed) {
        require_settled(detail::line_of(*parsed));
    }
    return parsed.has_value();
}

bool recording(std::string_view input) {
    detail::Recorded recorded;
    accepts([&] { recorded = detail::parse_recording(input, "x"); });
    for (const detail::RecordedProblem& entry : recorded.problems) {
        require_settled(entry.problem);
    }
    return !recorded.problems.empty();
}

bool tuning(std::string_view input) {
    detail::Winners winners;
    if (!accepts([&] { winners = detail::parse_winners(input, "x"); })) {
        return false;
    }
    const bool had_entries = !winners.kernels.empty();
    const detail::WinnerKey key{"softmax shape=4,8 x=f32(8,1) y=f32(8,1)", "avx2 A chip"};
    winners.kernels[key] = "newer";
    require(detail::parse_winners(detail::with_winner(input, "x", key, "newer", "now"), "x").kernels ==
                winners.kernels,
            "a new winner replaces its own entry and no other");
    return had_entries;
}

/// No mutation would get past the checksum, so the harness can supply it.
bool pack(std::string_view input) {
    const bool is_whole = take_choice(input) % 2 == 1;
    const std::string contents =
        is_whole ? std::string(input) : text("tilework-pack 1\nchecksum ", detail::fnv1a(input), "\n", input);
    jit::Pack read;
    if (!accepts([&] { read = jit::parse_pack(contents, "x"); })) {
        return false;
    }
    const jit::Pack again = jit::parse_pack(write_pack(read), "x");
    require(again.build == read.build && again.targets == read.targets && again.recording == read.recording &&
                again.kernels == read.kernels,
            "a pack that is written reads back the same");
    return true;
}

bool cache(std::string_view input) {
    const std::string key = "key";
    const jit::DiskCache entries(scratch_folder());
    const std::string path = file_with(text(std::hex, detail::fnv1a(key), ".kernel"), input);
    const std::optional<jit::Binary> found = entries.find(key);
    if (found) {
        std::filesystem::remove(path);
        entries.keep(key, *found);
        require(detail::read_existing_file(path, input.size()) == input,
                "only an entry as it was written is a hit");
    }
    return found.has_value();
}

} // namespace

std::vector<Target> library_targets() {
    return {{"epilogue", epilogue}, {"problem", problem}, {"recording", recording},
            {"tuning", tuning},     {"pack", pack},       {"cache", cache}};
}

} // namespace tilework::fuzz
