// A line is the operator's name and then its fields.
#include "tuning/problem_line.hpp"

#include "tuning/fields.hpp"

namespace tilework::detail {
namespace {

std::string_view name_for(const GemmProblem& /*problem*/) {
    return "gemm";
}

std::string_view name_for(const DistanceProblem& problem) {
    return problem.indices ? "knn" : "pairwise_distance";
}

std::string_view name_for(const ConvProblem& problem) {
    return problem.direction == Direction::forward         ? "conv"
           : problem.direction == Direction::backward_data ? "conv_backward_data"
                                                           : "conv_backward_weight";
}

std::string_view name_for(const RowProblem& problem) {
    return name_of(problem.function);
}

std::string_view name_for(const AttentionProblem& problem) {
    return problem.gradients ? "attention_backward" : "attention";
}

/// One for each operator, with only what its name says.
std::vector<AnyProblem> blank_problems() {
    DistanceProblem search;
    search.indices.emplace();
    AttentionProblem backward;
    backward.gradients.emplace();
    std::vector<AnyProblem> problems = {GemmProblem{}, DistanceProblem{}, search, AttentionProblem{},
                                        backward};
    for (const Direction direction :
         {Direction::forward, Direction::backward_data, Direction::backward_weight}) {
        std::get<ConvProblem>(problems.emplace_back(ConvProblem{})).direction = direction;
    }
    for (const RowFunction function :
         {RowFunction::softmax, RowFunction::layer_norm, RowFunction::rms_norm}) {
        problems.emplace_back(RowProblem{function, {}, {}});
    }
    return problems;
}

} // namespace

template <class Problem>
std::string line_of(const Problem& problem) {
    Problem copy = problem;
    Fields fields;
    describe_fields(fields, copy);
    return std::string(name_for(problem)) + fields.written();
}

template std::string line_of(const GemmProblem&);
template std::string line_of(const DistanceProblem&);
template std::string line_of(const ConvProblem&);
template std::string line_of(const RowProblem&);
template std::string line_of(const AttentionProblem&);

std::string line_of(const AnyProblem& problem) {
    return std::visit([](const auto& held) { return line_of(held); }, problem);
}

std::string_view operation_of(const AnyProblem& problem) {
    return std::visit([](const auto& held) { return name_for(held); }, problem);
}

AnyProblem parse_problem(std::string_view line) {
    std::vector<std::string_view> words = split(line, " \t");
    std::erase(words, "");
    for (AnyProblem& problem : blank_problems()) {
        if (!words.empty() && operation_of(problem) == words.front()) {
            Fields fields({words.begin() + 1, words.end()});
            std::visit([&](auto& held) { describe_fields(fields, held); }, problem);
            fields.finish();
            return std::move(problem);
        }
    }
    throw InvalidArgument(text(excerpt(line), " does not start with an operator's name"));
}

std::vector<Offer> offers_of(const AnyProblem& problem, const Request& request) {
    const auto list = [&](const auto& kept) { return candidates_for(request, kept); };
    return std::visit([&](const auto& held) { return offers_for(held, list); }, problem);
}

} // namespace tilework::detail
