// Which instruction set and which kernel a call gets.
#include <gmock/gmock.h>

#include <cstdlib>
#include <optional>

#include "backend/cpu/instruction_sets.hpp"
#include "cpu/product.hpp"

namespace tilework::cpu_test {
namespace {

using detail::cpu::instruction_sets;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::ThrowsMessage;

/// Each test starts with the variable unset.
class Selection : public testing::Test {
protected:
    static constexpr const char* variable = "TILEWORK_CPU_ISA";

    void SetUp() override {
        if (const char* const value = std::getenv(variable)) {
            saved_ = value;
        }
        unsetenv(variable);
    }

    void TearDown() override { saved_ ? setenv(variable, saved_->c_str(), 1) : unsetenv(variable); }

    void request(std::string_view set) {
        setenv(variable, std::string(set).c_str(), 1);
        product = unplanned_product();
    }

    Product product = unplanned_product();
    const HostMatrix d = product.output();

private:
    /// The planner remembers its choices, so each setting of the variable needs a new shape.
    static Product unplanned_product() {
        static std::int64_t k = 60;
        return {DType::f32, {40, 50, ++k}};
    }

    std::optional<std::string> saved_;
};

TEST_F(Selection, TakesTheWidestSetByDefaultEvenForOneElement) {
    const auto sets = instruction_sets();
    const auto widest = std::find_if(sets.begin(), sets.end(), [](const auto& set) { return set.present; });
    const Product tiny(DType::f32, {1, 1, 1});
    EXPECT_EQ(describe(Device{}).target, widest->name);
    EXPECT_EQ(product.plan(d).target(), widest->name);
    EXPECT_EQ(tiny.plan(tiny.output()).target(), widest->name);
}

TEST_F(Selection, TakesASetNamedAsTheKernel) {
    EXPECT_EQ(product.plan(d, {.kernel = "portable"}).target(), "portable");
}

TEST_F(Selection, FollowsTheVariableOrRefuses) {
    for (const auto& set : instruction_sets()) {
        request(set.name);
        if (set.present) {
            EXPECT_EQ(describe(Device{}).target, set.name);
            EXPECT_EQ(product.plan(d).target(), set.name);
            // Only a base has kernels for f32.
            const auto* const base = std::find_if(&set, &instruction_sets().back(), [&](const auto& other) {
                return other.routines == set.base;
            });
            EXPECT_THAT(product.kernels(d), testing::Each(StartsWith("cpu_" + std::string(base->name))));
        } else {
            EXPECT_THAT([&] { product.plan(d).run(); }, ThrowsMessage<Unsupported>(HasSubstr("lacks")));
        }
    }
}

TEST_F(Selection, UsesNoInstructionBeyondTheRequestedSet) {
    for (const auto& set : instruction_sets()) {
        if (!set.present) {
            continue;
        }
        request(set.name);
        const Product narrow(DType::bf16, product.shape);
        for (const auto* wider = instruction_sets().data(); wider != &set; ++wider) {
            EXPECT_THAT(narrow.kernels(narrow.output()),
                        Not(Contains(StartsWith("cpu_" + std::string(wider->name)))));
        }
    }
}

TEST_F(Selection, RefusesAnUnknownSetAndLeavesTheOutputAlone) {
    request("avx3");
    EXPECT_THAT(
        [&] { gemm(product.a.tensor(), product.b.tensor(), d.tensor()); },
        ThrowsMessage<InvalidArgument>(AllOf(HasSubstr(variable), HasSubstr("avx3"), HasSubstr("portable"))));
    EXPECT_TRUE(d.bytes() == product.output().bytes());
}

TEST_F(Selection, SaysWhyOtherSetsAreRuledOut) {
    request("portable");
    const auto rejected = product.plan(d).rejected();
    for (const auto& set : instruction_sets().first(instruction_sets().size() - 1)) {
        EXPECT_THAT(rejected,
                    Contains(testing::FieldsAre(HasSubstr(std::string(set.name)),
                                                HasSubstr(set.present ? variable : "lacks"), false)));
    }
}

TEST_F(Selection, NeverPacksTheLargeFactorOfAThinProduct) {
    for (const Layout layout : {Layout::rows, Layout::columns}) {
        for (const std::int64_t thin : {1, 4, 16}) {
            const Product wide(DType::f32, {thin, 512, 512}, Layout::rows, layout);
            EXPECT_THAT(wide.plan(wide.output()).notes(), Contains(StartsWith("b is read in place"))) << thin;
            const Product tall(DType::f32, {512, thin + (thin == 1 ? 1 : 0), 512}, layout, Layout::columns);
            EXPECT_THAT(tall.plan(tall.output()).notes(), Contains(StartsWith("a is read in place"))) << thin;
        }
    }
}

} // namespace
} // namespace tilework::cpu_test
