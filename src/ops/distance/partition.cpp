// Finds the largest parts that fit a device's memory and end often enough to show progress.
#include <algorithm>

#include "backend/mirror.hpp"
#include "core/text.hpp"
#include "ops/distance/parts.hpp"
#include "ops/preferences.hpp"
#include "tilework/error.hpp"
#include "tuning/recording.hpp"

namespace tilework::detail {
namespace {

/// Larger parts are no faster, and other programs may be using the GPU too.
std::size_t default_device_memory(Device device) {
    constexpr std::size_t most = std::size_t{4} << 30U;
    return std::min(describe(device).memory_bytes / 4, most);
}

/// Pairs of elements in a part between two reports: roughly a tenth of a second of products.
double work_between_reports(Device device) {
    return device.kind == DeviceKind::cpu ? 0x1p33 : device.kind == DeviceKind::emu ? 0x1p24 : 0x1p42;
}

class Cutter {
public:
    Cutter(const Request& request, const DistanceCall& call)
        : request_(request), call_(call), whole_(call.problem),
          partition_{whole_.m(), std::max<std::int64_t>(whole_.n(), 1)} {
        if (call.is_streamed(request)) {
            device_ = request.device;
            budget_ = call.device_memory > 0 ? call.device_memory : default_device_memory(request.device);
        }
    }

    std::shared_ptr<const DistanceInParts> cut() {
        while ((is_too_long() || (device_ && tensor_bytes() > budget_)) && halve()) {
        }
        auto kernel = make_kernel();
        while (device_ && tensor_bytes() + kernel->workspace_bytes > budget_) {
            if (!halve()) {
                throw InvalidArgument(text(request_.operation, ": device_memory is ", budget_,
                                           " bytes, and even one pair of rows needs ",
                                           tensor_bytes() + kernel->workspace_bytes, " on ",
                                           name(request_.device)));
            }
            kernel = make_kernel();
        }
        kernel->notes.push_back(note(kernel->workspace_bytes));
        return kernel;
    }

    /// As its kernel is given it.
    [[nodiscard]] DistanceProblem part(std::int64_t row = 0, std::int64_t column = 0) const {
        const DistanceProblem in_host = partition_.part(whole_, row, column);
        return oriented(device_ ? as_streamed(in_host, *device_) : in_host);
    }

private:
    [[nodiscard]] bool is_too_long() const {
        // Each distance also costs something, however short the rows.
        const auto depth = static_cast<double>(std::max<std::int64_t>(whole_.k(), 16));
        return call_.progress &&
               static_cast<double>(partition_.rows) * static_cast<double>(partition_.columns) * depth >
                   work_between_reports(request_.device);
    }

    [[nodiscard]] std::size_t tensor_bytes() const {
        const DistanceProblem first = part();
        std::size_t bytes = 0;
        for_each_distance_matrix(first, [&](const Matrix& matrix) { bytes += Mirror::bytes_for(matrix); });
        return bytes;
    }

    /// False if parts can get no smaller.
    bool halve() {
        // Parts that stay in place must all have one alignment.
        const std::int64_t least = device_ ? 1 : alignment_that_counts;
        // A search ranks each query's neighbours anew in every part of the data, so that is kept longer.
        const std::int64_t columns_for_a_row = whole_.indices ? 16 : 1;
        auto& [rows, columns] = partition_;
        std::int64_t& side =
            rows <= least || (columns > least && columns / columns_for_a_row >= rows) ? columns : rows;
        if (side <= least) {
            return false;
        }
        const std::int64_t step = side > alignment_that_counts ? alignment_that_counts : 1;
        side = (side + 2 * step - 1) / (2 * step) * step;
        return true;
    }

