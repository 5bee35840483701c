// Broadcasts attention's batches and heads, and folds each tensor into a grid.
#include "ops/attention/shapes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/tensor_checks.hpp"

namespace tilework::detail {
namespace {

/// Counted from the last, which is 1. An axis that the tensor lacks has one element.
std::int64_t extent_from_end(const Tensor& tensor, int place) {
    return place <= tensor.rank() ? tensor.shape()[tensor.rank() - place] : 1;
}

std::int64_t positions_of(const Tensor& tensor, bool packed) {
    return extent_from_end(tensor, packed ? 3 : 2);
}

std::int64_t heads_of(const Tensor& tensor, bool packed) {
    return extent_from_end(tensor, packed ? 2 : 3);
}

Dimensions followed_by(Dimensions shape, std::initializer_list<std::int64_t> extents) {
    for (const std::int64_t extent : extents) {
        shape.push_back(extent);
    }
    return shape;
}

} // namespace

AttentionShapes::AttentionShapes(std::string_view operation, const Tensor& q, const Tensor& k,
                                 const Tensor& v, const AttentionOptions& options)
    : operation_(operation), q_(q), k_(k), v_(v), options_(options), packed_queries_(options.cu_seqlens_q),
      packed_keys_(options.cu_seqlens_k && !options.page_table && k.rank() == 3) {
    check_indices(options.cu_seqlens_q, "cu_seqlens_q", 1);
    check_indices(options.cu_seqlens_k, "cu_seqlens_k", 1);
    check_indices(options.page_table, "page_table", 2);
    check_ranks();
    if (extent_from_end(q, 1) != extent_from_end(k, 1)) {
        refuse("q is ", shape_text(q), " and k is ", shape_text(k),
               "; their last axes, the head size, must be equal");
    }
    if (positions_of(k, packed_keys_) != positions_of(v, packed_keys_) ||
        (options.page_table && k.shape()[0] != v.shape()[0])) {
        refuse("k is ", shape_text(k), " and v is ", shape_text(v), "; there must be a value for each key");
    }
    find_batch();
    find_heads();
}

void AttentionShapes::check_indices(const std::optional<Tensor>& tensor, const char* label, int rank) const {
    if (tensor && ((tensor->dtype() != DType::i32 && tensor->dtype() != DType::i64) ||
                   tensor->rank() != rank || (rank == 1 && tensor->elements() == 0))) {
        refuse(label, " is ", shape_text(*tensor), " of ", name(tensor->dtype()), "; it must be ",
               rank == 1 ? "a vector that is one longer than the number of sequences"
                         : "sequences × pages of each",
               ", in i32 or i64");
    }
}

void AttentionShapes::check_ranks() const {
    const auto require = [&](const Tensor& tensor, const char* label, bool holds, const char* form) {
        if (!holds) {
            refuse(label, " is ", shape_text(tensor), "; ", form, " × head size");
        }
    };
    const bool is_plain = !packed_queries_ && !options_.cu_seqlens_k && !options_.page_table;
    if (is_plain) {
        for (const auto& [tensor, label] : {std::pair(&q_, "q"), std::pair(&k_, "k"), std::pair(&v_, "v")}) {
            require(*tensor, label, tensor->rank() >= 2, "it must end in positions");
        }
        return;
    }
    require(q_, "q", q_.rank() == (packed_queries_ ? 3 : 4),
            packed_queries_ ? "with cu_seqlens_q it must be positions × heads"
                            : "without cu_seqlens_q it must be sequences × heads × positions");
    const char* form = options_.page_table ? "with a page table it must be pages × heads × page size"
                       : !options_.cu_seqlens_k
                           ? "without cu_seqlens_k it must be sequences × heads × positions"
                           : "with cu_seqlens_k, k and v must both be positions × heads × head "
                             "size, or both sequences × heads × positions";
    require(k_, "k", k_.rank() == (packed_keys_ ? 3 : 4), form);
    require(v_, "v", v_.rank() == k_.rank(), form);
}

void AttentionShapes::find_batch() {
    const char* counter = nullptr;
    const auto count = [&](const std::optional<Tensor>& tensor, const char* label, std::int64_t more) {
        if (tensor && counter == nullptr) {
            counter = label;
            batch_ = {tensor->shape()[0] - more};
        } else if (tensor && tensor->shape()[0] - more != batch_[0]) {
            refuse(counter, " is for ", batch_[0], " sequences and ", label, " for ",
                   tensor->shape()[0] - more);
        }
    };
    count(options_.cu_seqlens_q, "cu_seqlens_q", 1);
    count(options_.cu_seqlens_k, "cu_seqlens_k", 1);
    count(options_.page_table, "page_table", 0);
    if (counter != nullptr) {
        for (const auto& [tensor, label] : {std::pair(&q_, "q"), std::pair(&k_, "k"), std::pair(&v_, "v")}) {
            const bool has_batch = tensor->rank() == 4 && (tensor == &q_ || !options_.page_table);
            if (has_batch && tensor->shape()[0] != 1 && tensor->shape()[0] != batch_[0]) {
                refuse(counter, " is for ", batch_[0], " sequences, but ", label, " is ",
                       shape_text(*tensor));
            }
        }
        return;
    }
    const int rank = std::max({q_.rank(), k_.rank(), v_.rank()});
    has_heads_ = rank > 2;
    for (int place = rank; place > 3; --place) {
        std::int64_t extent = 1;
        for (const Tensor* tensor : {&q_, &k_, &v_}) {
            const std::int64_t own = extent_from_end(*tensor, place);
            if (own != 1 && extent != 1 && own != extent) {
                refuse("q is ", shape_text(q_), ", k is ", shape_text(k_), " and v is ", shape_text(v_),
                       "; the axes before the heads must be equal or 1");
            }
            extent = own == 1 ? extent : own;
        }
        batch_.push_back(extent);
    }
    std::int64_t items = 1;
    for (const std::int64_t extent : batch_) {
        if (__builtin_mul_overflow(items, extent, &items)) {
            refuse("the batches broadcast to ", to_string(batch_), ", which has too many elements");
        }
    }
}

void AttentionShapes::find_heads() {
    const std::int64_t of_q = heads_of(q_, packed_queries_);
    const std::int64_t of_k = heads_of(k_, packed_keys_);
    const std::int64_t of_v = heads_of(v_, packed_keys_);
    key_heads_ = of_k == 1 ? of_v : of_k;
    heads_ = of_q == 1 ? key_heads_ : of_q;
    if ((of_v != 1 && of_v != key_heads_) || (key_heads_ == 0 ? heads_ != 0 : heads_ % key_heads_ != 0)) {
        refuse("q has ", of_q, " heads, k has ", of_k, " and v has ", of_v,
               "; k and v must have equally many, and q a multiple of that. ",
               options_.page_table ? "Pages are pages × heads × page size × head size"
               : packed_queries_   ? "Packed tensors have positions before heads"
                                   : "Do the heads come before the positions?");
    }
}

Dimensions AttentionShapes::like_q(std::int64_t head_size) const {
    const std::int64_t positions = positions_of(q_, packed_queries_);
    return packed_queries_ ? Dimensions{positions, heads_, head_size}
           : has_heads_    ? followed_by(batch_, {heads_, positions, head_size})
                           : Dimensions{positions, head_size};
}

Dimensions AttentionShapes::like_k(std::int64_t head_size) const {
    const std::int64_t positions = positions_of(k_, packed_keys_);
    return packed_keys_          ? Dimensions{positions, key_heads_, head_size}
           : options_.page_table ? Dimensions{k_.shape()[0], key_heads_, positions, head_size}
           : has_heads_          ? followed_by(batch_, {key_heads_, positions, head_size})
                                 : Dimensions{positions, head_size};
}

Dimensions AttentionShapes::lse() const {
    const Dimensions shape = like_q(1);
    return Dimensions(std::span(shape.begin(), shape.end() - 1));
}

std::int64_t AttentionShapes::keys() const {
    std::int64_t count = positions_of(k_, packed_keys_);
    if (options_.page_table && __builtin_mul_overflow(count, options_.page_table->shape()[1], &count)) {
        return std::numeric_limits<std::int64_t>::max();
    }
    return count;
}

/// The tensor must broadcast to `shape`.
Grid AttentionShapes::grid(const Tensor& tensor, const Dimensions& shape, bool packed,
                           const char* label) const {
    Grid grid{tensor.data(), tensor.dtype(), {1, 1, 1, 1, 1, 1}};
    for (int place = 1; place <= shape.size(); ++place) {
        const std::int64_t extent = shape[shape.size() - place];
        const bool moves = extent_from_end(tensor, place) > 1 && tensor.elements() > 0;
        const std::int64_t stride = moves ? tensor.strides()[tensor.rank() - place] : 0;
        const std::size_t axis = std::max(static_cast<int>(Grid::rank) - place, 0);
        if (grid.extents[axis] <= 1) {
            grid.strides[axis] = stride;
        } else if (extent > 1 && stride != grid.strides[axis] * grid.extents[axis]) {
            throw Unsupported(text(operation_, ": ", label, " is ", shape_text(tensor), " with strides ",
                                   strides_text(tensor), ", and as ", to_string(shape),
                                   " more than 3 axes before the heads have strides of their own; expand it "
                                   "and make it contiguous"));
        }
        grid.extents[axis] *= extent;
    }
    return packed ? exchanged(grid, head_axis, position_axis) : grid;
}

Grid AttentionShapes::query_grid(const Tensor& tensor, const char* label) const {
    return grid(tensor, like_q(extent_from_end(tensor, 1)), packed_queries_, label);
}

Grid AttentionShapes::key_grid(const Tensor& tensor, const char* label) const {
    return grid(tensor, like_k(extent_from_end(tensor, 1)), packed_keys_, label);
}

Grid AttentionShapes::lse_grid(const Tensor& tensor, const char* label) const {
    return query_grid({tensor.data(), tensor.dtype(), followed_by(tensor.shape(), {1}),
                       followed_by(tensor.strides(), {0}), tensor.device()},
                      label);
}

Grid AttentionShapes::mask_grid(const Tensor& mask) const {
    if (packed_queries_ || packed_keys_) {
        refuse("packed sequences take no mask; give them a window, or pad them");
    }
    const Dimensions shape = like_q(keys());
    bool fits = true;
    for (int place = 1; place <= mask.rank(); ++place) {
        const std::int64_t extent = extent_from_end(mask, place);
        fits = fits && place <= shape.size() && (extent == 1 || extent == shape[shape.size() - place]);
    }
    if (!fits) {
        refuse("the mask is ", shape_text(mask), "; it must broadcast to the scores, which are ",
               to_string(shape));
    }
    return grid(mask, shape, false, "the mask");
}

kernel::Band AttentionShapes::band() const {
    const auto reach = [&](const std::optional<std::int64_t>& window, const char* side) {
        if (window && *window < 0) {
            refuse("the window reaches ", *window, " keys to the ", side,
                   "; it must be 0 or more, or left out");
        }
        return static_cast<int>(
            std::min<std::int64_t>(window.value_or(kernel::unlimited_reach), kernel::unlimited_reach));
    };
    const int right = reach(options_.window_right, "right");
    return {-reach(options_.window_left, "left"), options_.causal ? 0 : right,
            options_.corner == Corner::bottom_right};
}

AttentionProblem AttentionShapes::problem() const {
    const auto indices = [&](const std::optional<Tensor>& tensor) {
        return tensor ? std::optional(grid(*tensor, tensor->shape(), false, "")) : std::nullopt;
    };
    const std::int64_t head_size = extent_from_end(q_, 1);
    AttentionProblem problem{.q = query_grid(q_, "q"),
                             .k = key_grid(k_, "k"),
                             .v = key_grid(v_, "v"),
                             .o = {},
                             .mask = options_.mask ? std::optional(mask_grid(*options_.mask)) : std::nullopt,
                             .query_bounds = indices(options_.cu_seqlens_q),
                             .key_bounds = indices(options_.cu_seqlens_k),
                             .page_table = indices(options_.page_table),
                             .packed_keys = packed_keys_,
                             .band = band(),
                             .scale = options_.scale.value_or(
                                 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(head_size, 1)))),
                             .memory = q_.device()};
    problem.sequences = packed_queries_ ? batch_[0] : problem.q.extents[batch_axis];
    if (std::max({problem.queries(), keys(), heads_, k_.shape()[0] * (options_.page_table ? 1 : 0)}) >
        kernel::longest_sequence) {
        throw Unsupported(text(operation_, ": q is ", shape_text(q_), " and k is ", shape_text(k_),
                               "; there may be at most ", kernel::longest_sequence,
                               " queries, keys, heads and pages"));
    }
    return problem;
}

} // namespace tilework::detail
