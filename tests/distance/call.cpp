// Plans, runs and checks a recipe.
#include "distance/call.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "support/numbers.hpp"
#include "tilework/emulator.hpp"

namespace tilework::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;
using Kind = Filtering::Kind;

bool is_matrix(Kind kind) {
    return kind == Kind::bitmap_rows || kind == Kind::mask_rows;
}

bool is_mask(Kind kind) {
    return kind == Kind::mask || kind == Kind::mask_rows;
}

GuardedMatrix make_filter(Device device, const Recipe& recipe) {
    const Kind kind = recipe.filter.kind;
    const std::int64_t rows = is_matrix(kind) ? recipe.m : 1;
    const std::int64_t length = kind == Kind::none ? 0 : recipe.n * (kind == Kind::bitmap ? recipe.m : 1);
    // Bits past the end are set, so that reading them finds a row that does not exist.
    const auto is_set = [&](std::int64_t row, std::int64_t place) {
        return place >= length || recipe.may_find(row + place / recipe.n, place % recipe.n);
    };
    if (is_mask(kind)) {
        const auto byte = [&](std::int64_t row, std::int64_t place) {
            return is_set(row, place) ? 1 << place % 8 : 0;
        };
        return {device, DType::u8, rows, length, byte, strided};
    }
    const int width = bits_of(recipe.filter.word);
    const auto word = [&](std::int64_t row, std::int64_t column) {
        std::uint64_t bits = 0;
        for (int bit = 0; bit < width; ++bit) {
            bits |= static_cast<std::uint64_t>(is_set(row, column * width + bit)) << bit;
        }
        return decode(recipe.filter.word, bits);
    };
    return {device, recipe.filter.word,
            rows,   (length + width - 1) / width,
            word,   {.aligned_pitch = false, .offset = 1}};
}

bool multiplies_rows_as_they_are(Metric metric) {
    using enum Metric;
    return metric == euclidean || metric == sqeuclidean || metric == cosine || metric == inner_product ||
           metric == russellrao_product;
}

} // namespace

bool has_product_form(Metric metric) {
    using enum Metric;
    return multiplies_rows_as_they_are(metric) || metric == correlation || metric == russellrao ||
           metric == hellinger;
}

Call::Call(Device device, Recipe recipe)
    : device_(device), recipe_(std::move(recipe)),
      x_(device, recipe_.type, recipe_.m, recipe_.k, std::bind_front(&Recipe::x_at, &recipe_), recipe_.x),
      y_(recipe_.y_is_x ? x_
                        : GuardedMatrix(device, recipe_.type, recipe_.n, recipe_.k,
                                        std::bind_front(&Recipe::y_at, &recipe_), recipe_.y)),
      filter_(make_filter(device, recipe_)), reference_(recipe_, x_, y_) {
    const std::int64_t columns = recipe_.neighbours > 0 ? recipe_.neighbours : recipe_.n;
    outputs_.emplace_back(device, recipe_.output_type(), recipe_.m, columns, nullptr, recipe_.outputs);
    if (recipe_.neighbours > 0) {
        outputs_.emplace_back(device, DType::i64, recipe_.m, columns, nullptr, recipe_.outputs);
    }
}

Plan Call::plan(const std::string& kernel) const {
    DistanceOptions options{
        .metric = recipe_.metric, .p = recipe_.p, .precision = recipe_.precision, .kernel = kernel};
    if (kernel.empty() && (device_.kind != DeviceKind::cpu || recipe_.kernel == "direct")) {
        options.kernel = recipe_.kernel;
    }
    if (recipe_.neighbours == 0) {
        return plan_pairwise_distance(x_.tensor(), y_.tensor(), outputs_[0].tensor(), options);
    }
    if (const Kind kind = recipe_.filter.kind; kind != Kind::none) {
        using enum Filter::Kind;
        options.filter = {is_mask(kind)          ? mask
                          : kind == Kind::bitset ? bitset
                                                 : bitmap,
                          is_matrix(kind) ? filter_.tensor() : filter_.vector()};
    }
    return plan_knn(x_.tensor(), y_.tensor(), outputs_[0].tensor(), outputs_[1].tensor(), options);
}

void Call::poison_outputs(Stream stream) const {
    for (const GuardedMatrix& output : outputs_) {
        output.reset(stream);
    }
}

std::vector<GuardedMatrix::Image> Call::outputs() const {
    std::vector<GuardedMatrix::Image> images;
    images.reserve(outputs_.size());
    for (const GuardedMatrix& output : outputs_) {
        images.push_back(output.download());
    }
    return images;
}

AssertionResult Call::is_expected(const Plan& plan) const {
    const auto has = [&](const std::string& word) { return plan.kernel().find(word) != std::string::npos; };
    const bool is_direct = has("direct") || has("scan");
    const bool wants_direct = recipe_.kernel == "direct" || !has_product_form(recipe_.metric);
    // A few rows may do without a product, and so may sums of bytes that are too long for i32.
    const bool has_choice = std::min(recipe_.m, recipe_.n) < 32 || recipe_.k == 0 ||
                            (is_integer(recipe_.type) && recipe_.k >= 1 << 15) ||
                            recipe_.kernel.starts_with("scan");
    if (recipe_.m * recipe_.n == 0 || (has_choice && !wants_direct)) {
        return AssertionSuccess();
    }
    if (is_direct != wants_direct) {
        return AssertionFailure() << "the kernel should " << (wants_direct ? "be direct" : "multiply");
    }
    if (recipe_.kernel == "fragment" && device_.kind != DeviceKind::cpu) {
        return AssertionResult(has("fragment")) << "the kernel should be the one that was named";
    }
    return !is_direct && multiplies_rows_as_they_are(recipe_.metric)
               ? uses_best_instruction(plan, device_,
                                       {.a = recipe_.type,
                                        .b = recipe_.type,
                                        .precision = recipe_.precision,
                                        .keeps_subnormals = true})
               : AssertionSuccess();
}

