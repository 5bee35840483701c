// Runs the parts of a call in turn, on a device's copies of them or in place.
#include "ops/distance/parts.hpp"

#include <algorithm>
#include <utility>

#include "backend/mirror.hpp"
#include "ops/distance/neighbour_lists.hpp"

namespace tilework::detail {
namespace {

/// The bits of a part with `n` columns, laid out as `to` says.
std::vector<std::uint8_t> gather_bits(const RowFilter& from, const RowFilter& to, std::int64_t n) {
    const auto* source = static_cast<const std::uint8_t*>(from.values.data);
    const std::int64_t pitch = (n + 7) / 8;
    std::vector<std::uint8_t> bytes(static_cast<std::size_t>(to.values.columns));
    std::uint8_t* next = bytes.data();
    for (std::int64_t row = 0; row * pitch < to.values.columns; ++row) {
        const std::int64_t first = from.first + row * from.row_stride;
        const std::int64_t last_byte = (first + n - 1) / 8;
        for (std::int64_t byte = first / 8; byte < first / 8 + pitch; ++byte) {
            const unsigned pair = source[byte] + 256U * source[std::min(byte + 1, last_byte)];
            *next++ = static_cast<std::uint8_t>(pair >> static_cast<unsigned>(first % 8));
        }
    }
    return bytes;
}

/// Rows on a device, which stay there until others are wanted.
class ResidentRows {
public:
    Matrix fetch(const Matrix& rows, Device device, Stream stream) {
        if (!mirror_ || rows != held_) {
            // The old rows go before the new ones come.
            mirror_.emplace(rows, device).upload(stream);
            held_ = rows;
        }
        return mirror_->view();
    }

private:
    Matrix held_;
    std::optional<Mirror> mirror_;
};

/// Takes parts to a device, and their outputs back.
class Streamer {
public:
    Streamer(Device device, Stream stream, void* workspace, std::size_t workspace_bytes)
        : device_(device), stream_(stream), workspace_(workspace) {
        // A pool would keep its memory from one part to the next, beyond the limit.
        if (workspace == nullptr && workspace_bytes > 0) {
            own_workspace_ = Buffer(device, workspace_bytes);
            workspace_ = own_workspace_.data();
        }
    }

    void run(const DistanceKernel& kernel, const DistanceProblem& part) {
        DistanceProblem copy = as_streamed(part, device_);
        copy.x = x_.fetch(part.x, device_, stream_);
        copy.y = y_.fetch(part.y, device_, stream_);
        std::optional<Mirror> filter;
        if (part.filter && copy.filter) {
            Matrix values = part.filter->values;
            std::vector<std::uint8_t> bits;
            if (part.filter->in_bits) {
                bits = gather_bits(*part.filter, *copy.filter, part.n());
                values = packed(copy.filter->values, bits.data());
            }
            filter.emplace(values, device_).upload(stream_);
            copy.filter->values = filter->view();
        }
        std::vector<Mirror> outputs;
        copy.distances = outputs.emplace_back(part.distances, device_).view();
        if (part.indices) {
            copy.indices = outputs.emplace_back(*part.indices, device_).view();
        }
        kernel.run(oriented(copy), stream_, workspace_);
        for (const Mirror& output : outputs) {
            output.download(stream_);
        }
    }

private:
    Device device_;
    Stream stream_;
    void* workspace_;
    Buffer own_workspace_;
    ResidentRows x_;
    ResidentRows y_;
};

} // namespace

DistanceInParts::DistanceInParts(Partition partition, Kernels kernels, std::optional<Device> device)
    : Kernel(*kernels[0]), partition_(partition), kernels_(std::move(kernels)), device_(device) {
    for (const auto& kernel : kernels_) {
        workspace_bytes = std::max(workspace_bytes, kernel ? kernel->workspace_bytes : 0);
    }
}

void DistanceInParts::prepare() const {
    for (const auto& kernel : kernels_) {
        if (kernel) {
            kernel->prepare();
        }
    }
}

void DistanceInParts::run(const DistanceCall& call, Stream stream, void* workspace) const {
    prepare();
    const DistanceProblem& whole = call.problem;
    std::optional<Streamer> streamer;
    if (device_) {
        streamer.emplace(*device_, stream, workspace, workspace_bytes);
    }
    std::optional<NeighbourLists> lists;
    if (partition_.merges(whole)) {
        lists.emplace(whole);
    }
    const std::int64_t down = (whole.m() - 1) / partition_.rows + 1;
    const std::int64_t across = std::max<std::int64_t>(whole.n() - 1, 0) / partition_.columns + 1;
    // The larger operand changes in the outer loop, so that each of its parts is copied once.
    const bool y_is_outer = whole.n() >= whole.m();
    for (std::int64_t step = 0; step < down * across; ++step) {
        if (call.progress) {
            call.progress(static_cast<double>(step) / static_cast<double>(down * across));
        }
        const std::int64_t row = (y_is_outer ? step % down : step / across) * partition_.rows;
        const std::int64_t column = (y_is_outer ? step / down : step % across) * partition_.columns;
        DistanceProblem part = partition_.part(whole, row, column);
        const DistanceKernel& kernel = *kernels_.at(
            slot(row > 0 && part.m() < partition_.rows, column > 0 && part.n() < partition_.columns));
        if (lists) {
            lists->lend_outputs(part);
        }
        if (streamer) {
            streamer->run(kernel, part);
        } else {
            kernel.run(oriented(part), stream, workspace);
        }
        if (lists) {
            lists->merge(row, column);
        }
    }
    if (lists) {
        lists->write();
    }
    if (call.progress) {
        call.progress(1);
    }
}

} // namespace tilework::detail
