// libFuzzer's entry points. `--target=NAME` selects the parser, and `--list` prints the names.
// `--corpus=accepted` keeps refused inputs out of the corpus.
#include "harness.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>
#include <span>

#include "../jit/scratch_folder.hpp"

namespace tilework::fuzz {
namespace {

Target selected;
/// Refused inputs soon crowd a corpus, and their mutations seldom get as far as the last checks.
bool keeps_refused = true;
std::int64_t inputs = 0;
std::int64_t accepted = 0;

void select_target(std::span<char*> arguments) {
    std::vector<Target> targets = command_targets();
    for (const Target& target : library_targets()) {
        targets.push_back(target);
    }
    const auto is_given = [&](const std::string& word) {
        return std::ranges::find(arguments, word) != arguments.end();
    };
    keeps_refused = !is_given("--corpus=accepted");
    for (const Target& target : targets) {
        if (is_given("--target=" + std::string(target.name))) {
            selected = target;
            std::atexit(
                [] { std::cerr << selected.name << ": accepted " << accepted << " of " << inputs << '\n'; });
            return;
        }
    }
    const bool lists = is_given("--list");
    std::cout << (lists ? "" : "Give --target=NAME, with one of these:\n");
    for (const Target& target : targets) {
        std::cout << target.name << '\n';
    }
    std::exit(lists ? EXIT_SUCCESS : EXIT_FAILURE);
}

/// Changes to single bytes seldom turn a decimal number into one at which arithmetic overflows.
std::string with_an_extreme_number(std::string input, std::minstd_rand& random) {
    constexpr const char* digits = "0123456789";
    const std::size_t inside = input.find_first_of(digits, random() % (input.size() + 1));
    if (inside == std::string::npos) {
        return input;
    }
    const std::size_t start = input.find_last_not_of(digits, inside) + 1;
    constexpr std::array<unsigned, 12> powers = {0, 1, 7, 16, 24, 30, 31, 32, 47, 48, 62, 63};
    const std::uint64_t power = std::uint64_t{1} << powers.at(random() % powers.size());
    const std::string number = std::to_string(power - 1 + random() % 3);
    return input.replace(start, input.find_first_not_of(digits, inside) - start,
                         random() % 8 == 0 ? "-" + number : number);
}

} // namespace

void require(bool holds, const char* promise) {
    if (!holds) {
        std::cerr << "broken promise: " << promise << '\n';
        std::abort();
    }
}

const std::filesystem::path& scratch_folder() {
    static const test::ScratchFolder folder;
    return folder.path;
}

std::string file_with(const std::filesystem::path& name, std::string_view contents) {
    const std::filesystem::path path = scratch_folder() / name;
    // ext4 writes a file that was truncated and filled again through to the disk.
    std::filesystem::remove(path);
    std::ofstream file(path, std::ios::binary);
    require(!(file << contents << std::flush).fail(), "the input can be written to a file");
    return path;
}

unsigned take_choice(std::string_view& input) {
    if (input.empty()) {
        return 0;
    }
    const auto choice = static_cast<unsigned char>(input.front());
    input.remove_prefix(1);
    return choice;
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chose these names.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
    select_target({*arguments, static_cast<std::size_t>(*count)});
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    ++inputs;
    const bool is_accepted = selected.run({reinterpret_cast<const char*>(data), size});
    accepted += is_accepted ? 1 : 0;
    return is_accepted || keeps_refused ? 0 : -1;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                               unsigned seed) {
    char* const bytes = reinterpret_cast<char*>(data);
    std::minstd_rand random(seed);
    if (random() % 3 != 0) {
        return LLVMFuzzerMutate(data, size, room);
    }
    // A product overflows only if several of its factors are large.
    std::string input(bytes, size);
    do {
        input = with_an_extreme_number(std::move(input), random);
    } while (random() % 2 == 0);
    return input.copy(bytes, room);
}
// NOLINTEND(readability-identifier-naming)

} // namespace tilework::fuzz
