// Inputs reduced from public bug reports on other libraries of distances.
#include "distance/cases.hpp"
#include "support/far_rows.hpp"

namespace tilework::test {
namespace {

using Rows = std::vector<std::vector<double>>;

Fill listed(const Rows& rows) {
    return [rows](std::int64_t row, std::int64_t column) { return rows[row][column]; };
}

class KnownFaults : public DeviceTest<> {
protected:
    [[nodiscard]] GuardedMatrix matrix(const Rows& rows) const {
        return {device(), DType::f32, std::ssize(rows), std::ssize(rows[0]), listed(rows)};
    }

    void expect_distance(Metric metric, const GuardedMatrix& x, const GuardedMatrix& y,
                         double distance) const {
        const GuardedMatrix d(device(), DType::f32, 1, 1);
        pairwise_distance(x.tensor(), y.tensor(), d.tensor(), {.metric = metric});
        EXPECT_TRUE(d.holds(all(distance)));
    }

    void expect_neighbours(Metric metric, const GuardedMatrix& queries, const GuardedMatrix& data,
                           std::int64_t k, const Fill& distances, const Fill& indices) const {
        const GuardedMatrix found_distances(device(), DType::f32, queries.rows(), k);
        const GuardedMatrix found_indices(device(), DType::i64, queries.rows(), k);
        knn(queries.tensor(), data.tensor(), found_distances.tensor(), found_indices.tensor(),
            {.metric = metric});
        EXPECT_TRUE(found_distances.holds(distances));
        EXPECT_TRUE(found_indices.holds(indices));
    }
};

TEST_P(KnownFaults, LargeCloseCoordinatesDoNotCancel) {
    expect_distance(Metric::euclidean, matrix({{512695}}), matrix({{512804}}), 109);
}

TEST_P(KnownFaults, EachRowIsAtZeroFromItselfAndItsOwnFirstNeighbour) {
    const Recipe uniform{.type = DType::f32};
    const GuardedMatrix x(device(), DType::f32, 100, 50, [&](std::int64_t row, std::int64_t column) {
        return std::abs(uniform.x_at(row, column)) * (row == 17 ? 16 : row == 71 ? 32 : 1);
    });
    const GuardedMatrix d(device(), DType::f32, 100, 100);
    pairwise_distance(x.tensor(), x.tensor(), d.tensor());
    const std::vector<double> distances = d.values();
    for (std::size_t index = 0; index < distances.size(); ++index) {
        ASSERT_TRUE(index % 101 == 0 ? distances[index] == 0 : distances[index] > 1) << "element " << index;
    }
    expect_neighbours(Metric::euclidean, x, x, 1, all(0), [](auto row, auto) { return row; });
}

TEST_P(KnownFaults, CanberraSkipsZeroOverZero) {
    expect_distance(Metric::canberra, matrix({{0, 1}}), matrix({{0, 3}}), 0.5);
}

TEST_P(KnownFaults, RowsAtInfinityAreStillNeighbours) {
    expect_neighbours(Metric::inner_product, matrix({{1}}),
                      matrix({{0.5}, {-infinity}, {-infinity}, {-infinity}, {-infinity}}), 3,
                      listed({{0.5, -infinity, -infinity}}), listed({{0, 1, 2}}));
}

TEST_P(KnownFaults, TiesGoToTheLowerIndex) {
    expect_neighbours(Metric::euclidean, matrix({{0, 0}}), matrix({{1, 0}, {0, 1}, {-1, 0}, {0, -1}}), 2,
                      all(1), listed({{0, 1}}));
}

TEST_P(KnownFaults, TheSmallestCosineDistanceComesFirst) {
    expect_neighbours(Metric::cosine, matrix({{1, 0}}), matrix({{1, 0}, {0, 1}, {-1, 0}}), 3,
                      listed({{0, 1, 2}}), listed({{0, 1, 2}}));
}

TEST_P(KnownFaults, OffsetsPassThirtyTwoBits) {
    const FarRows memory(device(), DType::f32);
    const auto value = [](std::int64_t row, std::int64_t) { return static_cast<double>(4096 + row); };
    const GuardedMatrix y(device(), DType::f32, FarRows::columns, FarRows::columns, value);
    // These rows are close enough to be computed again, and that too must find its way.
    for (const std::int64_t shift : {0, 1}) {
        pairwise_distance(memory.fill(shift, value), y.tensor(), memory.fill(512 + shift, all(not_a_number)));
        for (std::int64_t index = 0; index < FarRows::rows * FarRows::columns; ++index) {
            const auto [row, column] = std::div(index, FarRows::columns);
            ASSERT_EQ(memory.at(512 + shift, row, column), 4 * std::abs(row - column));
        }
    }
}

TW_ON_HARDWARE(KnownFaults, std::vector{Plain{}});
// The faults are in code that the targets share, and this one has the kernels for f32 already.
TW_ON_DEVICES(full_emu, KnownFaults, on_device("emu:sm_89", std::vector{Plain{}}));

std::vector<Case> squares() {
    std::vector<Case> cases;
    for (const Metric metric : {Metric::sqeuclidean, Metric::cosine}) {
        for (const std::int64_t size : {16, 64, 100, 128, 256, 512}) {
            cases.push_back({std::string(name(metric)) + "_" + std::to_string(size),
                             {.metric = metric,
                              .m = size,
                              .n = size,
                              .k = std::min<std::int64_t>(size, 64),
                              .distinct_rows = 67},
                             {"gfx1100", metric == Metric::sqeuclidean && size == 100}});
        }
    }
    return cases;
}

using AccumulatorLayout = CaseTest;

// An epilogue that took the layout from the output's type was right on CDNA and scrambled on RDNA3.
TEST_P(AccumulatorLayout, DoesNotDependOnTheOutputsType) {
    Recipe recipe = variant().recipe;
    expect_right(recipe);
    recipe.y_is_x = true;
    expect_right(recipe);
}

TW_ON_HARDWARE(AccumulatorLayout, squares());
TW_ON_NAMED_EMULATORS(AccumulatorLayout, squares());

} // namespace
} // namespace tilework::test
