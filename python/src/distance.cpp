// The bindings behind `tilework.pairwise_distance` and `tilework.knn`.
#include "distance.hpp"

#include <string>

#include <nanobind/stl/string_view.h>

#include "filter.hpp"
#include "operator.hpp"
#include "options.hpp"
#include "tilework/distance.hpp"
#include "tilework/error.hpp"

namespace tilework::python {
namespace {

struct PairwiseArguments {
    nb::handle x, y, metric, p, out, precision, device, kernel, device_memory;
};

struct SearchArguments {
    nb::handle queries, data, k, metric, p, filter, precision, device, kernel, device_memory;
};

/// What the calls of both operators have.
class DistanceCall : public OperatorCall<DistanceOptions> {
public:
    static nb::handle operands(const nb::tuple& /*values*/) { return nb::none(); }

protected:
    template <class Arguments>
    DistanceCall(const Argument& x, const Argument& y, const Arguments& given)
        : OperatorCall(x, given), y_(call_.input(y.name, y.value)), m_(rows(call_.first(), x)),
          n_(rows(y_, y)) {
        if (given.metric.is_none()) {
            call_.argument("metric", given.metric).refuse_type("a string");
        }
        options_.metric = parse_metric(read_text(call_.argument("metric", given.metric)));
        options_.p = read_number(call_.argument("p", given.p));
        if (!given.device_memory.is_none()) {
            options_.device_memory =
                static_cast<std::size_t>(read_count(call_.argument("device_memory", given.device_memory)));
        }
    }
    ~DistanceCall() = default;

    Tensor y_;
    std::int64_t m_;
    std::int64_t n_;

private:
    /// The results and the filter take their shapes from this, before the library sees the call.
    static std::int64_t rows(const Tensor& points, const Argument& argument) {
        if (points.rank() != 2) {
            const std::string hint = points.rank() == 1 ? ". For a single point, index it with [None]" : "";
            throw InvalidArgument(argument.message("has shape " +
                                                   std::string(nb::str(to_tuple(points.shape())).c_str()) +
                                                   "; it must be a matrix with a row for each point" + hint));
        }
        return points.shape()[0];
    }
};

class Pairwise final : public DistanceCall {
public:
    static constexpr const char* operation = "pairwise_distance";

    Pairwise(const nb::tuple& values, Output output) : Pairwise(unpack<PairwiseArguments>(values), output) {}

private:
    Pairwise(const PairwiseArguments& given, Output output)
        : DistanceCall({operation, "x", given.x}, {operation, "y", given.y.is_none() ? given.x : given.y},
                       given),
          distances_((call_.*output)(given.out, {m_, n_}, distance_dtype(call_.first().dtype()), {})) {}

    [[nodiscard]] Plan plan() const override {
        return plan_pairwise_distance(call_.first(), y_, distances_, options_);
    }

    Tensor distances_;
};

class Search final : public DistanceCall {
public:
    static constexpr const char* operation = "knn";

    Search(const nb::tuple& values, Output output) : Search(unpack<SearchArguments>(values), output) {}

private:
    Search(const SearchArguments& given, Output output)
        : DistanceCall({operation, "queries", given.queries}, {operation, "data", given.data}, given),
          distances_((call_.*output)(nb::none(), {m_, read_count(call_.argument("k", given.k))},
                                     distance_dtype(call_.first().dtype()), {})),
          indices_((call_.*output)(nb::none(), distances_.shape(), DType::i64, {})) {
        if (!given.filter.is_none()) {
            options_.filter = read_filter(call_, given.filter, m_, n_);
        }
    }

    [[nodiscard]] Plan plan() const override {
        return plan_knn(call_.first(), y_, distances_, indices_, options_);
    }

    Tensor distances_;
    Tensor indices_;
};

} // namespace

void bind_distances(nb::module_& module) {
    bind_operator<Pairwise>(module);
    bind_operator<Search>(module);
    module.def("metric_name", [](std::string_view text) { return name(parse_metric(text)); });
}

} // namespace tilework::python
