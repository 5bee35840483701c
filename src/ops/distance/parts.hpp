// Distances and neighbours of host tensors, a part at a time: to fit a GPU's memory, or to report progress.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "ops/distance/call.hpp"

namespace tilework::detail {

/// A part has so many rows of x and of y. The last along each may have fewer.
struct Partition {
    std::int64_t rows = 0;
    std::int64_t columns = 0;

    /// The part that starts there, in host memory. If it `merges`, its outputs are dense, with distances in
    /// f64, and have no address yet.
    [[nodiscard]] DistanceProblem part(const DistanceProblem& whole, std::int64_t row,
                                       std::int64_t column) const;

    /// Whether a query's neighbours come from several parts.
    [[nodiscard]] bool merges(const DistanceProblem& whole) const {
        return whole.indices && columns < whole.n();
    }
};

/// The part with the strides and alignment of its copy on the device, and no addresses. A filter's bits start
/// a byte for each query.
DistanceProblem as_streamed(DistanceProblem part, Device device);

class DistanceInParts final : public Kernel {
public:
    /// For a whole part, and for one with fewer rows, fewer columns, or both. Null where there is no such
    /// part.
    using Kernels = std::array<std::shared_ptr<const DistanceKernel>, 4>;

    static std::size_t slot(bool has_fewer_rows, bool has_fewer_columns) {
        return (has_fewer_rows ? 1U : 0U) + (has_fewer_columns ? 2U : 0U);
    }

    /// With a device, parts are copied to it.
    DistanceInParts(Partition partition, Kernels kernels, std::optional<Device> device);

    void prepare() const override;
    /// The launches of the first part.
    [[nodiscard]] std::vector<CompiledKernel> compile() const override { return kernels_[0]->compile(); }

    void run(const DistanceCall& call, Stream stream, void* workspace) const;

private:
    Partition partition_;
    Kernels kernels_;
    std::optional<Device> device_;
};

/// Cuts the call, and gives the offers for its first part. The best of them makes a DistanceInParts.
std::vector<Offer> offers_in_parts(const Request& request, const DistanceCall& call);

} // namespace tilework::detail
