// Checks the types and places of attention's tensors, and the lengths and pages that the host can read.
#include "ops/attention/call.hpp"

#include <limits>

#include "backend/staging.hpp"
#include "ops/attention/shapes.hpp"
#include "ops/gemm/types.hpp"
#include "ops/tensor_checks.hpp"

namespace tilework::detail {
namespace {

void check_inputs(const AttentionShapes& shapes, const Tensor& q, const Tensor& k, const Tensor& v,
                  const AttentionOptions& options) {
    if (!is_real(q.dtype()) || k.dtype() != q.dtype() || v.dtype() != q.dtype()) {
        shapes.refuse("q is ", name(q.dtype()), ", k is ", name(k.dtype()), " and v is ", name(v.dtype()),
                      "; they must have one type: f16, bf16, f32 or f64");
    }
    if (const auto& mask = options.mask;
        mask && mask->dtype() != DType::u8 && mask->dtype() != DType::f32 && mask->dtype() != q.dtype()) {
        shapes.refuse("the mask is ", name(mask->dtype()), " and q is ", name(q.dtype()),
                      "; the mask must be boolean, f32 or of q's type");
    }
    const double largest =
        q.dtype() == DType::f64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
    if (options.scale && !(std::abs(*options.scale) <= largest)) {
        shapes.refuse("the scale is ", *options.scale, "; it must be finite in the type of the scores");
    }
}

void check_gradients(const AttentionShapes& shapes, const Tensor& q, const Tensor& k, const Tensor& v,
                     const AttentionOptions& options) {
    if (!options.lse) {
        shapes.refuse("there is no lse; give the one that attention wrote");
    }
    if (options.page_table || (options.cu_seqlens_k && k.rank() != 3)) {
        shapes.refuse("a cache that is paged or partly filled has no gradient; pack its keys and values");
    }
    const auto last = [](const Tensor& tensor) { return tensor.shape()[tensor.rank() - 1]; };
    if (q.shape() != shapes.like_q(last(q)) || k.shape() != shapes.like_k(last(k)) ||
        v.shape() != shapes.like_k(last(v))) {
        shapes.refuse("q is ", shape_text(q), ", k is ", shape_text(k), " and v is ", shape_text(v),
                      "; gradients are not summed over axes that broadcast, so expand those first");
    }
}

void check_places(std::string_view operation, const std::array<const Tensor*, 4>& tensors,
                  const AttentionGradients* gradients, const AttentionOptions& options) {
    const auto& [q, k, v, o] = tensors;
    TensorChecks checks(operation, *q, "q", options.target.empty());
    if (gradients != nullptr) {
        checks.output(gradients->q, "q's gradient");
        checks.output(gradients->k, "k's gradient");
        checks.output(gradients->v, "v's gradient");
        checks.input(gradients->o, "the output's gradient");
        if (gradients->lse) {
            checks.input(*gradients->lse, "lse's gradient");
        }
    }
    for (const auto& [tensor, label] :
         {std::pair(o, "the output"), std::pair(options.lse ? &*options.lse : nullptr, "lse")}) {
        if (tensor != nullptr) {
            gradients != nullptr ? checks.input(*tensor, label) : checks.output(*tensor, label);
        }
    }
    checks.input(*q, "q");
    checks.input(*k, "k");
    checks.input(*v, "v");
    for (const auto& [tensor, label] :
         {std::pair(&options.mask, "the mask"), std::pair(&options.cu_seqlens_q, "cu_seqlens_q"),
          std::pair(&options.cu_seqlens_k, "cu_seqlens_k"), std::pair(&options.page_table, "page_table")}) {
        if (*tensor) {
            checks.input(**tensor, label);
        }
    }
}

/// `positions` are those of all sequences if they are packed, or else of each.
void check_bounds(std::string_view operation, const Grid& bounds, const char* label, bool packed,
                  std::int64_t positions) {
    std::int64_t start = 0;
    for (std::int64_t index = 0; index < bounds.extents[column_axis]; ++index) {
        const std::int64_t end = integer_at(bounds, index);
        const std::int64_t limit = (packed ? 0 : start) + positions;
        if (index == 0 && end != 0) {
            throw InvalidArgument(text(operation, ": ", label, " starts with ", end,
                                       "; it must start with 0, and then have the end of each sequence"));
        }
        if (end < start || end > limit) {
            throw InvalidArgument(text(operation, ": ", label, "[", index, "] is ", end,
                                       "; it must lie between ", start, " and ", limit,
                                       ", as a running sum of lengths that fit the tensors"));
        }
        start = end;
    }
}

/// Those that no query sees may be anything.
void check_pages(std::string_view operation, const AttentionProblem& problem, const Grid& table) {
    const std::int64_t pages = problem.k.extents[batch_axis];
    const std::int64_t size = problem.k.extents[position_axis];
    for (std::int64_t sequence = 0; sequence < problem.sequences; ++sequence) {
        const auto length = [&](const std::optional<Grid>& bounds, std::int64_t most) {
            return static_cast<int>(bounds ? integer_at(*bounds, sequence + 1) - integer_at(*bounds, sequence)
                                           : most);
        };
        const int queries = length(problem.query_bounds, problem.queries());
        const int keys = length(problem.key_bounds, problem.keys());
        const kernel::Interval seen =
            problem.band.between(queries, keys).seen_by_any({0, queries}, {0, keys});
        if (queries == 0 || seen.end <= seen.begin) {
            continue;
        }
        for (std::int64_t index = seen.begin / size; index * size < seen.end; ++index) {
            if (const std::int64_t page = integer_at(table, index, sequence); page < 0 || page >= pages) {
                throw InvalidArgument(text(operation, ": page_table[", sequence, ", ", index, "] is ", page,
                                           ", but k has ", pages, " pages"));
            }
        }
    }
}

/// Takes the batch's axes as one, if every tensor's strides allow that.
void fold_batch(AttentionProblem& problem) {
    bool folds = true;
    for_each_tensor(problem, [&](const Grid& grid, bool /*is_output*/) {
        folds = folds && joint_stride(grid, {0, 1, batch_axis});
    });
    if (!folds || problem.q.extents[0] * problem.q.extents[1] == 1) {
        return;
    }
    for_each_tensor(problem, [](Grid& grid, bool /*is_output*/) {
        grid.strides[batch_axis] = joint_stride(grid, {0, 1, batch_axis}).value_or(0);
        grid.extents[batch_axis] *= std::exchange(grid.extents[0], 1) * std::exchange(grid.extents[1], 1);
        grid.strides[0] = grid.strides[1] = 0;
    });
    problem.sequences = problem.q.extents[batch_axis];
}

/// What one run of the kernel gets.
AttentionProblem part_of(AttentionProblem problem, std::int64_t index) {
    for_each_tensor(problem, [&](Grid& grid, bool /*is_output*/) {
        const std::int64_t offset =
            index / grid.extents[1] * grid.strides[0] + index % grid.extents[1] * grid.strides[1];
        grid.data = advanced(grid.data, bytes_of(grid.dtype, offset));
        grid.extents[0] = grid.extents[1] = 1;
    });
    return problem;
}

} // namespace

AttentionCall::AttentionCall(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& o,
                             const AttentionGradients* gradients, const AttentionOptions& options)
    : operation_(gradients != nullptr ? "attention_backward" : "attention") {
    const AttentionShapes shapes(operation_, q, k, v, options);
    check_inputs(shapes, q, k, v, options);
    if (gradients != nullptr) {
        check_gradients(shapes, q, k, v, options);
    }
    const auto require = [&](const Tensor& tensor, const char* label, const Dimensions& shape, DType dtype) {
        if (tensor.shape() != shape || tensor.dtype() != dtype) {
            shapes.refuse(label, " is ", to_string(tensor.shape()), " of ", name(tensor.dtype()),
                          "; it must be ", to_string(shape), " of ", name(dtype));
        }
    };
    const auto like = [&](const Tensor& tensor, const char* label, const Dimensions& shape, bool of_queries) {
        require(tensor, label, shape, q.dtype());
        return of_queries ? shapes.query_grid(tensor, label) : shapes.key_grid(tensor, label);
    };
    const auto like_lse = [&](const std::optional<Tensor>& tensor, const char* label) -> std::optional<Grid> {
        if (!tensor) {
            return std::nullopt;
        }
        require(*tensor, label, shapes.lse(), q.dtype() == DType::f64 ? DType::f64 : DType::f32);
        return shapes.lse_grid(*tensor, label);
    };
    problem_ = shapes.problem();
    problem_.o = like(o, "the output", shapes.output(), true);
    problem_.lse = like_lse(options.lse, "lse");
    if (gradients != nullptr) {
        problem_.gradients = {like(gradients->q, "q's gradient", q.shape(), true),
                              like(gradients->k, "k's gradient", k.shape(), false),
                              like(gradients->v, "v's gradient", v.shape(), false),
                              like(gradients->o, "the output's gradient", o.shape(), true),
                              like_lse(gradients->lse, "lse's gradient")};
    }
    if (options.page_table && k.shape()[0] == 0 && problem_.keys() > 0 && problem_.sequences > 0) {
        shapes.refuse("page_table is ", shape_text(*options.page_table), ", but k has no pages");
    }
    check_places(operation_, {&q, &k, &v, &o}, gradients, options);
    fold_batch(problem_);
}

bool AttentionCall::is_empty() const {
    bool writes = false;
    for_each_tensor(problem_, [&](const Grid& grid, bool is_output) {
        writes = writes || (is_output && grid.elements() > 0);
    });
    return !writes;
}

std::vector<std::int64_t> AttentionCall::form() const {
    const AttentionProblem& problem = problem_;
    std::vector<std::int64_t> form = {
        joined(problem.memory.kind, problem.mask.has_value(), problem.lse.has_value(),
               problem.key_bounds.has_value(), problem.packed_queries(), problem.packed_keys,
               problem.page_table.has_value()),
        joined(problem.is_biased(), problem.band.joins_ends), problem.band.lower, problem.band.upper};
    for_each_tensor(problem, [&](const Grid& grid, bool /*is_output*/) {
        form.push_back(
            joined(grid.dtype, reinterpret_cast<std::uintptr_t>(grid.data) % alignment_that_counts));
        form.insert(form.end(), grid.extents.begin(), grid.extents.end());
        form.insert(form.end(), grid.strides.begin(), grid.strides.end());
    });
    return form;
}

std::string AttentionCall::summary() const {
    return text(problem_.sequences, " sequences, ", problem_.heads(), " heads on ", problem_.key_heads(),
                ", ", problem_.queries(), "×", problem_.keys(), ", head size ",
                problem_.q.extents[column_axis], " ", name(problem_.q.dtype));
}

std::vector<std::string> AttentionCall::notes() const {
    if (parts() <= 1) {
        return {};
    }
    return {text("the batch's axes cannot be taken as one, so the kernel runs ", parts(), " times")};
}

bool AttentionCall::touches(const Footprint& footprint) const {
    return any_tensor_touches(problem_, footprint);
}

std::vector<AttentionCandidate> candidates_for(const Request& request, const AttentionProblem& problem) {
    return request.target.empty()
               ? backend(request.device).attention_candidates(request.device.index, problem)
               : attention_candidates_for_target(request.target, problem);
}

std::vector<Offer> AttentionCall::offers(const Request& request) const {
    const bool staged = is_staged(request, problem_.memory);
    return offers_for(staged ? as_staged(part_of(problem_, 0)) : part_of(problem_, 0),
                      [&](const AttentionProblem& as_run) {
                          return staged_if(staged, request.device, candidates_for(request, as_run));
                      });
}

void AttentionCall::run(const Choice& choice, Stream stream, void* workspace) const {
    if (is_empty()) {
        return;
    }
    if (uses_host_memory(problem_.memory)) {
        if (problem_.query_bounds) {
            check_bounds(operation_, *problem_.query_bounds, "cu_seqlens_q", true, problem_.queries());
        }
        if (problem_.key_bounds) {
            check_bounds(operation_, *problem_.key_bounds, "cu_seqlens_k", problem_.packed_keys,
                         problem_.keys());
        }
        if (problem_.page_table) {
            check_pages(operation_, problem_, *problem_.page_table);
        }
    }
    for (std::int64_t index = 0; index < parts(); ++index) {
        static_cast<const AttentionKernel&>(*choice.kernel).run(part_of(problem_, index), stream, workspace);
    }
}

} // namespace tilework::detail
