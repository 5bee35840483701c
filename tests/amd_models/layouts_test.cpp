// The models against the tables of AMD's matrix instruction calculator, and against AMD's formulas for
// gfx950.
//
// The tables are not in the repository. They are CSV files, one for each generation and instruction, with the
// columns matrix, row, col, lane, reg, bit_lo and bit_hi.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>
#include <tuple>

#include <gmock/gmock.h>

#include "amd_models/wave.hpp"
#include "tilework/kernel/isa/small_numbers.hpp"

namespace tilework::test {
namespace {

using detail::emu::AmdMatrixModel;
using detail::emu::Format;
using enum Format;

/// One place that holds an element of A, B or D.
struct Entry {
    char matrix = 0;
    int row = 0;
    int column = 0;
    int lane = 0;
    int bit = 0;
    int width = 0;

    bool operator==(const Entry&) const = default;
    [[nodiscard]] auto key() const { return std::tuple(matrix, row, column, lane); }
};

void PrintTo(const Entry& entry, std::ostream* out) {
    *out << entry.matrix << '[' << entry.row << "][" << entry.column << "] in lane " << entry.lane << ", "
         << entry.width << " bits from bit " << entry.bit;
}

std::vector<Entry> read_table(const std::filesystem::path& path) {
    std::ifstream file(path);
    std::vector<Entry> entries;
    std::string line;
    std::getline(file, line);
    while (std::getline(file, line)) {
        std::ranges::replace(line, ',', ' ');
        Entry entry;
        int word = 0;
        int low = 0;
        int high = 0;
        std::istringstream(line) >> entry.matrix >> entry.row >> entry.column >> entry.lane >> word >> low >>
            high;
        entry.bit = 32 * word + low;
        entry.width = high - low + 1;
        entries.push_back(entry);
    }
    return entries;
}

/// The calculator does not know gfx950. These are the formulas of AMD's hip-fpsan and rocjitsu.
std::vector<Entry> gfx950_table(int size, int depth, Format a, Format b, bool is_scaled) {
    const int groups = 64 / size;
    const int per_lane = depth / groups;
    const auto operand = [&](char matrix, Format format, int i, int k) {
        const int width = width_of(format);
        const bool in_halves = is_scaled && width == 8;
        const int lane = i + size * (in_halves ? k / 16 % groups : k / per_lane);
        const int slot = in_halves ? 16 * (k / (16 * groups)) + k % 16 : k % per_lane;
        return Entry{matrix, matrix == 'A' ? i : k, matrix == 'A' ? k : i, lane, slot * width, width};
    };
    std::vector<Entry> entries;
    for (int i = 0; i < size; ++i) {
        for (int k = 0; k < depth; ++k) {
            entries.push_back(operand('A', a, i, k));
            entries.push_back(operand('B', b, i, k));
        }
        for (int m = 0; m < size; ++m) {
            entries.push_back(a == f64 ? Entry{'D', m, i, i + 16 * (m % 4), 32 * 2 * (m / 4), 64}
                                       : Entry{'D', m, i, i + size * (m / 4 % groups),
                                               32 * (4 * (m / (4 * groups)) + m % 4), 32});
        }
    }
    return entries;
}

std::vector<Entry> table_of(const AmdMatrixModel& model) {
    const int copies = model.repeats_operands() ? 2 : 1;
    std::vector<Entry> entries;
    for (int i = 0; i < model.size; ++i) {
        for (int k = 0; k < model.depth; ++k) {
            const auto [a_lane, a_bit] = model.operand_position(model.a, i, k);
            const auto [b_lane, b_bit] = model.operand_position(model.b, i, k);
            for (int copy = 0; copy < copies; ++copy) {
                entries.push_back({'A', i, k, a_lane + 16 * copy, a_bit, width_of(model.a)});
                entries.push_back({'B', k, i, b_lane + 16 * copy, b_bit, width_of(model.b)});
            }
        }
        for (int column = 0; column < model.size; ++column) {
            const auto [lane, bit] = model.accumulator_position(i, column);
            entries.push_back({'D', i, column, lane, bit, sum_width_of(model.a)});
        }
    }
    return entries;
}

void expect_same_entries(const AmdMatrixModel& model, std::vector<Entry> expected) {
    std::vector<Entry> actual = table_of(model);
    std::ranges::sort(actual, {}, &Entry::key);
    std::ranges::sort(expected, {}, &Entry::key);
    ASSERT_EQ(actual.size(), expected.size());
    for (std::size_t index = 0; index < actual.size(); ++index) {
        ASSERT_EQ(actual[index], expected[index]);
    }
}

/// Of an integer from −4 to 4, which every format holds but u8.
std::uint64_t encode(Format format, int integer) {
    const auto value = static_cast<float>(integer);
    switch (format) {
    case f64:
        return std::bit_cast<std::uint64_t>(double{value});
    case f16:
        return kernel::cast<kernel::f16>(value).bits;
    case bf16:
        return kernel::cast<kernel::bf16>(value).bits;
    case e4m3:
        return kernel::cast<kernel::e4m3>(value).bits;
    case e5m2:
        return kernel::cast<kernel::e5m2>(value).bits;
    case e4m3fnuz:
        return kernel::cast<kernel::e4m3fnuz>(value).bits;
    case e5m2fnuz:
        return kernel::cast<kernel::e5m2fnuz>(value).bits;
    case e2m1:
        return std::array{0, 2, 4, 5, 6}.at(std::abs(integer)) + (integer < 0 ? 8 : 0);
    case i8:
    case u8:
        return static_cast<std::uint8_t>(integer);
    default:
        return std::bit_cast<std::uint32_t>(value);
    }
}

struct Case {
    std::string chip;
    Builtin builtin;
    Format a;
    Format b;
    /// Within the folder of tables, without its extension.
    std::string table = {};
};

void PrintTo(const Case& tabled, std::ostream* out) {
    *out << tabled.table;
}

double sum_at(const Wave& wave, Format input, const Entry& entry) {
    if (input == f64) {
        return wave.sum<double>({entry.lane, entry.bit});
    }
    return is_integer(input) ? static_cast<double>(wave.sum<int>({entry.lane, entry.bit}))
                             : wave.sum<float>({entry.lane, entry.bit});
}

/// Fills the registers and reads them back by the table alone, so that it judges what `multiply` does.
void expect_product(const Case& given, const std::vector<Entry>& table) {
    constexpr int side = 128;
    Wave wave(given.builtin, given.chip);
    std::mt19937 generator(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat.
    const auto drawn = [&](int least) {
        std::vector matrix(side, std::vector<int>(side));
        for (std::vector<int>& row : matrix) {
            std::ranges::generate(row, [&] { return std::uniform_int_distribution(least, 4)(generator); });
        }
        return matrix;
    };
    const auto a = drawn(given.a == u8 ? 0 : -4);
    const auto b = drawn(given.b == u8 ? 0 : -4);
    const auto c = drawn(0);
    for (const auto& [matrix, row, column, lane, bit, width] : table) {
        if (matrix == 'A') {
            wave.put(wave.a, {lane, bit}, encode(given.a, a[row][column]));
        } else if (matrix == 'B') {
            wave.put(wave.b, {lane, bit}, encode(given.b, b[row][column]));
        } else {
            wave.put(wave.sums, {lane, bit},
                     encode(given.a == f64 || is_integer(given.a) ? given.a : f32, c[row][column]));
        }
    }
    // Lane i + size × j holds the scale of block j of row or column i.
    const int size = wave.model.size;
    const auto exponents = drawn(0);
    const int is_scaled = given.builtin.name.starts_with("mfma_scale") ? 1 : 0;
    for (int lane = 0; lane < wave.model.wave_size(); ++lane) {
        wave.a_scales[lane] += exponents[0][lane];
        wave.b_scales[lane] -= exponents[1][lane];
    }
    ASSERT_EQ(wave.multiply(), std::nullopt);
    for (const Entry& entry : table) {
        if (entry.matrix == 'D') {
            double expected = c[entry.row][entry.column];
            for (int k = 0; k < wave.model.depth; ++k) {
                const int exponent =
                    exponents[0][entry.row + size * (k / 32)] - exponents[1][entry.column + size * (k / 32)];
                expected += std::ldexp(a[entry.row][k] * b[k][entry.column], is_scaled * exponent);
            }
            ASSERT_EQ(sum_at(wave, given.a, entry), expected) << testing::PrintToString(entry);
        }
    }
}

/// Both sizes of an MFMA.
struct MfmaPair {
    std::string sum;
    /// Of the 16×16 one.
    int depth;
    std::string types;
    Format a;
    Format b = a;

    [[nodiscard]] std::vector<int> sizes() const { return a == f64 ? std::vector{16} : std::vector{16, 32}; }
    [[nodiscard]] std::string stem(int size) const {
        const std::string side = std::to_string(size) + "x";
        return "mfma_" + sum + "_" + side + side + std::to_string(depth * 16 / size);
    }
};

/// As AMD's manuals list them.
std::vector<MfmaPair> mfmas_of(const std::string& chip) {
    std::vector<MfmaPair> all = {{"f32", 4, "f32", f32}, {"f32", 16, "f16", f16}};
    const auto add = [&](std::initializer_list<MfmaPair> more) { all.insert(all.end(), more); };
    if (chip != "gfx908") {
        add({{"f64", 4, "f64", f64}, {"f32", 16, "bf16_1k", bf16}});
    }
    if (chip == "gfx908" || chip == "gfx90a") {
        add({{"f32", 8, "bf16", bf16}, {"i32", 16, "i8", i8}});
        return all;
    }
    const auto [fp8, bf8] = chip == "gfx942" ? std::pair(e4m3fnuz, e5m2fnuz) : std::pair(e4m3, e5m2);
    add({{"i32", 32, "_i8", i8},
         {"f32", 32, "_fp8_fp8", fp8, fp8},
         {"f32", 32, "_fp8_bf8", fp8, bf8},
         {"f32", 32, "_bf8_fp8", bf8, fp8},
         {"f32", 32, "_bf8_bf8", bf8, bf8}});
    if (chip == "gfx942") {
        add({{"f32", 8, "_xf32", tf32}});
    } else {
        add({{"f32", 32, "_f16", f16}, {"f32", 32, "_bf16", bf16}, {"i32", 64, "_i8", i8}});
    }
    return all;
}

std::vector<Case> tabled_cases() {
    std::vector<Case> cases;
    for (const auto& [chip, folder] :
         {std::pair<std::string, std::string>{"gfx908", "cdna1"}, {"gfx90a", "cdna2"}, {"gfx942", "cdna3"}}) {
        for (const MfmaPair& pair : mfmas_of(chip)) {
            // CDNA3 renamed the older instructions, and the builtins kept their names.
            const bool renamed = folder == "cdna3" && pair.types[0] != '_';
            const std::string spelling =
                renamed ? "_" + pair.types.substr(0, pair.types.find('_')) : pair.types;
            for (const int size : pair.sizes()) {
                const std::string file = "/v_" + pair.stem(size).append(spelling);
                cases.push_back({chip, pair.stem(size) + pair.types, pair.a, pair.b, folder + file});
            }
        }
    }
    const auto add_wmma = [&](const std::string& name, Format a, Format b) {
        const std::string wmma = (is_integer(a) ? "wmma_i32_16x16x16_" : "wmma_f32_16x16x16_") + name;
        const int a_code = a == i8 ? 1 : 0;
        const int b_code = b == i8 ? 1 : 0;
        if (a != e4m3 && a != e5m2) {
            cases.push_back({"gfx1100", {wmma + "_w32", a_code, b_code}, a, b, "rdna3/v_" + wmma});
        }
        cases.push_back({"gfx1201", {wmma + "_w32_gfx12", a_code, b_code}, a, b, "rdna4/v_" + wmma});
    };
    add_wmma("f16", f16, f16);
    add_wmma("bf16", bf16, bf16);
    add_wmma("iu8", i8, u8);
    add_wmma("fp8_fp8", e4m3, e4m3);
    add_wmma("fp8_bf8", e4m3, e5m2);
    add_wmma("bf8_fp8", e5m2, e4m3);
    add_wmma("bf8_bf8", e5m2, e5m2);
    return cases;
}

class AmdTables : public testing::TestWithParam<Case> {};

TEST_P(AmdTables, MatchTheModelEntryByEntry) {
    const char* chosen = std::getenv("TILEWORK_AMD_LAYOUTS");
    const std::filesystem::path folder = chosen != nullptr ? chosen : AMD_LAYOUTS;
    if (!is_directory(folder)) {
        GTEST_SKIP() << "AMD's tables are not in " << folder << "; TILEWORK_AMD_LAYOUTS names another folder";
    }
    const Case& given = GetParam();
    const std::vector<Entry> table = read_table(folder / (given.table + ".csv"));
    ASSERT_FALSE(table.empty()) << "cannot read " << given.table << ".csv in " << folder;
    expect_same_entries(Wave(given.builtin, given.chip).model, table);
    expect_product(given, table);
}

INSTANTIATE_TEST_SUITE_P(, AmdTables, testing::ValuesIn(tabled_cases()),
                         [](const auto& test) { return test.param.chip + "_" + test.param.builtin.name; });

void expect_formulas(const Builtin& builtin, Format a, Format b, int size, int depth) {
    SCOPED_TRACE(builtin.name);
    const std::vector<Entry> table = gfx950_table(size, depth, a, b, builtin.name.starts_with("mfma_scale"));
    expect_same_entries(Wave(builtin, "gfx950").model, table);
    expect_product({"gfx950", builtin, a, b}, table);
}

TEST(AmdFormulas, MatchEveryPlainModelOfGfx950) {
    for (const MfmaPair& pair : mfmas_of("gfx950")) {
        for (const int size : pair.sizes()) {
            expect_formulas(pair.stem(size) + pair.types, pair.a, pair.b, size, pair.depth * 16 / size);
        }
    }
}

TEST(AmdFormulas, MatchTheScaledModelsOfGfx950) {
    constexpr std::array<std::pair<Format, int>, 3> codes{{{e4m3, 0}, {e5m2, 1}, {e2m1, 4}}};
    for (const auto& [a, a_code] : codes) {
        for (const auto& [b, b_code] : codes) {
            if (a != e2m1 || b != e2m1) {
                expect_formulas({"mfma_scale_f32_16x16x128_f8f6f4", a_code, b_code}, a, b, 16, 128);
                expect_formulas({"mfma_scale_f32_32x32x64_f8f6f4", a_code, b_code}, a, b, 32, 64);
            }
        }
    }
}

} // namespace
} // namespace tilework::test
