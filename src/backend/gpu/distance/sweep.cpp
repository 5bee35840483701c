// Launches what makes a part's keys, and then ops/select.hpp.
#include "backend/gpu/distance/sweep.hpp"

#include <algorithm>
#include <bit>

#include "backend/gpu/gemm/launches.hpp"
#include "backend/gpu/gemm/selection.hpp"
#include "backend/gpu/sources.hpp"
#include "core/text.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::divide_up;

/// With less, a block would sort too often. More would not fit in every GPU's shared memory.
constexpr int least_sorting_room = kernel::sorting_threads;
constexpr int most_shared_sorting_room = 2048;
constexpr int sorting_blocks_per_processor = 8;

/// Enough loads in flight to keep the memory busy.
constexpr int scan_blocks_per_processor = 4;
/// A shorter run of a scan would spend its time filling its list.
constexpr std::int64_t least_scanned_columns = 256;
/// A fallback should give a lone query a warp for each so many rows, up to so many warps.
constexpr std::int64_t fallback_columns = 4096;
constexpr std::int64_t most_fallback_segments = 256;
/// Below this, the rounding of unit rows to f32 could change their order by more than a thousandth.
constexpr double least_angular_distance_in_f32 = 1e-7;
/// For the scan's lists, and for sorting in global memory.
constexpr std::int64_t most_list_bytes = std::int64_t{32} << 20;

kernel::FilterView filter_of(const DistanceProblem& part) {
    if (!part.filter) {
        return {};
    }
    const RowFilter& filter = *part.filter;
    return {static_cast<const kernel::u8*>(filter.values.data), filter.first, filter.row_stride,
            filter.column_stride, filter.in_bits};
}

Source scan_source(const DistanceProblem& problem, DType real, int down, const std::string& sink) {
    const std::string entry = "tilework_scan";
    return {entry,
            text(include("epilogue/element_store"), include("epilogue/nearest"), include("ops/scan"),
                 namespace_line, "using Output = ", sink, ";\n\n",
                 entry_point(entry, "pass_threads", {"ScanArguments arguments", "Output::Arguments output"},
                             text("scan<", formula_text(problem), ", ", name(real), ", ", row_type(problem),
                                  ", ", down, ", Output>(arguments, output)")))};
}

} // namespace

Sorting::Sorting(Pipeline& pipeline, const Search& search)
    : capacity_(std::max(static_cast<int>(std::bit_ceil(2U * search.count)), least_sorting_room)) {
    std::int64_t blocks =
        std::min(search.rows, std::int64_t{pipeline.gpu().processors} * sorting_blocks_per_processor);
    if (capacity_ > most_shared_sorting_room) {
        const std::int64_t bytes = std::int64_t{capacity_} * kernel::sorted_entry_bytes;
        blocks = std::clamp<std::int64_t>(most_list_bytes / bytes, 1, blocks);
        offset_ = pipeline.reserve(blocks * bytes);
        pipeline.notes.emplace_back("so many neighbours are sorted in global memory");
    }
    blocks_ = static_cast<unsigned>(blocks);
}

LaunchShape Sorting::shape() const {
    return {.blocks = blocks_,
            .threads = kernel::sorting_threads,
            .shared_memory_bytes = static_cast<unsigned>(
                kernel::sorting_counter_bytes + (offset_ ? 0 : capacity_ * kernel::sorted_entry_bytes))};
}

kernel::SortingRoom Sorting::room(const Run& run) const {
    return {offset_ ? run.at(*offset_) : nullptr, capacity_};
}

Sweep::Sweep(const DistanceProblem& largest, DType real, const Search& search, const Sorting& sorting)
    : search_(search), real_(real), part_rows_(largest.m()), part_columns_(largest.n()), sorting_(sorting) {}

void Sweep::add_selection(Pipeline& pipeline, const DistanceProblem& largest, int lists_per_row) {
    lists_per_row_ = lists_per_row;
    candidates_offset_ =
        pipeline.reserve(search_.in_sink ? bytes_of(real_, 2 * largest.m() * lists_per_row * search_.count)
                                         : padded_bytes(prepared_keys(real_, largest, nullptr)));
    selection_ = &pipeline.add(pass_source("select",
                                           text(name(real_), ", ", std::boolalpha, search_.in_sink, ", ",
                                                sorting_.in_shared_memory()),
                                           "SelectArguments", "sorting_threads"),
                               sorting_.shape());
}

void Sweep::run(const DistanceProblem& queries, void* shortlists, const kernel::u8* wanted,
                const Run& run) const {
    for (std::int64_t row = 0; row < queries.m(); row += part_rows_) {
        run_rows(part_of(queries, row, 0, part_rows_, queries.n()),
                 static_cast<std::byte*>(shortlists) + row * search_.count * kernel::sorted_entry_bytes,
                 wanted == nullptr ? nullptr : wanted + row, run);
    }
}

