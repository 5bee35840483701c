// Epilogue text: what it means, how its errors read, and its limits.
#include <cmath>
#include <string>

#include "support/refusal.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

/// The epilogue's value in f64 where the accumulator is 6.
double evaluate(const Expression& epilogue) {
    const double two = 2;
    const double three = 3;
    double result = std::nan("");
    gemm(Tensor(&two, DType::f64, {1, 1}), Tensor(&three, DType::f64, {1, 1}),
         Tensor(&result, DType::f64, {1, 1}), {.epilogue = epilogue});
    return result;
}

double value_of(std::string_view text, const Operands& operands = {}) {
    return evaluate(parse_epilogue(text, operands));
}

auto parsing(std::string text, Operands operands = {}) {
    return [text = std::move(text), operands = std::move(operands)] { value_of(text, operands); };
}

std::string repeated(const std::string& part, int times) {
    std::string whole;
    for (int i = 0; i < times; ++i) {
        whole += part;
    }
    return whole;
}

TEST(EpilogueText, ProductsBindTighterThanSums) {
    EXPECT_EQ(value_of("1 + acc * 2"), 13);
    EXPECT_EQ(value_of("acc - 8 / 4"), 4);
    EXPECT_EQ(value_of("(1 + acc) * 2"), 14);
}

TEST(EpilogueText, OperatorsAssociateToTheLeft) {
    EXPECT_EQ(value_of("acc - 2 - 1"), 3);
    EXPECT_EQ(value_of("acc - 2 + 1"), 5);
    EXPECT_EQ(value_of("acc / 3 / 2"), 1);
    EXPECT_EQ(value_of("acc / 3 * 2"), 4);
}

TEST(EpilogueText, SumsAreNotReordered) {
    EXPECT_EQ(value_of("acc + 1e30 - 1e30"), 0);
}

TEST(EpilogueText, SignsBindTighterThanOperators) {
    EXPECT_EQ(value_of("-acc + 1"), -5);
    EXPECT_EQ(value_of("2 * -acc"), -12);
    EXPECT_EQ(value_of("1 - -+-acc"), -5);
}

TEST(EpilogueText, NumbersAreDecimalWithAnOptionalExponent) {
    EXPECT_EQ(value_of("0.1"), 0.1);
    EXPECT_EQ(value_of(".5 + 2. + 010"), 12.5);
    EXPECT_EQ(value_of("25e-2 + 1E+2"), 100.25);
}

TEST(EpilogueText, WhiteSpaceIsIgnored) {
    EXPECT_EQ(value_of(" \tmin (\r\nacc ,4\n) "), 4);
}

TEST(EpilogueText, FunctionsTakeWholeExpressionsInOrder) {
    EXPECT_EQ(value_of("clamp(acc, 1, 2 + 3)"), 5);
    EXPECT_EQ(value_of("clamp(-acc, 1, 5)"), 1);
    EXPECT_EQ(value_of("max(sqrt(acc + 10), abs(min(-3, acc)))"), 4);
}

TEST(EpilogueText, NamesStandForTensorsOrNumbers) {
    const double ten = 10;
    const Operands operands = {{"_bias2", Tensor(&ten, DType::f64, {1})}, {"accent", 0.5}, {"exp", 1}};
    EXPECT_EQ(value_of("acc * accent + _bias2 * _bias2 + exp", operands), 104);
}

TEST(EpilogueText, ErrorsGiveTheColumnAndWhatWasExpected) {
    EXPECT_THAT(parsing(""), is_refused_with("expected a number, a name or '('", "column 1 "));
    EXPECT_THAT(parsing("acc +"), is_refused_with("expected a number", "column 6 ", "\"acc +\""));
    EXPECT_THAT(parsing("acc ** 2"), is_refused_with("expected a number", "column 6 "));
    EXPECT_THAT(parsing("acc ^ 2"), is_refused_with("expected an operator", "column 5 "));
    EXPECT_THAT(parsing("2acc"), is_refused_with("expected an operator", "column 2 "));
    EXPECT_THAT(parsing("acc)"), is_refused_with("or the end", "column 4 "));
    EXPECT_THAT(parsing("relu(acc"), is_refused_with("expected ')'", "column 9 "));
    EXPECT_THAT(parsing("min(acc,)"), is_refused_with("expected a number", "column 9 "));
    EXPECT_THAT(parsing("acc * ."), is_refused_with("expected a number", "column 7 "));
    EXPECT_THAT(parsing("acc * 1e999"), is_refused_with("out of range", "column 7 "));
}

