// Spells numbers and tensors, and checks their sizes as they are read.
#include "tuning/fields.hpp"

#include <algorithm>
#include <cmath>

#include "ops/call.hpp"

namespace tilework::detail {
namespace {

std::string list_of(std::span<const std::int64_t> values) {
    std::string list;
    for (const std::int64_t value : values) {
        list += (list.empty() ? "" : ",") + std::to_string(value);
    }
    return list;
}

void drop_unit_strides(Grid& grid) {
    for (std::size_t axis = 0; axis < Grid::rank; ++axis) {
        grid.strides[axis] = grid.extents[axis] == 1 ? 0 : grid.strides[axis];
    }
}

} // namespace

Bracketed::Bracketed(std::string_view whole) : name(whole.substr(0, whole.find('('))) {
    if (name.size() < whole.size()) {
        const std::size_t close = whole.find(')', name.size());
        if (close == std::string_view::npos) {
            throw InvalidArgument(text(excerpt(whole), " lacks a ')'; a field has no spaces"));
        }
        arguments = split(whole.substr(name.size() + 1, close - name.size() - 1), ",");
        rest = whole.substr(close + 1);
    }
}

Fields::Fields(std::span<const std::string_view> words) : reads_(true) {
    for (const std::string_view word : words) {
        const std::string_view key = word.substr(0, word.find('='));
        const bool is_new = unread_.emplace(key, word.substr(std::min(key.size() + 1, word.size()))).second;
        require(is_new, excerpt(key), " is there twice");
    }
}

void Fields::finish() const {
    if (!unread_.empty()) {
        throw InvalidArgument(text("this problem has no field ", excerpt(unread_.begin()->first)));
    }
}

std::string_view Fields::take(std::string_view key) {
    const auto field = unread_.extract(key);
    require(!field.empty(), key, " is missing");
    return field.mapped();
}

void Fields::word(std::string_view key, std::string& value) {
    if (reads_) {
        value = take(key);
    } else {
        written_.append(" ").append(key).append("=").append(value);
    }
}

void Fields::flag(std::string_view key, bool& value) {
    value = has(key, value);
    if (value && reads_) {
        require(take(key).empty(), key, " takes no value");
    } else if (value) {
        written_.append(" ").append(key);
    }
}

void Fields::numbers(std::string_view key, std::span<std::int64_t> values, Range range,
                     std::optional<std::int64_t> usual) {
    if (usual && !has(key, std::ranges::count(values, *usual) < std::ssize(values))) {
        std::ranges::fill(values, *usual);
        return;
    }
    std::string list = list_of(values);
    word(key, list);
    if (reads_) {
        const std::vector<std::string_view> parts = split(list, ",");
        require(parts.size() == values.size(), key, " has ", parts.size(), " numbers, not ", values.size());
        std::ranges::transform(parts, values.begin(),
                               [&](std::string_view part) { return read_number(key, part, range); });
    }
}

void Fields::read_tensor(std::string_view key, Grid& grid, std::size_t first_axis) {
    const Bracketed spelling(take(key));
    const std::size_t rank = Grid::rank - first_axis;
    require(spelling.arguments.size() == rank && (spelling.rest.empty() || spelling.rest.starts_with('+')),
            key, " must be a type and ", rank, " strides in brackets, and may end in +BYTES");
    grid.dtype = parse_dtype(spelling.name);
    grid.strides = {};
    for (std::size_t axis = 0; axis < rank; ++axis) {
        grid.strides[first_axis + axis] = read_number(key, spelling.arguments[axis], any_offset);
    }
    drop_unit_strides(grid);
    const std::int64_t offset =
        spelling.rest.empty() ? 0 : read_number(key, spelling.rest.substr(1), {0, alignment_that_counts - 1});
    grid.data = reinterpret_cast<void*>(offset);

    // In floating point, which cannot overflow.
    double elements = 1;
    double reach = 0;
    for (std::size_t axis = 0; axis < Grid::rank; ++axis) {
        const auto extent = static_cast<double>(std::max<std::int64_t>(grid.extents[axis], 1));
        elements *= extent;
        reach += (extent - 1) * std::abs(static_cast<double>(grid.strides[axis]));
    }
    require(std::max(elements, reach) <= largest_size, key, " has or spans more than 2^48 elements");
    if (grid.elements() > 0) {
        require(offset % bytes_of(grid.dtype, 1) == 0, key, " is not aligned to its elements");
        const auto odd = std::ranges::count_if(grid.strides, [](auto stride) { return stride % 2 != 0; });
        const bool is_packed =
            odd == 1 && (grid.strides[Grid::height] == 1 || grid.strides[Grid::width] == 1);
        require(size_in_bits(grid.dtype) >= 8 || odd == 0 || is_packed, key,
                " has 4-bit elements, so one stride may be 1 and the others must be even");
    }
}

void Fields::tensor(std::string_view key, Grid& grid, const std::array<std::int64_t, Grid::rank>& extents,
                    std::size_t first_axis) {
    grid.extents = extents;
    if (reads_) {
        read_tensor(key, grid, first_axis);
        return;
    }
    // The axes that are left out still tell how the tensors of later runs are aligned.
    std::int64_t steps = 0;
    for (const std::int64_t stride : std::span(grid.strides).first(first_axis)) {
        steps |= bytes_of(grid.dtype, stride);
    }
    const std::int64_t offset =
        (reinterpret_cast<std::intptr_t>(grid.data) | (steps & -steps)) & (alignment_that_counts - 1);
    drop_unit_strides(grid);
    std::string spelling = text(name(grid.dtype), "(", list_of(std::span(grid.strides).subspan(first_axis)),
                                ")", offset == 0 ? "" : text("+", offset));
    word(key, spelling);
}

void Fields::tensor(std::string_view key, Matrix& matrix, std::int64_t rows, std::int64_t columns,
                    std::int64_t batches) {
    Grid grid{matrix.data, matrix.dtype};
    grid.strides = {0, 0, 0, batches == 1 ? 0 : matrix.batch_stride, matrix.row_stride, matrix.column_stride};
    tensor(key, grid, {1, 1, 1, batches, rows, columns}, batches == 1 ? Grid::height : Grid::depth);
    matrix = {grid.data,
              grid.dtype,
              rows,
              columns,
              grid.strides[Grid::height],
              grid.strides[Grid::width],
              batches,
              grid.strides[Grid::depth]};
}

} // namespace tilework::detail
