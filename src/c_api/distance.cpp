// Distances and neighbours in the C API.
#include <cstddef>
#include <cstring>

#include "c_api/arguments.hpp"
#include "c_api/plan.hpp"
#include "c_api/sized_options.hpp"
#include "core/text.hpp"
#include "ops/distance/call.hpp"
#include "ops/planner.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::c_api {
namespace {

constexpr OptionsLayout distance_layout{
    "tilework_distance_options", offsetof(tilework_distance_options, workspace_bytes) + sizeof(std::size_t),
    sizeof(tilework_distance_options)};

Filter read_filter(const tilework_tensor* tensor, const char* kind_name) {
    const std::string_view kind = &required(kind_name, "filter_kind");
    if (kind != "bitset" && kind != "bitmap" && kind != "mask") {
        throw InvalidArgument(text("filter_kind is '", kind, "'; it must be bitset, bitmap or mask"));
    }
    tilework_tensor words;
    std::memcpy(&words, tensor, sizeof words);
    // The sign of a word of bits means nothing.
    if (words.dtype.code == TILEWORK_UINT && words.dtype.bits == 32) {
        words.dtype.code = TILEWORK_INT;
    }
    using enum Filter::Kind;
    return {kind == "bitset" ? bitset : kind == "bitmap" ? bitmap : mask, read_tensor(&words, "filter")};
}

std::function<void(double)> read_progress(const tilework_distance_options& given) {
    if (given.progress == nullptr) {
        return nullptr;
    }
    return [report = given.progress, context = given.progress_context](double done) {
        if (report(done, context) != 0) {
            throw Error("the progress callback has stopped the call");
        }
    };
}

DistanceOptions read_distance_options(const tilework_distance_options* options) {
    if (options == nullptr) {
        return {};
    }
    tilework_distance_options given{};
    distance_layout.read(options, &given);
    DistanceOptions result{
        .metric = given.metric == nullptr ? Metric::euclidean : parse_metric(given.metric),
        .p = given.p,
        .precision = given.precision == nullptr ? Precision::tf32x3 : parse_precision(given.precision),
        .filter = given.filter == nullptr ? std::nullopt
                                          : std::optional(read_filter(given.filter, given.filter_kind)),
        .device_memory = given.device_memory,
        .progress = read_progress(given),
    };
    read_placement(given, result);
    return result;
}

/// Checks the call, and hands it to `use` with its options.
template <class Use>
auto with_pairwise_distance(const tilework_tensor* x, const tilework_tensor* y, const tilework_tensor* d,
                            const tilework_distance_options* options, const Use& use) {
    const DistanceOptions given = read_distance_options(options);
    return use(check_pairwise_distance(read_tensor(x, "x"), read_tensor(y, "y"), read_tensor(d, "d"), given),
               given);
}

template <class Use>
auto with_knn(const tilework_tensor* queries, const tilework_tensor* data, const tilework_tensor* distances,
              const tilework_tensor* indices, const tilework_distance_options* options, const Use& use) {
    const DistanceOptions given = read_distance_options(options);
    return use(check_knn(read_tensor(queries, "queries"), read_tensor(data, "data"),
                         read_tensor(distances, "distances"), read_tensor(indices, "indices"), given),
               given);
}

Plan plan_distances(DistanceCall call, const Placement& placement) {
    return make_plan(std::make_unique<DistanceCall>(std::move(call)), placement);
}

auto running(const tilework_plan* plan) {
    return [plan](const Call& call, const Placement& placement) {
        run_again(required(plan, "plan").plan, call, placement, DistanceCall::planned_options);
    };
}

} // namespace
} // namespace tilework::detail::c_api

using namespace tilework::detail::c_api;
using tilework::detail::plan_and_run;

tilework_status tilework_distance_options_init(tilework_distance_options* options, size_t size) {
    return guarded([&] {
        distance_layout.clear(options, size);
        options->p = 2;
    });
}

tilework_status tilework_pairwise_distance(const tilework_tensor* x, const tilework_tensor* y,
                                           const tilework_tensor* d,
                                           const tilework_distance_options* options) {
    return guarded([&] { with_pairwise_distance(x, y, d, options, plan_and_run); });
}

tilework_status tilework_knn(const tilework_tensor* queries, const tilework_tensor* data,
                             const tilework_tensor* distances, const tilework_tensor* indices,
                             const tilework_distance_options* options) {
    return guarded([&] { with_knn(queries, data, distances, indices, options, plan_and_run); });
}

tilework_status tilework_plan_pairwise_distance(const tilework_tensor* x, const tilework_tensor* y,
                                                const tilework_tensor* d,
                                                const tilework_distance_options* options,
                                                tilework_plan** plan) {
    return create_plan(plan, [&] { return with_pairwise_distance(x, y, d, options, plan_distances); });
}

tilework_status tilework_plan_knn(const tilework_tensor* queries, const tilework_tensor* data,
                                  const tilework_tensor* distances, const tilework_tensor* indices,
                                  const tilework_distance_options* options, tilework_plan** plan) {
    return create_plan(plan,
                       [&] { return with_knn(queries, data, distances, indices, options, plan_distances); });
}

tilework_status tilework_pairwise_distance_with_plan(const tilework_plan* plan, const tilework_tensor* x,
                                                     const tilework_tensor* y, const tilework_tensor* d,
                                                     const tilework_distance_options* options) {
    return guarded([&] { with_pairwise_distance(x, y, d, options, running(plan)); });
}

tilework_status tilework_knn_with_plan(const tilework_plan* plan, const tilework_tensor* queries,
                                       const tilework_tensor* data, const tilework_tensor* distances,
                                       const tilework_tensor* indices,
                                       const tilework_distance_options* options) {
    return guarded([&] { with_knn(queries, data, distances, indices, options, running(plan)); });
}