TEST(EpilogueText, ANullCharacterDoesNotEndIt) {
    EXPECT_THAT(parsing(std::string("acc") + '\0' + "+ 1"), is_refused_with("column 4 "));
}

TEST(EpilogueText, UnknownNamesAreListedBesideTheKnownOnes) {
    EXPECT_THAT(parsing("acc + bais", {{"bias", 1}}), is_refused_with("'bais'", "acc, bias", "column 7 "));
    EXPECT_THAT(parsing("swish(acc)"), is_refused_with("unknown function 'swish'", "silu"));
    EXPECT_THAT(parsing("add(acc, 1)"), is_refused_with("unknown function 'add'"));
}

TEST(EpilogueText, FunctionsCountTheirArguments) {
    EXPECT_THAT(parsing("relu(acc, 1)"), is_refused_with("relu takes 1 argument, not 2"));
    EXPECT_THAT(parsing("max(acc)"), is_refused_with("max takes 2 arguments, not 1"));
    EXPECT_THAT(parsing("clamp(acc, 0)"), is_refused_with("clamp takes 3 arguments, not 2"));
}

TEST(EpilogueText, AnOperandMustBeUsedAndMustNotHideTheAccumulator) {
    EXPECT_THAT(parsing("acc", {{"bias", 1}}), is_refused_with("'bias'", "does not use it"));
    EXPECT_THAT(parsing("acc", {{"acc", 1}}), is_refused_with("'acc' is the product"));
}

TEST(EpilogueLimits, TextHas4096CharactersAtMost) {
    EXPECT_EQ(value_of("acc" + repeated(" ", 4093)), 6);
    EXPECT_THAT(parsing("acc" + repeated(" ", 4094)), is_refused_with("4097 characters", "limit is 4096"));
}

TEST(EpilogueLimits, TextNests64LevelsAtMost) {
    EXPECT_EQ(value_of(repeated("(", 64) + "acc" + repeated(")", 64)), 6);
    EXPECT_THAT(parsing(repeated("(", 65) + "acc" + repeated(")", 65)), is_refused_with("limit is 64"));
    EXPECT_THAT(parsing(repeated("-", 4000) + "acc"), is_refused_with("limit is 64"));
}

TEST(EpilogueLimits, AnEpilogueHas256StepsAtMost) {
    EXPECT_EQ(value_of("acc" + repeated("+acc", 255)), 6 * 256);
    EXPECT_THAT(parsing("acc" + repeated("+acc", 256)), is_refused_with("limit is 256"));
    EXPECT_THAT(parsing("acc" + repeated("+1", 128)), is_refused_with("limit is 256"));
}

TEST(EpilogueLimits, AnExpressionUsedTwiceCountsOnce) {
    Expression doubled = acc;
    for (int i = 0; i < 100; ++i) {
        doubled = doubled + doubled;
    }
    EXPECT_EQ(evaluate(doubled), 6 * 0x1p100);
}

TEST(EpilogueLimits, AnEpilogueReads16TensorsAtMost) {
    const std::vector<double> ones(17, 1);
    Expression sum = acc;
    for (int i = 0; i < 16; ++i) {
        sum = sum + Tensor(&ones[i], DType::f64, {1});
    }
    EXPECT_EQ(evaluate(sum), 22);
    EXPECT_THAT([&] { evaluate(sum + Tensor(&ones[16], DType::f64, {1})); },
                is_refused_with("too many operands", "limit is 16"));
}

TEST(Activations, AreReadByName) {
    EXPECT_EQ(parse_activation("gelu_tanh"), Activation::gelu_tanh);
    EXPECT_THAT([] { parse_activation("swish"); }, is_refused_with("unknown activation 'swish'", "silu"));
}

TEST(Activations, EachShorthandIsTheFunctionOfItsName) {
    const double x = -0.75;
    const double one = 1;
    for (const std::string name : {"relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh"}) {
        double result = std::nan("");
        gemm(Tensor(&x, DType::f64, {1, 1}), Tensor(&one, DType::f64, {1, 1}),
             Tensor(&result, DType::f64, {1, 1}), {.activation = parse_activation(name)});
        EXPECT_EQ(result, value_of(name + "(-acc / 8)")) << name;
    }
}

} // namespace
} // namespace tilework::test
