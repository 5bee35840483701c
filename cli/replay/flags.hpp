// The flags of another program's command line.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilework::cli {

/// Whether the word is a flag, and not a value such as -1 or a rule such as ----.
bool is_flag(std::string_view word);

/// Refuses whatever it is given and nobody asks for, so no flag can go unheeded by oversight.
/// Every refusal is an InvalidArgument that names the flag as the line spells it.
class Flags {
public:
    /// Each list holds names between spaces, with "name,n" for one that has a letter too. Those of `steering`
    /// do not bear on the maths, and are dropped.
    Flags(std::span<const std::string> words, std::string_view meaningful, std::string_view steering);

    /// These take the long name. A flag that is given twice has its last value.
    std::optional<std::string> word(std::string_view name);
    std::int64_t integer(std::string_view name, std::int64_t absent,
                         std::int64_t least = std::numeric_limits<std::int64_t>::min());
    /// Only `absent` itself may be infinite.
    double number(std::string_view name, double absent);
    /// The place of the flag's value among the choices, in either case. Without a value it is `bare`.
    std::size_t choice(std::string_view name, std::initializer_list<std::string_view> choices,
                       std::size_t absent = 0, std::optional<std::size_t> bare = std::nullopt);
    /// A flag that needs no value, but may have 0 or 1.
    bool is_on(std::string_view name);

    void refuse_repeats(std::string_view name);
    [[noreturn]] void refuse(std::string_view name, std::string_view reason) const;
    /// Call it last.
    void refuse_unread() const;

private:
    struct Given {
        std::string_view name;
        std::string spelling;
        std::optional<std::string> value;
        bool was_read = false;
    };

    /// The last of that name, or null. All of them count as read.
    const Given* find(std::string_view name);

    std::vector<Given> given_;
};

} // namespace tilework::cli
