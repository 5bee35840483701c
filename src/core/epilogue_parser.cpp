// Reads epilogue text by recursive descent. Only the resulting expression goes on: no text reaches a
// compiler.
#include <charconv>
#include <vector>

#include "core/expression_node.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework {
namespace {

using detail::text;

constexpr std::size_t max_length = 4096;
constexpr int max_nesting = 64;

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool starts_name(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

class Parser {
public:
    Parser(std::string_view source, const Operands& operands) : source_(source), operands_(operands) {}

    Expression parse() {
        Expression result = sum();
        peek();
        if (position_ < source_.size()) {
            fail("expected an operator (+ - * /) or the end");
        }
        for (const auto& [name, operand] : operands_) {
            if (!used_.contains(name)) {
                throw InvalidArgument(text("epilogue: the operand '", name, "' is given, but \"", source_,
                                           "\" does not use it"));
            }
        }
        return result;
    }

private:
    Expression sum() {
        Expression result = product();
        while (peek() == '+' || peek() == '-') {
            result = source_[position_++] == '+' ? result + product() : result - product();
        }
        return result;
    }

    Expression product() {
        Expression result = factor();
        while (peek() == '*' || peek() == '/') {
            result = source_[position_++] == '*' ? result * factor() : result / factor();
        }
        return result;
    }

    Expression factor() {
        if (nesting_++ > max_nesting) {
            fail(text("nested too deeply; the limit is ", max_nesting, " levels"));
        }
        Expression result = accept('-') ? -factor() : accept('+') ? factor() : primary();
        --nesting_;
        return result;
    }

    Expression primary() {
        if (accept('(')) {
            Expression inner = sum();
            close();
            return inner;
        }
        if (is_digit(peek()) || peek() == '.') {
            return number();
        }
        if (!starts_name(peek())) {
            fail("expected a number, a name or '('");
        }
        const std::size_t start = position_;
        while (position_ < source_.size() &&
               (starts_name(source_[position_]) || is_digit(source_[position_]))) {
            ++position_;
        }
        const std::string_view name = source_.substr(start, position_ - start);
        return accept('(') ? call(name, arguments()) : named(name, start);
    }

    Expression number() {
        double value = 0;
        const auto [end, error] =
            std::from_chars(source_.data() + position_, source_.data() + source_.size(), value);
        if (error != std::errc{}) {
            fail(error == std::errc::result_out_of_range ? "the number is out of range"
                                                         : "expected a number");
        }
        position_ = static_cast<std::size_t>(end - source_.data());
        return value;
    }

    std::vector<Expression> arguments() {
        std::vector<Expression> result = {sum()};
        while (accept(',')) {
            result.push_back(sum());
        }
        close();
        return result;
    }

    Expression named(std::string_view name, std::size_t start) {
        if (name == "acc") {
            return acc;
        }
        const auto found = operands_.find(name);
        if (found == operands_.end()) {
            std::string known = "acc";
            for (const auto& operand : operands_) {
                known += ", " + operand.first;
            }
            position_ = start;
            fail(text("unknown name '", name, "' (known: ", known, ")"));
        }
        const detail::ExpressionNode* node = found->second.node();
        const bool unlabelled = node != nullptr && node->label.empty();
        const Expression labelled =
            unlabelled && node->tensor ? Expression(*node->tensor, found->first) : found->second;
        // Every use of a name is one node, so that the operand is loaded once.
        return used_.emplace(found->first, labelled).first->second;
    }

    /// The next character after white space, or 0 at the end.
    char peek() {
        position_ = std::min(source_.find_first_not_of(" \t\r\n", position_), source_.size());
        return position_ < source_.size() ? source_[position_] : '\0';
    }

    bool accept(char wanted) {
        const bool found = peek() == wanted;
        position_ += found ? 1 : 0;
        return found;
    }

    void close() {
        if (!accept(')')) {
            fail("expected ')'");
        }
    }

    [[noreturn]] void fail(const std::string& what) const {
        throw InvalidArgument(
            text("epilogue: ", what, " at column ", position_ + 1, " of \"", source_, "\""));
    }

    std::string_view source_;
    const Operands& operands_;
    Operands used_;
    std::size_t position_ = 0;
    int nesting_ = 0;
};

} // namespace

Expression parse_epilogue(std::string_view text, const Operands& operands) {
    if (text.size() > max_length) {
        throw InvalidArgument(
            detail::text("epilogue: the text has ", text.size(), " characters; the limit is ", max_length));
    }
    if (operands.contains("acc")) {
        throw InvalidArgument("epilogue: 'acc' is the product; give the operand another name");
    }
    return Parser(text, operands).parse();
}

} // namespace tilework