    [[nodiscard]] std::shared_ptr<DistanceInParts> make_kernel() const {
        const std::int64_t rows_left = whole_.m() % partition_.rows;
        const std::int64_t columns_left = whole_.n() % partition_.columns;
        DistanceInParts::Kernels kernels;
        std::string first;
        for (const bool fewer_rows : {false, true}) {
            for (const bool fewer_columns : {false, true}) {
                if ((fewer_rows && rows_left == 0) || (fewer_columns && columns_left == 0)) {
                    continue;
                }
                const std::vector<Offer> offers =
                    distance_offers(request_, part(fewer_rows ? whole_.m() - rows_left : 0,
                                                   fewer_columns ? whole_.n() - columns_left : 0));
                // The first part's kernel needs no more compiling.
                const auto same = std::ranges::find(offers, first, &Offer::name);
                const Offer best = same != offers.end() && same->refusal.empty() && can_load(*same, request_)
                                       ? *same
                                       : preferred_offer(offers, request_).offer;
                if (!first.empty()) {
                    record_use(request_, best);
                }
                first = first.empty() ? best.name : first;
                kernels.at(DistanceInParts::slot(fewer_rows, fewer_columns)) =
                    std::static_pointer_cast<const DistanceKernel>(best.make());
            }
        }
        return std::make_shared<DistanceInParts>(partition_, std::move(kernels), device_);
    }

    [[nodiscard]] std::string note(std::size_t workspace_bytes) const {
        const auto [rows, columns] = partition_;
        const std::string parts = rows == whole_.m() && columns >= whole_.n()
                                      ? "in one part"
                                      : text("in parts of ", rows, " by ", columns, " rows");
        if (!device_) {
            return text("to report its progress, it runs ", parts);
        }
        return text("the tensors are in host memory, so each run streams them to ", name(*device_), " ",
                    parts, ", using ", tensor_bytes() + workspace_bytes,
                    " bytes there, and waits for the output");
    }

    const Request& request_;
    const DistanceCall& call_;
    const DistanceProblem& whole_;
    Partition partition_;
    std::optional<Device> device_;
    std::size_t budget_ = 0;
};

} // namespace

DistanceProblem Partition::part(const DistanceProblem& whole, std::int64_t row, std::int64_t column) const {
    DistanceProblem part = part_of(whole, row, column, rows, columns);
    if (merges(whole)) {
        part.distances = {nullptr, DType::f64, part.m(), whole.neighbours(), whole.neighbours(), 1};
        part.indices = {nullptr, DType::i64, part.m(), whole.neighbours(), whole.neighbours(), 1};
    }
    // A Matrix has no stride along an axis of one element.
    for_each_distance_matrix(part, [](Matrix& matrix) {
        matrix.row_stride = matrix.rows == 1 ? 0 : matrix.row_stride;
        matrix.column_stride = matrix.columns == 1 ? 0 : matrix.column_stride;
    });
    if (std::optional<RowFilter>& filter = part.filter; filter && !filter->in_bits) {
        filter->row_stride = filter->values.row_stride;
        filter->column_stride = filter->values.column_stride;
    }
    return part;
}

DistanceProblem as_streamed(DistanceProblem part, Device device) {
    for_each_distance_matrix(part, [](Matrix& matrix) { matrix = packed(matrix); });
    part.memory = device;
    if (std::optional<RowFilter>& filter = part.filter; filter && filter->in_bits) {
        const std::int64_t pitch = (part.n() + 7) / 8;
        const std::int64_t rows = filter->row_stride == 0 ? 1 : part.m();
        filter = {.values = {nullptr, DType::u8, 1, rows * pitch, 0, 1},
                  .in_bits = true,
                  .row_stride = rows == 1 ? 0 : 8 * pitch};
    } else if (filter) {
        filter->row_stride = filter->values.row_stride;
        filter->column_stride = filter->values.column_stride;
    }
    return part;
}

std::vector<Offer> offers_in_parts(const Request& request, const DistanceCall& call) {
    Cutter cutter(request, call);
    std::shared_ptr<const Kernel> kernel = cutter.cut();
    std::vector<Offer> offers = distance_offers(request, cutter.part());
    // The cutter has had to make the best offer already, to learn its workspace. Only that one runs in
    // parts, so the planner asks again if the preferences change before it has chosen.
    const std::string made = preferred_offer(offers, request).offer.name;
    std::ranges::find(offers, made, &Offer::name)->make = [kernel] { return kernel; };
    return offers;
}

} // namespace tilework::detail
