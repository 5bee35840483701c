// Numbers, quantities and tables as people read them.
#include "terminal/format.hpp"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <iomanip>

namespace tilework::cli {
namespace {

/// Picks the largest unit that leaves at least 1. Each unit is `step` times the one before.
std::string with_unit(double value, double step, std::initializer_list<const char*> units) {
    const auto* unit = units.begin();
    for (; value >= step && unit + 1 != units.end(); ++unit) {
        value /= step;
    }
    return text(std::setprecision(4), value, ' ', *unit);
}

/// Counts UTF-8 characters by skipping their continuation bytes.
std::size_t width(std::string_view cell) {
    return static_cast<std::size_t>(
        std::ranges::count_if(cell, [](unsigned char c) { return (c & 0xc0U) != 0x80U; }));
}

} // namespace

std::string fixed(double value, int decimals) {
    return text(std::fixed, std::setprecision(decimals), value);
}

std::string format_seconds(double seconds) {
    return with_unit(seconds * 1e6, 1000, {"µs", "ms", "s"});
}

std::string format_rate(double operations_per_second) {
    return with_unit(operations_per_second / 1e9, 1000, {"GFLOP/s", "TFLOP/s"});
}

std::string format_bytes(std::size_t bytes) {
    return with_unit(static_cast<double>(bytes), 1024, {"bytes", "KiB", "MiB", "GiB", "TiB"});
}

std::string quote(std::string_view foreign) {
    constexpr std::size_t longest = 120;
    std::string shown(foreign.substr(0, longest));
    std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
    return text('\'', shown, foreign.size() > longest ? "...'" : "'");
}

std::string lower_case(std::string_view words) {
    std::string lowered;
    for (const char c : words) {
        lowered += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    }
    return lowered;
}

std::string format_row(const std::vector<std::string>& cells, const std::vector<std::size_t>& widths) {
    constexpr std::size_t gap = 2;
    std::string line;
    for (std::size_t column = 0; column < cells.size(); ++column) {
        const std::size_t own = width(cells[column]);
        line += cells[column];
        line.append(std::max(column < widths.size() ? widths[column] : 0, own) - own + gap, ' ');
    }
    return line.erase(line.find_last_not_of(' ') + 1) + '\n';
}

std::string format_table(const Table& table) {
    std::vector<std::size_t> widths;
    for (const auto& row : table) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t column = 0; column < row.size(); ++column) {
            widths[column] = std::max(widths[column], width(row[column]));
        }
    }
    std::string lines;
    for (const auto& row : table) {
        lines += format_row(row, widths);
    }
    return lines;
}

} // namespace tilework::cli
