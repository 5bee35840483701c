// The flags of another program's command line.
#include "replay/flags.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "commands/choices.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

/// The long name of the flag, if the list has it.
std::optional<std::string_view> look_up(std::string_view list, std::string_view spelling) {
    while (!list.empty()) {
        const std::string_view entry = list.substr(0, list.find(' '));
        const std::string_view name = entry.substr(0, entry.find(','));
        const bool has_letter = name.size() < entry.size();
        if (spelling.starts_with("--") ? spelling.substr(2) == name
                                       : has_letter && spelling.substr(1) == entry.substr(name.size() + 1)) {
            return name;
        }
        list.remove_prefix(std::min(entry.size() + 1, list.size()));
    }
    return std::nullopt;
}

} // namespace

bool is_flag(std::string_view word) {
    if (word.size() < 2 || word[0] != '-' || word == "-inf") {
        return false;
    }
    const auto first = static_cast<unsigned char>(word[word.size() > 2 && word[1] == '-' ? 2 : 1]);
    // MIOpenDriver ran out of letters.
    const bool is_sign = std::string_view("!@#$%^&_~").find(word[1]) != std::string_view::npos;
    return std::isalpha(first) != 0 || (is_sign && (word.size() == 2 || word[2] == '='));
}

Flags::Flags(std::span<const std::string> words, std::string_view meaningful, std::string_view steering) {
    for (std::size_t index = 0; index < words.size(); ++index) {
        const std::string& word = words[index];
        if (!is_flag(word)) {
            throw InvalidArgument(text(quote(word), " is neither a flag nor a flag's value"));
        }
        const std::size_t equals = word.find('=');
        Given flag{{}, word.substr(0, equals), std::nullopt};
        if (equals != std::string::npos) {
            flag.value = word.substr(equals + 1);
        } else if (index + 1 < words.size() && !is_flag(words[index + 1])) {
            flag.value = words[++index];
            // A flag whose dash a word processor changed must not vanish as the value of the one before.
            if (!flag.value->empty() && static_cast<unsigned char>(flag.value->front()) > '~') {
                throw InvalidArgument(text(quote(*flag.value), " starts with a character that is not ASCII"));
            }
        }
        if (const std::optional<std::string_view> name = look_up(meaningful, flag.spelling)) {
            flag.name = *name;
            given_.push_back(flag);
        } else if (!look_up(steering, flag.spelling)) {
            throw InvalidArgument(text("unknown flag ", quote(flag.spelling)));
        }
    }
}

const Flags::Given* Flags::find(std::string_view name) {
    const Given* last = nullptr;
    for (Given& flag : given_) {
        if (flag.name == name) {
            flag.was_read = true;
            last = &flag;
        }
    }
    return last;
}

std::optional<std::string> Flags::word(std::string_view name) {
    const Given* flag = find(name);
    if (flag != nullptr && !flag->value) {
        refuse(name, "it needs a value");
    }
    return flag == nullptr ? std::nullopt : flag->value;
}

std::int64_t Flags::integer(std::string_view name, std::int64_t absent, std::int64_t least) {
    const std::optional<std::string> given = word(name);
    const std::optional<std::int64_t> value = given ? parse_integer(*given) : absent;
    if (!value) {
        refuse(name, "it must be a whole number");
    }
    if (*value < least) {
        refuse(name, text("it must be at least ", least));
    }
    return *value;
}

double Flags::number(std::string_view name, double absent) {
    const std::optional<std::string> given = word(name);
    const std::optional<double> value = given ? parse_number(*given) : absent;
    if (!value || given == "" || (!std::isfinite(*value) && *value != absent)) {
        refuse(name, "it must be a finite number");
    }
    return *value;
}

std::size_t Flags::choice(std::string_view name, std::initializer_list<std::string_view> choices,
                          std::size_t absent, std::optional<std::size_t> bare) {
    const Given* flag = find(name);
    if (flag == nullptr || (bare && !flag->value)) {
        return flag == nullptr ? absent : bare.value_or(absent);
    }
    const std::string value = lower_case(word(name).value_or(""));
    std::string listed;
    for (const std::string_view& choice : choices) {
        if (lower_case(choice) == value) {
            return static_cast<std::size_t>(&choice - choices.begin());
        }
        listed.append(listed.empty() ? "" : ", ").append(choice);
    }
    refuse(name, "tilework takes only " + listed);
}

bool Flags::is_on(std::string_view name) {
    return choice(name, {"0", "1", "false", "true"}, 0, 1) % 2 == 1;
}

void Flags::refuse_repeats(std::string_view name) {
    const Given* last = find(name);
    for (const Given& flag : given_) {
        if (flag.name == name && flag.value != last->value) {
            refuse(name, "it is given twice, with different values");
        }
    }
}

void Flags::refuse(std::string_view name, std::string_view reason) const {
    std::string subject = text("--", name);
    for (const Given& flag : given_) {
        if (flag.name == name) {
            subject = text(flag.spelling, flag.spelling.size() == 2 ? text(" (--", name, ')') : "",
                           flag.value ? " is " + quote(*flag.value) : "");
        }
    }
    throw InvalidArgument(text(subject, ": ", reason));
}

void Flags::refuse_unread() const {
    for (const Given& flag : given_) {
        if (!flag.was_read) {
            refuse(flag.name, "it changes the result, and tilework does not replay it");
        }
    }
}

} // namespace tilework::cli
