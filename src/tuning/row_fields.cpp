// The fields of the operators that work on rows: distances, softmax and the norms, and attention.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "ops/distance/call.hpp"
#include "ops/gemm/types.hpp"
#include "tuning/fields.hpp"
#include "tuning/problem_line.hpp"

namespace tilework::detail {
namespace {

using Extents = std::array<std::int64_t, Grid::rank>;

void describe_power(Fields& fields, DistanceProblem& problem) {
    std::array<char, 32> digits{};
    std::string spelling(digits.data(), std::to_chars(digits.begin(), digits.end(), problem.p).ptr);
    fields.word("p", spelling);
    const char* end = spelling.data() + spelling.size();
    const auto [last, error] = std::from_chars(spelling.data(), end, problem.p);
    fields.require(error == std::errc{} && last == end && std::isfinite(problem.p) && problem.p > 0 &&
                       problem.p != 1 && problem.p != 2,
                   "p must be a finite number above 0, and neither 1 nor 2");
}

void describe_filter(Fields& fields, DistanceProblem& problem) {
    const bool in_bits = fields.has("filter_bits", problem.filter && problem.filter->in_bits);
    RowFilter* filter = fields.part(in_bits ? "filter_bits" : "filter", problem.filter);
    if (filter == nullptr) {
        return;
    }
    filter->in_bits = in_bits;
    if (in_bits) {
        // The bits from one query's to the next's.
        fields.number("filter_bits", filter->row_stride, {0, largest_size / problem.m()});
        fields.tensor("filter", filter->values, 1,
                      ((problem.m() - 1) * filter->row_stride + problem.n() + 7) / 8);
        fields.require(filter->values.columns == 1 || filter->values.column_stride == 1,
                       "a filter's bits must be contiguous");
        filter->values.column_stride = 1;
    } else {
        fields.tensor("filter", filter->values, problem.m(), problem.n());
        filter->row_stride = filter->values.row_stride;
        filter->column_stride = filter->values.column_stride;
    }
    fields.require(filter->values.dtype == DType::u8 && problem.n() > 0, "a filter is u8, and needs rows");
}

template <class Problem>
void check_outputs(const Fields& fields, const Problem& problem) {
    bool writes = false;
    for_each_tensor(problem, [&](const Grid& grid, bool is_output) {
        writes = writes || (is_output && grid.elements() > 0);
        fields.require(!is_output || !Footprint(as_tensor(grid)).overlaps_itself(),
                       "an output overlaps itself");
    });
    fields.require(writes, "the outputs have no elements");
}

void describe_band(Fields& fields, kernel::Band& band) {
    constexpr int unlimited = kernel::unlimited_reach;
    int left = -band.lower;
    fields.number("window_left", left, {0, unlimited}, unlimited);
    band.lower = -left;
    bool causal = band.upper == 0;
    fields.flag("causal", causal);
    if (causal) {
        band.upper = 0;
    } else {
        fields.number("window_right", band.upper, {0, unlimited}, unlimited);
    }
    fields.flag("bottom_right", band.joins_ends);
}

} // namespace

void describe_fields(Fields& fields, DistanceProblem& problem) {
    std::int64_t m = problem.m();
    std::int64_t n = problem.n();
    std::int64_t k = problem.k();
    std::int64_t neighbours = problem.neighbours();
    fields.number("m", m, positive_size);
    fields.number("n", n, problem.indices ? any_size : positive_size);
    fields.number("k", k, any_size);
    if (problem.indices) {
        fields.number("neighbours", neighbours, positive_size);
    }
    fields.named("metric", problem.metric, parse_metric, Metric::euclidean);
    if (problem.metric == Metric::minkowski) {
        describe_power(fields, problem);
    }
    fields.named("precision", problem.precision, parse_precision, Precision::tf32x3);
    fields.tensor("x", problem.x, m, k);
    fields.tensor("y", problem.y, n, k);
    fields.tensor("distances", problem.distances, m, problem.indices ? neighbours : n);
    if (auto& indices = problem.indices) {
        fields.tensor("indices", *indices, m, neighbours);
        describe_filter(fields, problem);
    }
    if (fields.reads()) {
        const DType rows = problem.x.dtype;
        const DType result = problem.distances.dtype;
        fields.require(rows == problem.y.dtype && (is_real(rows) || is_byte_integer(rows)) &&
                           problem.precision != Precision::tf32 &&
                           (problem.indices ? problem.indices->dtype == DType::i64 && is_real(result) &&
                                                  size_in_bits(result) >= 32
                                            : result == distance_dtype(rows)),
                       "distances do not take these types or this precision");
        fields.require(!overlaps_itself(problem.distances) &&
                           !(problem.indices && overlaps_itself(*problem.indices)),
                       "an output overlaps itself");
        problem = oriented(problem);
    }
}

void describe_fields(Fields& fields, RowProblem& problem) {
    Extents extents = problem.x.extents;
    // The axes of one element come first, and a matrix needs only the last two.
    const auto is_long = [](std::int64_t extent) { return extent != 1; };
    std::int64_t axes = extents.end() - std::find_if(extents.begin(), extents.end() - 2, is_long);
    fields.number("axes", axes, {2, Grid::rank}, 2);
    const std::size_t first_axis = Grid::rank - static_cast<std::size_t>(axes);
    std::fill_n(extents.begin(), first_axis, 1);
    fields.numbers("shape", std::span(extents).subspan(first_axis), positive_size);
    fields.tensor("x", problem.x, extents, first_axis);
    fields.tensor("y", problem.y, extents, first_axis);
    const auto operand = [&](std::string_view key, std::optional<Grid>& given, std::size_t first_moving_axis,
                             std::optional<DType> dtype) {
        if (Grid* grid = fields.part(key, given)) {
            fields.tensor(key, *grid, extents, std::min<std::size_t>(first_moving_axis, Grid::width));
            fields.require(dtype ? grid->dtype == *dtype : is_real(grid->dtype), key, " has the wrong type");
        }
    };
    if (problem.function != RowFunction::softmax) {
        operand("weight", problem.weight, Grid::width, std::nullopt);
        operand("bias", problem.bias, Grid::width, std::nullopt);
        operand("residual", problem.residual, first_axis, problem.x.dtype);
        operand("sum", problem.sum, first_axis, problem.x.dtype);
    }
    operand("scale_d", problem.scale_tensor, Grid::width, DType::f32);
    if (fields.reads()) {
        const DType y = problem.y.dtype;
        fields.require(is_real(problem.x.dtype) && (is_real(y) || is_fp8(y)) &&
                           (problem.x.dtype != DType::f64 || size_in_bits(y) >= 32),
                       name_of(problem.function), " does not take these types");
        fields.require(problem.residual || !problem.sum, "a sum needs a residual");
        fields.require(!problem.scale_tensor || problem.scale_tensor->strides.back() == 0,
                       "scale_d is one number, so its stride is 0");
        check_outputs(fields, problem);
        problem.eps = 1e-5;
    }
}

void describe_fields(Fields& fields, AttentionProblem& problem) {
    constexpr Range length{0, kernel::longest_sequence};
    Extents q = problem.q.extents;
    Extents k = problem.k.extents;
    std::int64_t value_size = problem.v.extents[column_axis];
    fields.number("sequences", problem.sequences, any_size);
    fields.number("heads", q[head_axis], length);
    fields.number("key_heads", k[head_axis], length, q[head_axis]);
    fields.number("queries", q[position_axis], length);
    const bool is_paged = fields.has("page_table", problem.page_table.has_value());
    fields.number(is_paged ? "page_size" : "keys", k[position_axis], length);
    fields.number("head_size", q[column_axis], any_size);
    fields.number("value_size", value_size, any_size, q[column_axis]);
    describe_band(fields, problem.band);
    // Kernels tell only whether scores can be compared before they are scaled.
    bool has_odd_scale =
        AttentionProblem{.q = {}, .k = {}, .v = {}, .o = {}, .scale = problem.scale}.is_biased();
    fields.flag("odd_scale", has_odd_scale);
    problem.scale = (has_odd_scale ? -1 : 1) / std::sqrt(std::max(static_cast<double>(q[column_axis]), 1.0));

    const auto integers = [&](std::string_view key, std::optional<Grid>& given, std::int64_t rows,
                              std::int64_t columns, std::size_t first_axis) {
        if (Grid* grid = fields.part(key, given)) {
            fields.tensor(key, *grid, {1, 1, 1, 1, rows, columns}, first_axis);
            fields.require(grid->dtype == DType::i32 || grid->dtype == DType::i64, key,
                           " must be i32 or i64");
        }
    };
    integers("cu_seqlens_q", problem.query_bounds, 1, problem.sequences + 1, column_axis);
    integers("cu_seqlens_k", problem.key_bounds, 1, problem.sequences + 1, column_axis);
    fields.flag("packed_keys", problem.packed_keys);
    if (is_paged) {
        std::int64_t each = problem.page_table ? problem.page_table->extents[column_axis] : 0;
        fields.number("pages", k[batch_axis], length);
        fields.number("pages_of_each", each, {0, length.most / std::max<std::int64_t>(k[position_axis], 1)});
        integers("page_table", problem.page_table, problem.sequences, each, position_axis);
    } else {
        k[batch_axis] = problem.packed_keys ? 1 : problem.sequences;
    }
    q[batch_axis] = problem.packed_queries() ? 1 : problem.sequences;

    const auto tensor = [&](std::string_view key, Grid& grid, const Extents& like, std::int64_t columns) {
        fields.tensor(key, grid, {1, 1, like[batch_axis], like[head_axis], like[position_axis], columns},
                      batch_axis);
    };
    const auto like_q = [&](std::string_view key, Grid& grid, const Extents& like, std::int64_t columns) {
        tensor(key, grid, like, columns);
        fields.require(is_real(grid.dtype) && grid.dtype == problem.q.dtype, key, " must be a float like q");
    };
    const auto log_sums = [&](std::string_view key, std::optional<Grid>& given) {
        if (Grid* grid = fields.part(key, given)) {
            tensor(key, *grid, q, 1);
            fields.require(grid->dtype == (problem.q.dtype == DType::f64 ? DType::f64 : DType::f32), key,
                           " must be f32, or f64 for f64");
        }
    };
    like_q("q", problem.q, q, q[column_axis]);
    like_q("k", problem.k, k, q[column_axis]);
    like_q("v", problem.v, k, value_size);
    like_q("o", problem.o, q, value_size);
    log_sums("lse", problem.lse);
    if (Grid* mask = fields.part("mask", problem.mask)) {
        tensor("mask", *mask, q, problem.keys());
        fields.require(
            (mask->dtype == DType::u8 || mask->dtype == DType::f32 || mask->dtype == problem.q.dtype) &&
                !problem.packed_queries() && !problem.packed_keys,
            "a mask is u8, f32 or like q, and not for packed sequences");
    }
    if (auto& gradients = problem.gradients) {
        like_q("dq", gradients->q, q, q[column_axis]);
        like_q("dk", gradients->k, k, q[column_axis]);
        like_q("dv", gradients->v, k, value_size);
        like_q("do", gradients->o, q, value_size);
        log_sums("dlse", gradients->lse);
        fields.require(problem.lse && !is_paged && (problem.packed_keys || !problem.key_bounds),
                       "gradients need lse, and keys that are neither paged nor partly filled");
    }
    if (fields.reads()) {
        fields.require(problem.key_heads() > 0 && problem.heads() % problem.key_heads() == 0,
                       "heads must be a multiple of key_heads");
        fields.require(!problem.packed_keys || (problem.key_bounds && !is_paged),
                       "packed keys need cu_seqlens_k, and have no pages");
        fields.require(!is_paged || k[batch_axis] > 0 || problem.keys() == 0, "there are no pages");
        check_outputs(fields, problem);
    }
}

} // namespace tilework::detail