void Sweep::run_rows(const DistanceProblem& queries, void* shortlists, const kernel::u8* wanted,
                     const Run& run) const {
    std::int64_t column = 0;
    // With no data at all, one part still empties the shortlists.
    do {
        const DistanceProblem part =
            part_of(queries, 0, column, queries.m(), next_extent(queries.n() - column, part_columns_));
        const kernel::NearestArguments sink{.lists = run.at(candidates_offset_),
                                            .lists_per_row = lists_per_row_,
                                            .rows = static_cast<int>(part.m()),
                                            .columns = static_cast<int>(part.n()),
                                            .shortlists = {shortlists, search_.count, column > 0},
                                            .filter = filter_of(part)};
        make_keys(part, sink, wanted, run);
        const int listed = lists_per_row_ * search_.count;
        const kernel::MatrixView candidates =
            search_.in_sink
                ? kernel::MatrixView{sink.lists, listed, 1, sink.rows, listed}
                : view_of(block(prepared_keys(real_, part, sink.lists), 0, 0, part.m(), part.n()));
        selection_->launch(part.m(), run,
                           kernel::SelectArguments{.candidates = candidates,
                                                   .lists_per_row = lists_per_row_,
                                                   .first_index = column,
                                                   .shortlists = sink.shortlists,
                                                   .filter = sink.filter,
                                                   .room = sorting_.room(run),
                                                   .wanted = wanted});
        column += part.n();
    } while (column < queries.n());
}

ProductSweep::ProductSweep(Pipeline& pipeline, const ProductPlan& plan, const Search& search,
                           const Sorting& sorting)
    : Sweep(plan.largest, plan.method.real, search, sorting), method_(plan.method),
      error_(method_.error(plan.largest, plan.loop->route)), rows_(pipeline, method_, plan.largest),
      product_(pipeline.add(make_gemm(pipeline.gpu(), plan.product, plan.loop))),
      product_offset_(pipeline.reserve(static_cast<std::int64_t>(product_.workspace_bytes))) {
    const std::optional<kernel::NearestShape>& shape = plan.loop->epilogue.nearest;
    add_selection(pipeline, plan.largest, shape ? plan.loop->schedule.segments * shape->sharers : 0);
    if (shape && shape->capacity == 0) {
        pipeline.notes.emplace_back("the sink keeps its lists in global memory, since shared memory is full");
    }
}

void ProductSweep::describe_keys(kernel::RankArguments& arguments, const Run& run) const {
    arguments.measures = rows_.x_measures(run);
    arguments.slack = method_.formula.is_angular() ? error_.share : error_.floor;
}

void ProductSweep::make_keys(const DistanceProblem& part, const kernel::NearestArguments& sink,
                             const kernel::u8* /*wanted*/, const Run& run) const {
    GemmProblem product =
        method_.keys(part, rows_.run(part, method_.key_factor(error_), {}, run), sink.lists);
    if (search_.in_sink) {
        product.epilogue.nearest = sink;
    }
    product_.run(product, run.stream, run.at(product_offset_));
}

DistanceProblem fallback_part(const DistanceProblem& largest, DType real, const Search& search) {
    const std::int64_t segments =
        std::clamp<std::int64_t>(largest.n() / fallback_columns, 1, most_fallback_segments);
    const std::int64_t rows = most_list_bytes / bytes_of(real, 2 * segments * search.count);
    return search.in_sink ? part_of(largest, 0, 0, part_extent(largest.m(), rows), largest.n()) : largest;
}

ScanSweep::ScanSweep(Pipeline& pipeline, const DistanceProblem& largest, DType real, int down,
                     bool is_fallback, const Search& search, const Sorting& sorting)
    : Sweep(largest, real, search, sorting), down_(down), lanes_(pipeline.gpu().target->family.wave_size) {
    const int blocks = pipeline.gpu().processors * scan_blocks_per_processor;
    const int block_warps = kernel::pass_threads / lanes_;
    const std::int64_t bands = is_fallback ? 1 : divide_up<std::int64_t>(largest.m(), down);
    segments_ = static_cast<int>(std::max<std::int64_t>(
        std::min({std::int64_t{blocks} * block_warps / bands, largest.n() / least_scanned_columns,
                  most_list_bytes / bytes_of(real, 2 * largest.m() * (search.in_sink ? search.count : 1))}),
        1));
    const kernel::NearestShape shape{.rows = down,
                                     .band = down,
                                     .period = down,
                                     .sharers = 1,
                                     .group_warps = 1,
                                     .capacity = list_capacity(search.count)};
    scan_ = &pipeline.add(scan_source(largest, real, down,
                                      search.in_sink ? nearest_type(real, shape)
                                                     : text("ElementStore<", name(real), ", false>")),
                          {.blocks = static_cast<unsigned>(blocks),
                           .threads = kernel::pass_threads,
                           .shared_memory_bytes = static_cast<unsigned>(
                               search.in_sink ? block_warps * shape.shared_bytes(size_in_bytes(real)) : 0)});
    add_selection(pipeline, largest, segments_);
}

void ScanSweep::describe_keys(kernel::RankArguments& arguments, const Run& /*run*/) const {
    arguments.measures = nullptr;
    arguments.slack = least_angular_distance_in_f32;
}

void ScanSweep::make_keys(const DistanceProblem& part, const kernel::NearestArguments& sink,
                          const kernel::u8* wanted, const Run& run) const {
    const kernel::ScanArguments arguments{.rows = row_pair(part),
                                          .segments = segments_,
                                          .segment_columns =
                                              kernel::round_up(divide_up(sink.columns, segments_), lanes_),
                                          .wanted = wanted};
    const auto blocks = divide_up<std::int64_t>(divide_up<std::int64_t>(part.m(), down_) * segments_,
                                                kernel::pass_threads / lanes_);
    if (search_.in_sink) {
        scan_->launch(blocks, run, arguments, sink);
    } else {
        scan_->launch(blocks, run, arguments, view_of(prepared_keys(real_, part, sink.lists)));
    }
}

} // namespace tilework::detail::gpu
