// Distances or a search made up from their sizes, for `bench` and `compile`.
#include "arrays/random.hpp"
#include "commands/choices.hpp"
#include "commands/distance_call.hpp"
#include "commands/synthetic.hpp"
#include "terminal/format.hpp"
#include "verify/distance_reference.hpp"
#include "verify/neighbour_reference.hpp"

namespace tilework::cli {
namespace {

bool compares_distributions(Metric metric) {
    return metric == Metric::jensenshannon || metric == Metric::jensenshannon_unnormalised ||
           metric == Metric::hellinger || metric == Metric::kl_divergence;
}

class SyntheticDistance : public Synthetic {
public:
    SyntheticDistance(const DistanceRecipe& problem, DeviceKind device)
        : problem_(problem), options_(options_of(problem.choices)) {
        const DType natural = device == DeviceKind::cpu ? DType::f32 : DType::f16;
        const DType dtype = parse_optional_dtype(problem.choices.dtype).value_or(natural);
        x_ = append(dtype, {problem.m, problem.dimension});
        y_ = append(dtype, {problem.n, problem.dimension});
        distances_ = append(distance_dtype(dtype), {problem.m, searches() ? problem.neighbours : problem.n});
        if (searches()) {
            indices_ = append(DType::i64, distances_.shape);
        }
    }

    [[nodiscard]] std::vector<Slot> outputs() const override {
        return searches() ? std::vector{distances_, indices_} : std::vector{distances_};
    }

    [[nodiscard]] double operations() const override {
        return 2 * static_cast<double>(problem_.m) * static_cast<double>(problem_.n * problem_.dimension);
    }

    [[nodiscard]] std::string title() const override {
        return text(operator_name(), ' ', to_string({problem_.m, problem_.n, problem_.dimension}), " in ",
                    name(x_.dtype), options_.precision == Precision::f32 ? " without TF32" : "",
                    searches() ? text(", the ", problem_.neighbours, " nearest by ") : ", ",
                    metric_title(options_));
    }

    [[nodiscard]] Fields fields() const override {
        return {
            {"operator", operator_name()},
            {"m", problem_.m},
            {"n", problem_.n},
            {"dimension", problem_.dimension},
            {"neighbours", searches() ? Value(problem_.neighbours) : Value()},
            {"dtype", name(x_.dtype)},
            {"metric", name(options_.metric)},
            {"p", options_.metric == Metric::minkowski ? Value(options_.p) : Value()},
            {"precision", problem_.choices.precision},
        };
    }

    void draw_inputs(Block block) const override {
        std::uint64_t seed = 0;
        for (const Slot& slot : {x_, y_}) {
            const double size = natural_deviation(slot.dtype);
            if (!compares_distributions(options_.metric)) {
                fill_normal(slot.at(block), size, ++seed);
            } else {
                // Rows that sum to less than 1 keep Hellinger's distance from being cut off at 0.
                const double share = 0.5 / static_cast<double>(problem_.dimension);
                fill_scales(slot.at(block), is_integer(slot.dtype) ? size : share, ++seed);
            }
        }
    }

    [[nodiscard]] Judge judge_for(Block inputs, DeviceKind /*device*/) const override {
        if (searches()) {
            return
                [reference = NeighbourReference(x_.at(inputs), y_.at(inputs), problem_.neighbours, options_)](
                    const std::vector<Tensor>& outputs) { return reference.judge(outputs[1], outputs[0]); };
        }
        return [reference = distance_reference(x_.at(inputs), y_.at(inputs), options_)](
                   const std::vector<Tensor>& outputs) { return judge(outputs[0], reference); };
    }

    [[nodiscard]] Plan plan(Block block, const Placement& placement) const override {
        DistanceCall call{x_.at(block), y_.at(block), distances_.at(block),
                          searches() ? std::optional(indices_.at(block)) : std::nullopt, options_};
        placement.apply_to(call.options);
        return call.plan();
    }

    [[nodiscard]] std::vector<Contender> contenders(const std::vector<Plan>& plans,
                                                    const std::vector<Block>& blocks,
                                                    Workspace workspace) const override {
        std::vector<Contender> contenders;
        for (const Plan& chosen : plans) {
            std::vector<Plan> copies;
            for (const Block block : blocks) {
                copies.push_back(plan(block, {.kernel = chosen.kernel()}));
                copies.back().prepare();
            }
            contenders.emplace_back([copies, workspace](Stream stream, std::int64_t copy) {
                copies.at(static_cast<std::size_t>(copy)).run(stream, workspace);
            });
        }
        return contenders;
    }

private:
    [[nodiscard]] bool searches() const { return problem_.neighbours > 0; }
    [[nodiscard]] std::string_view operator_name() const { return searches() ? "knn" : "distance"; }

    DistanceRecipe problem_;
    DistanceOptions options_;
    Slot x_;
    Slot y_;
    Slot distances_;
    Slot indices_;
};

} // namespace

std::unique_ptr<Synthetic> DistanceRecipe::make(DeviceKind device) const {
    return std::make_unique<SyntheticDistance>(*this, device);
}

} // namespace tilework::cli
