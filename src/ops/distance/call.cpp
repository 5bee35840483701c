// Checks a call for distances or neighbours, and reduces it to matrices.
#include "ops/distance/call.hpp"

#include <cmath>
#include <utility>

#include "core/text.hpp"
#include "ops/tensor_checks.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

/// What refusals call the operator and its inputs.
struct Names {
    std::string_view operation;
    const char* x;
    const char* y;

    template <class Refusal = InvalidArgument, class... Parts>
    [[noreturn]] void refuse(const Parts&... parts) const {
        throw Refusal(text(operation, ": ", parts...));
    }
};

constexpr Names pairwise{"pairwise_distance", "x", "y"};
constexpr Names search{"knn", "queries", "data"};

/// A vector is one row.
Matrix matrix_of(const Tensor& tensor) {
    const int last = tensor.rank() - 1;
    const auto stride = [&](int axis) {
        return axis < 0 || tensor.shape()[axis] == 1 ? 0 : tensor.strides()[axis];
    };
    return {tensor.data(),        tensor.dtype(),   last == 0 ? 1 : tensor.shape()[0],
            tensor.shape()[last], stride(last - 1), stride(last)};
}

bool is_type_of_rows(DType dtype) {
    using enum DType;
    return dtype == f16 || dtype == bf16 || dtype == f32 || dtype == f64 || dtype == i8 || dtype == u8;
}

void check_rows(const Names& names, const Tensor& x, const Tensor& y) {
    const auto refuse_shapes = [&](const auto&... reason) {
        names.refuse(names.x, " is ", shape_text(x), " and ", names.y, " is ", shape_text(y), "; ",
                     reason...);
    };
    if (x.rank() != 2 || y.rank() != 2) {
        refuse_shapes("both must be matrices, with a row for each point");
    }
    if (x.shape()[1] != y.shape()[1]) {
        refuse_shapes("their rows must have one length",
                      x.shape()[1] == y.shape()[0] ? text(". Is ", names.y, " transposed?") : "");
    }
    if (x.dtype() != y.dtype() || !is_type_of_rows(x.dtype())) {
        const std::string message =
            text(names.x, " is ", name(x.dtype()), " and ", names.y, " is ", name(y.dtype()),
                 "; they must have one type of f16, bf16, f32, f64, i8 and u8");
        if (x.dtype() == y.dtype()) {
            names.refuse<Unsupported>(message);
        }
        names.refuse(message);
    }
}

void settle_metric(const Names& names, const DistanceOptions& options, DistanceProblem& problem) {
    if (options.metric > Metric::russellrao_product) {
        names.refuse("unknown metric number ", static_cast<int>(options.metric));
    }
    if (options.precision != Precision::tf32x3 && options.precision != Precision::f32) {
        names.refuse("the precision is ", name(options.precision),
                     ", for which the error bound does not hold; it must be tf32x3 or f32");
    }
    problem.precision = options.precision;
    problem.metric = options.metric;
    if (options.metric != Metric::minkowski) {
        return;
    }
    if (std::isnan(options.p) || options.p <= 0) {
        names.refuse("p is ", options.p, "; minkowski needs a p above 0");
    }
    if (options.p == 1) {
        problem.metric = Metric::cityblock;
    } else if (options.p == 2) {
        problem.metric = Metric::euclidean;
    } else if (std::isinf(options.p)) {
        problem.metric = Metric::chebyshev;
    } else {
        problem.p = options.p;
    }
}

/// All but the outputs and the filter.
DistanceCall begin_call(const Names& names, const Tensor& x, const Tensor& y,
                        const DistanceOptions& options) {
    check_rows(names, x, y);
    DistanceCall call;
    call.problem.x = matrix_of(x);
    call.problem.y = matrix_of(y);
    call.problem.memory = x.device();
    settle_metric(names, options, call.problem);
    if (uses_host_memory(x.device())) {
        call.device_memory = options.device_memory;
        call.progress = options.progress;
    }
    return call;
}

RowFilter read_mask(const Tensor& values, std::int64_t m, std::int64_t n) {
    if (values.dtype() != DType::u8 ||
        (values.shape() != Dimensions{n} && values.shape() != Dimensions{m, n})) {
        search.refuse("the filter is ", shape_text(values), " of ", name(values.dtype()),
                      "; a mask must be u8, and a vector of ", n, " or ", m, "×", n);
    }
    Matrix bytes = matrix_of(values);
    bytes.rows = m;
    return {.values = bytes, .row_stride = bytes.row_stride, .column_stride = bytes.column_stride};
}