AssertionResult Call::are_nearest(std::int64_t query, std::span<const Estimate> exact,
                                  std::span<const double> distances, std::span<const double> indices) const {
    std::vector<bool> is_left(recipe_.n);
    for (std::int64_t row = 0; row < recipe_.n; ++row) {
        is_left[row] = recipe_.may_find(query, row);
    }
    const std::int64_t count = std::ranges::count(is_left, true);
    const double farthest = recipe_.metric == Metric::inner_product ? -infinity : infinity;
    std::int64_t last = -1;
    for (std::int64_t rank = 0; rank < recipe_.neighbours; ++rank) {
        const auto row = static_cast<std::int64_t>(indices[rank]);
        const auto failure = [&] {
            return AssertionFailure() << "neighbour " << rank << " of query " << query << " is row " << row
                                      << " at " << distances[rank] << ", but ";
        };
        if (rank >= count) {
            if (row != -1 || distances[rank] != farthest) {
                return failure() << "only " << count << " rows can be found";
            }
        } else if (row < 0 || row >= recipe_.n || !is_left[row]) {
            return failure() << "that is absent, filtered out or already found";
        } else if (!exact[row].admits(distances[rank], recipe_.output_type())) {
            return failure() << "that is at " << exact[row];
        } else if (last >= 0 && reference_.must_precede(exact, row, last)) {
            return failure() << "it follows row " << last << " at " << exact[last];
        } else {
            is_left[row] = false;
            last = row;
        }
    }
    for (std::int64_t row = 0; row < recipe_.n; ++row) {
        if (is_left[row] && reference_.must_precede(exact, row, last)) {
            return AssertionFailure() << "query " << query << " lacks row " << row << " at " << exact[row]
                                      << ", and ends with row " << last << " at " << exact[last];
        }
    }
    return AssertionSuccess();
}

AssertionResult Call::matches_reference(const std::vector<GuardedMatrix::Image>& images) const {
    const auto row_of = [&](std::size_t output, std::int64_t row) {
        std::vector<double> values(outputs_[output].columns());
        for (std::int64_t column = 0; column < std::ssize(values); ++column) {
            values[column] = outputs_[output].at(images[output], row, column);
        }
        return values;
    };
    for (std::int64_t first = 0; first < std::min(recipe_.m, recipe_.distinct_rows); ++first) {
        const std::vector<Estimate> exact = reference_.distances_from(first);
        for (std::int64_t row = first; row < recipe_.m; row += recipe_.distinct_rows) {
            const std::vector<double> found = row_of(0, row);
            if (row != first && found == row_of(0, first) &&
                (images.size() == 1 || row_of(1, row) == row_of(1, first))) {
                continue;
            }
            if (recipe_.neighbours > 0) {
                if (AssertionResult nearest = are_nearest(row, exact, found, row_of(1, row)); !nearest) {
                    return nearest;
                }
                continue;
            }
            for (std::int64_t column = 0; column < recipe_.n; ++column) {
                if (!exact[column].admits(found[column], recipe_.output_type())) {
                    return AssertionFailure() << "distance (" << row << ", " << column << ") is "
                                              << found[column] << ", not " << exact[column];
                }
            }
        }
    }
    return AssertionSuccess();
}

AssertionResult Call::is_right() const {
    const std::vector<GuardedMatrix::Image> images = outputs();
    std::vector checks = {x_.is_untouched(), y_.is_untouched(), filter_.is_untouched(),
                          matches_reference(images)};
    for (std::size_t output = 0; output < images.size(); ++output) {
        checks.push_back(outputs_[output].has_intact_guards(images[output]));
    }
    const auto failed = std::ranges::find_if(checks, std::logical_not{});
    return failed == checks.end() ? AssertionSuccess() : *failed << "\nin " << recipe_;
}

AssertionResult Call::runs_right(const Plan& plan) const {
    poison_outputs();
    // The poison is a NaN, which would pass for the right value of some of these.
    if (recipe_.data == Data::specials || recipe_.k <= 1) {
        outputs_[0].overwrite(all(-7777));
    }
    plan.run();
    if (AssertionResult right = is_right(); !right) {
        return right << "\n" << to_string(plan);
    }
    return is_expected(plan) << "\nin " << recipe_ << "\n" << to_string(plan);
}

AssertionResult Call::repeats(const Plan& plan) const {
    const std::vector<GuardedMatrix::Image> first = outputs();
    const GuardedMatrix scratch = guarded_workspace(device_, plan.workspace());
    poison_outputs();
    // With another seed the emulator takes its blocks and warps in another order.
    emulator::observe([&] { plan.run(nullptr, {scratch.tensor().data(), plan.workspace()}); }, 1);
    if (outputs() != first) {
        return AssertionFailure() << "a second run gave other bits in " << recipe_ << "\n" << to_string(plan);
    }
    return scratch.has_intact_guards(scratch.download()) << " around the workspace";
}

} // namespace tilework::test
