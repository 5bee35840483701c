// Finds the axis that groups cut, and checks their offsets.
#include "ops/gemm/groups.hpp"

#include "core/text.hpp"
#include "tilework/error.hpp"
#include "tilework/grouped_gemm.hpp"

namespace tilework::detail {
namespace {

Cut cut_of(const Tensor& a, const Tensor& b) {
    if (a.rank() == 2 && (b.rank() == 2 || b.rank() == 3)) {
        return b.rank() == 2 ? Cut::k : Cut::m;
    }
    if (a.rank() == 3 && b.rank() == 2) {
        return Cut::n;
    }
    throw InvalidArgument(
        text("gemm: a is ", shape_text(a), " and b is ", shape_text(b),
             "; groups need M×K by G×K×N, G×M×K by K×N, or M×K by K×N",
             a.rank() == 3 && b.rank() == 3 ? ". A batch needs no offsets: call gemm" : ""));
}

} // namespace

GemmShape grouped_shape(const Tensor& a, const Tensor& b, const Tensor& offsets, bool gated) {
    if (offsets.dtype() != DType::i32 || offsets.rank() != 1) {
        throw InvalidArgument(text("gemm: offsets is ", shape_text(offsets), " of ", name(offsets.dtype()),
                                   "; it must be a vector of i32, with the end of each group"));
    }
    const Cut cut = cut_of(a, b);
    GemmShape shape(a, b, gated);
    if (cut != Cut::k && shape.batch != offsets.shape()) {
        throw InvalidArgument(text("gemm: offsets is ", shape_text(offsets), " and ",
                                   cut == Cut::m ? "b is " : "a is ", shape_text(cut == Cut::m ? b : a),
                                   "; there must be one offset for each of its ", shape.batch[0],
                                   " matrices"));
    }
    if (cut == Cut::n && gated) {
        throw Unsupported(
            "gemm: the groups cut the columns, which gated pairs across the two halves; a gated "
            "product takes groups of rows, M×K by G×K×N, or groups along K");
    }
    shape.batch = offsets.shape();
    shape.cut = cut;
    return shape;
}

bool has_row_per_group(const Tensor& tensor, const GemmShape& shape, Cut axis) {
    return shape.cut != Cut::none && shape.cut != axis &&
           tensor.shape() == Dimensions{shape.batch[0], axis == Cut::m ? shape.m : shape.n};
}

void check_offsets(const GemmProblem& problem, const Groups& groups) {
    const std::int64_t extent = groups.axis == Groups::Axis::m ? problem.m() : problem.k();
    const auto* ends = static_cast<const std::int32_t*>(groups.ends.data);
    std::int64_t start = 0;
    for (std::int64_t group = 0; group < groups.ends.columns; ++group) {
        const std::int64_t end = ends[group * groups.ends.column_stride];
        if (end < start || end > extent) {
            throw InvalidArgument(text("gemm: offsets[", group, "] is ", end,
                                       "; it must lie between the group's start, ", start,
                                       ", and the end of the axis, ", extent));
        }
        start = end;
    }
}

} // namespace tilework::detail

tilework::Dimensions tilework::grouped_gemm_shape(const Tensor& a, const Tensor& b, const Tensor& offsets,
                                                  bool gated) {
    const detail::GemmShape shape = detail::grouped_shape(a, b, offsets, gated);
    return shape.output(shape.output_columns());
}
