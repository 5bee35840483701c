// The epilogue functions against libm in long double, and at their special values.
#include "tilework/kernel/epilogue/functions.hpp"

#include <cmath>
#include <limits>
#include <map>

#include "support/accuracy.hpp"

namespace tilework::test {
namespace {

template <class Real>
class Functions : public testing::Test {
protected:
    using Limits = std::numeric_limits<Real>;
    static constexpr DType dtype = sizeof(Real) == 4 ? DType::f32 : DType::f64;
    static constexpr Real inf = Limits::infinity();
    static constexpr Real nan = Limits::quiet_NaN();

    static Real apply(const std::string& name, Real x) {
        static const std::map<std::string, Real (*)(Real)> functions = {
            {"abs", kernel::abs},
            {"relu", kernel::relu},
            {"sqrt", kernel::sqrt},
            {"rsqrt", kernel::rsqrt},
            {"exp", kernel::exp},
            {"log", kernel::log},
            {"erf", kernel::erf},
            {"tanh", kernel::tanh},
            {"sigmoid", kernel::sigmoid},
            {"silu", kernel::silu},
            {"gelu", kernel::gelu},
            {"gelu_tanh", kernel::gelu_tanh},
            {"relu_grad", kernel::relu_grad},
            {"gelu_grad", kernel::gelu_grad},
            {"gelu_tanh_grad", kernel::gelu_tanh_grad},
            {"silu_grad", kernel::silu_grad},
            {"sigmoid_grad", kernel::sigmoid_grad},
            {"tanh_grad", kernel::tanh_grad},
        };
        return functions.at(name)(x);
    }

    static void expect_accurate(const Accuracy& accuracy, const std::vector<double>& arguments) {
        std::vector<double> results;
        results.reserve(arguments.size());
        for (const double x : arguments) {
            results.push_back(apply(accuracy.name, static_cast<Real>(x)));
        }
        EXPECT_TRUE(is_accurate(accuracy, dtype, arguments, results));
    }
};

using Reals = testing::Types<float, double>;
TYPED_TEST_SUITE(Functions, Reals, );

TYPED_TEST(Functions, MeetTheirStatedAccuracy) {
    const std::vector<double> arguments = sample_arguments(this->dtype, 200'000);
    for (const Accuracy& accuracy : accuracies()) {
        this->expect_accurate(accuracy, arguments);
    }
}

TYPED_TEST(Functions, AreAccurateOnBothSidesOfEachChangeOfFormula) {
    using Limits = TestFixture::Limits;
    std::vector<double> arguments;
    for (const TypeParam seam :
         {TypeParam{0.625}, TypeParam{1}, std::sqrt(TypeParam{2}), std::sqrt(TypeParam{0.5}),
          kernel::gaussian::tail_end<TypeParam>, Limits::min(), std::log(Limits::max()),
          std::log(Limits::min()), std::log(Limits::denorm_min())}) {
        for (const TypeParam direction : {-this->inf, this->inf}) {
            TypeParam x = seam;
            for (int step = 0; step < 100; ++step, x = std::nextafter(x, direction)) {
                arguments.insert(arguments.end(), {x, -x});
            }
        }
    }
    for (const Accuracy& accuracy : accuracies()) {
        this->expect_accurate(accuracy, arguments);
    }
}

TYPED_TEST(Functions, GatedActivationsReachZeroAndTheIdentity) {
    const TypeParam largest = TestFixture::Limits::max();
    for (const char* name : {"relu", "gelu", "gelu_tanh", "silu"}) {
        SCOPED_TRACE(name);
        for (const TypeParam x : {TypeParam{1000}, largest, this->inf}) {
            EXPECT_EQ(this->apply(name, -x), 0);
            EXPECT_EQ(this->apply(name, x), x);
        }
        EXPECT_EQ(this->apply(name, 0), 0);
    }
}

TYPED_TEST(Functions, GatedActivationsNeverChangeSign) {
    for (const double sample : sample_arguments(this->dtype, 20'000)) {
        const auto x = static_cast<TypeParam>(std::abs(sample));
        for (const char* name : {"gelu", "gelu_tanh", "silu"}) {
            ASSERT_FALSE(this->apply(name, -x) > 0 || this->apply(name, x) < 0) << name << " at ±" << x;
        }
    }
}

TEST(Derivatives, AreTheSlopesOfTheirActivations) {
    constexpr long double step = 1e-6;
    for (const std::string name : {"relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh"}) {
        const auto activation = accuracy_of(name).reference;
        for (const long double x : {-5.0L, -1.25L, -0.125L, 0.5L, 3.0L}) {
            const long double slope = (activation(x + step) - activation(x - step)) / (2 * step);
            EXPECT_NEAR(accuracy_of(name + "_grad").reference(x), slope, 1e-9) << name << " at " << x;
        }
    }
}

TYPED_TEST(Functions, AreExactWhereTheResultIsSimple) {
    EXPECT_EQ(kernel::exp(TypeParam{0}), 1);
    EXPECT_EQ(kernel::log(TypeParam{1}), 0);
    EXPECT_EQ(kernel::sigmoid(TypeParam{0}), 0.5);
    EXPECT_EQ(kernel::tanh(TypeParam{-50}), -1);
    EXPECT_EQ(kernel::erf(TypeParam{7}), 1);
}

TYPED_TEST(Functions, LogHasAPoleAtZeroAndIsNanBelowIt) {
    EXPECT_EQ(kernel::log(TypeParam{0}), -this->inf);
    EXPECT_EQ(kernel::log(-TypeParam{0}), -this->inf);
    EXPECT_TRUE(std::isnan(kernel::log(-TestFixture::Limits::denorm_min())));
    EXPECT_TRUE(std::isnan(kernel::log(-this->inf)));
}

TYPED_TEST(Functions, OddFunctionsKeepTheSignOfZero) {
    for (const char* name : {"erf", "tanh", "sqrt"}) {
        EXPECT_TRUE(std::signbit(this->apply(name, -TypeParam{0}))) << name;
        EXPECT_FALSE(std::signbit(this->apply(name, 0))) << name;
    }
    EXPECT_TRUE(std::signbit(kernel::negate(TypeParam{0})));
    EXPECT_FALSE(std::signbit(kernel::abs(-TypeParam{0})));
}

TYPED_TEST(Functions, MinAndMaxPassNanOnFromEitherSide) {
    for (const TypeParam x : {-this->inf, TypeParam{0}, this->inf}) {
        EXPECT_TRUE(std::isnan(kernel::min(x, this->nan)));
        EXPECT_TRUE(std::isnan(kernel::min(this->nan, x)));
        EXPECT_TRUE(std::isnan(kernel::max(x, this->nan)));
        EXPECT_TRUE(std::isnan(kernel::max(this->nan, x)));
    }
    EXPECT_EQ(kernel::min(TypeParam{2}, -this->inf), -this->inf);
    EXPECT_EQ(kernel::max(TypeParam{2}, -this->inf), 2);
}

} // namespace
} // namespace tilework::test
