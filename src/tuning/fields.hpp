// The `key=value` words of a problem's line. One description of a problem both writes and reads them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/grid.hpp"
#include "core/lines.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {

/// Of an extent, of the product of a tensor's extents, and of the elements that it reaches over.
inline constexpr std::int64_t largest_size = std::int64_t{1} << 48;
inline constexpr Range any_size{0, largest_size};
inline constexpr Range positive_size{1, largest_size};
inline constexpr Range any_offset{-largest_size, largest_size};

/// When it writes, each function appends its field and refuses nothing. When it reads, each sets its argument
/// or throws InvalidArgument. A field that has its `usual` value is left out.
class Fields {
public:
    /// Writes.
    Fields() = default;
    /// Reads the words, which must outlive it.
    explicit Fields(std::span<const std::string_view> words);

    [[nodiscard]] bool reads() const { return reads_; }
    /// What was written, with a space before each field.
    [[nodiscard]] const std::string& written() const { return written_; }
    /// Throws for a field that nothing has read.
    void finish() const;

    template <class... Parts>
    void require(bool holds, const Parts&... parts) const {
        if (reads_ && !holds) {
            throw InvalidArgument(text(parts...));
        }
    }

    /// Whether a field that may be absent is there.
    [[nodiscard]] bool has(std::string_view key, bool problem_has_it) const {
        return reads_ ? unread_.contains(key) : problem_has_it;
    }

    /// The part of a problem that the field stands for, or null.
    template <class Part>
    Part* part(std::string_view key, std::optional<Part>& value) const {
        return !has(key, value.has_value()) ? nullptr : value ? &*value : &value.emplace();
    }

    void word(std::string_view key, std::string& value);
    /// A key alone.
    void flag(std::string_view key, bool& value);
    void numbers(std::string_view key, std::span<std::int64_t> values, Range range,
                 std::optional<std::int64_t> usual = std::nullopt);

    template <class Integer>
    void number(std::string_view key, Integer& value, Range range,
                std::optional<std::int64_t> usual = std::nullopt) {
        std::int64_t wide = value;
        numbers(key, {&wide, 1}, range, usual);
        value = static_cast<Integer>(wide);
    }

    /// For an enum with a public name.
    template <class Enum>
    void named(std::string_view key, Enum& value, Enum (*parse)(std::string_view), Enum usual) {
        if (has(key, value != usual)) {
            std::string spelling(name(value));
            word(key, spelling);
            value = parse(spelling);
        } else {
            value = usual;
        }
    }

    /// As in `bf16(64,1)+8`: the type, the strides, and the bytes past a multiple of 16. The extents follow
    /// from other fields. A grid leaves out the strides before `first_axis`, and a lone matrix its batch's.
    void tensor(std::string_view key, Grid& grid, const std::array<std::int64_t, Grid::rank>& extents,
                std::size_t first_axis = 0);
    void tensor(std::string_view key, Matrix& matrix, std::int64_t rows, std::int64_t columns,
                std::int64_t batches = 1);

private:
    std::string_view take(std::string_view key);
    void read_tensor(std::string_view key, Grid& grid, std::size_t first_axis);

    bool reads_ = false;
    std::map<std::string_view, std::string_view> unread_;
    std::string written_;
};

/// "gelu(2)" is the name "gelu" and the arguments "2". `rest` follows the bracket.
struct Bracketed {
    explicit Bracketed(std::string_view whole);

    std::string_view name;
    std::vector<std::string_view> arguments;
    std::string_view rest;
};

} // namespace tilework::detail