RowFilter read_bits(const Filter& filter, std::int64_t m, std::int64_t n) {
    const Tensor& values = filter.values;
    const bool is_bitmap = filter.kind == Filter::Kind::bitmap;
    const auto refuse = [&](const auto&... reason) {
        search.refuse("the filter is ", shape_text(values), " of ", name(values.dtype()), "; a ",
                      is_bitmap ? "bitmap " : "bitset ", reason...);
    };
    if (values.dtype() != DType::u8 && values.dtype() != DType::i32) {
        refuse("must be u8 or i32");
    }
    const bool has_rows = is_bitmap && values.rank() == 2 && values.shape()[0] == m;
    if (values.rank() != 1 && !has_rows) {
        refuse("must be a vector",
               is_bitmap ? text(", or a matrix with a row for each of the ", m, " queries") : "");
    }
    const Matrix words = matrix_of(values);
    if (values.elements() > 0 && ((words.columns > 1 && words.column_stride != 1) ||
                                  (words.rows > 1 && words.row_stride != words.columns))) {
        refuse("must be contiguous, and this has strides ", strides_text(values));
    }
    const std::int64_t bits = words.columns * size_in_bits(values.dtype());
    const std::int64_t runs = is_bitmap && !has_rows ? m : 1;
    if (runs > 0 && bits / runs < n) {
        refuse("needs ", runs == 1 ? "" : text(runs, "×"), n, " bits", has_rows ? " in each row" : "",
               ", and this has ", bits);
    }
    const std::int64_t row_stride = !is_bitmap || m <= 1 ? 0 : has_rows ? bits : n;
    const std::int64_t bytes = ((m - 1) * row_stride + n + 7) / 8;
    return {.values = {values.data(), DType::u8, 1, bytes, 0, 1}, .in_bits = true, .row_stride = row_stride};
}

RowFilter read_filter(const Filter& filter, std::int64_t m, std::int64_t n) {
    if (filter.kind > Filter::Kind::mask) {
        search.refuse("unknown kind of filter, number ", static_cast<int>(filter.kind));
    }
    return filter.kind == Filter::Kind::mask ? read_mask(filter.values, m, n) : read_bits(filter, m, n);
}

} // namespace

DistanceProblem oriented(DistanceProblem problem) {
    if (!problem.indices && problem.metric != Metric::kl_divergence &&
        is_better_transposed(problem.distances)) {
        std::swap(problem.x, problem.y);
        problem.distances = transposed(problem.distances);
    }
    return problem;
}

DistanceCall check_pairwise_distance(const Tensor& x, const Tensor& y, const Tensor& d,
                                     const DistanceOptions& options) {
    DistanceCall call = begin_call(pairwise, x, y, options);
    if (const Dimensions expected{x.shape()[0], y.shape()[0]}; d.shape() != expected) {
        pairwise.refuse("the output is ", shape_text(d),
                        "; with a row for each row of x and a column for each row of y, it must be ",
                        to_string(expected));
    }
    if (const DType expected = distance_dtype(x.dtype()); d.dtype() != expected) {
        pairwise.refuse("the output is ", name(d.dtype()), "; for rows of ", name(x.dtype()), " it must be ",
                        name(expected));
    }
    if (options.filter) {
        pairwise.refuse("the options have a filter, which only knn takes");
    }
    TensorChecks checks(pairwise.operation, x, pairwise.x, options.target.empty());
    checks.output(d, "the output");
    checks.input(x, pairwise.x);
    checks.input(y, pairwise.y);
    call.problem.distances = matrix_of(d);
    call.problem = oriented(call.problem);
    return call;
}

DistanceCall check_knn(const Tensor& queries, const Tensor& data, const Tensor& distances,
                       const Tensor& indices, const DistanceOptions& options) {
    DistanceCall call = begin_call(search, queries, data, options);
    DistanceProblem& problem = call.problem;
    if (distances.rank() != 2 || distances.shape()[0] != problem.m() ||
        indices.shape() != distances.shape()) {
        search.refuse("distances is ", shape_text(distances), " and indices is ", shape_text(indices),
                      "; both must be ", problem.m(),
                      "×k, with a row for each query and a column for each neighbour");
    }
    if (distances.dtype() != DType::f32 && distances.dtype() != DType::f64) {
        search.refuse("distances is ", name(distances.dtype()), "; it must be f32 or f64");
    }
    if (indices.dtype() != DType::i64) {
        search.refuse("indices is ", name(indices.dtype()), "; it must be i64");
    }
    TensorChecks checks(search.operation, queries, search.x, options.target.empty());
    checks.output(distances, "distances");
    checks.output(indices, "indices");
    checks.input(queries, search.x);
    checks.input(data, search.y);
    problem.distances = matrix_of(distances);
    problem.indices = matrix_of(indices);
    if (options.filter) {
        const RowFilter filter = read_filter(*options.filter, problem.m(), problem.n());
        checks.input(options.filter->values, "the filter");
        if (problem.n() > 0) {
            problem.filter = filter;
        }
    }
    return call;
}

} // namespace tilework::detail
