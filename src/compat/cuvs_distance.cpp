// cuVS's pairwise distances and brute-force search, over the C API.
#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "compat/cuvs_core.hpp"
#include "compat/cuvs_tensors.hpp"

namespace tilework::detail::cuvs {

/// `cuvsBruteForceIndex`.
struct Index {
    std::uintptr_t dataset = 0;
    tilework_dtype dtype = {};
};

/// `cuvsFilter`.
struct SearchFilter {
    std::uintptr_t tensor;
    int type;
};

namespace {

/// By `cuvsDistanceType`. The others have no dense pairwise form in cuVS.
constexpr auto metric_names = std::to_array<const char*>(
    {"L2Expanded", "L2SqrtExpanded", "CosineExpanded", "L1", "L2Unexpanded", "L2SqrtUnexpanded",
     "InnerProduct", "Linf", "Canberra", "LpUnexpanded", "CorrelationExpanded", nullptr, "HellingerExpanded",
     nullptr, nullptr, "JensenShannon", "HammingUnexpanded", "KLDivergence", "RusselRaoExpanded"});

/// By `cuvsFilterType`.
constexpr auto filter_kinds = std::to_array<const char*>({nullptr, "bitset", "bitmap"});

void check(tilework_status status) {
    if (status != TILEWORK_OK) {
        throw Error(tilework_last_error());
    }
}

tilework_distance_options options_for(int metric, float metric_arg) {
    const auto number = static_cast<std::size_t>(metric);
    if (number >= metric_names.size() || metric_names[number] == nullptr) {
        throw Unsupported(text("the metric is ", metric, "; it must be from 0 to 10, 12, or from 15 to 18"));
    }
    tilework_distance_options options;
    check(tilework_distance_options_init(&options, sizeof options));
    options.metric = metric_names[number];
    options.p = metric_arg;
    return options;
}

/// The rows of an index. As in cuVS, row-major ones on a GPU stay the caller's, and others are copied.
class Dataset {
public:
    Dataset(tilework_tensor rows, const tilework_distance_options& options, Stream stream)
        : options_(options) {
        if (rows.ndim != 2) {
            throw InvalidArgument(text("the dataset has an ndim of ", rows.ndim, "; it must be a matrix"));
        }
        device_ = place({&rows}, stream);
        std::copy_n(&required(rows.shape, "the dataset's shape"), 2, shape_.begin());
        strides_ = rows.strides == nullptr ? std::array<std::int64_t, 2>{shape_[1], 1}
                                           : std::array{rows.strides[0], rows.strides[1]};
        rows_ = rows;
        rows_.shape = shape_.data();
        rows_.strides = strides_.data();
        check_searchable();
        if (device_.kind == DeviceKind::cpu || strides_[1] != 1) {
            own_ = copy_to(device_, stream);
            rows_.data = first_element(own_);
        }
    }

    [[nodiscard]] const tilework_distance_options& options() const { return options_; }

    [[nodiscard]] const tilework_tensor& rows() const { return rows_; }

    /// Where the queries are. Host rows go to a GPU at its first search, and stay there.
    tilework_tensor rows_for(const tilework_tensor& queries, Device device, Stream stream) {
        tilework_tensor rows = rows_;
        if (device_.kind == DeviceKind::cpu && device.kind != DeviceKind::cpu) {
            const std::scoped_lock lock(lock_);
            Buffer& copy = on_gpus_[device.index];
            if (copy.data() == nullptr) {
                copy = copy_to(device, stream);
            }
            rows.data = first_element(copy);
            rows.device = queries.device;
        }
        return rows;
    }

private:
    /// A search with no queries makes every check of the rows and the metric.
    void check_searchable() const {
        const std::array<std::int64_t, 2> no_rows = {0, shape_[1]};
        const auto empty = [&](tilework_dtype dtype) {
            return tilework_tensor{nullptr, rows_.device, 2, dtype, no_rows.data(), nullptr, 0};
        };
        const tilework_tensor queries = empty(rows_.dtype);
        const tilework_tensor distances = empty({TILEWORK_FLOAT, 32, 1});
        const tilework_tensor indices = empty({TILEWORK_INT, 64, 1});
        check(tilework_knn(&queries, &rows_, &distances, &indices, &options_));
    }

    /// How far the elements reach before the first, for a direction of -1, or after it, for 1. In bytes.
    [[nodiscard]] std::size_t reach(int direction) const {
        std::int64_t elements = 0;
        for (std::size_t axis = 0; axis < 2 && shape_[0] > 0 && shape_[1] > 0; ++axis) {
            elements += std::max<std::int64_t>((shape_[axis] - 1) * strides_[axis] * direction, 0);
        }
        return static_cast<std::size_t>(elements) * rows_.dtype.bits / 8;
    }

    [[nodiscard]] Buffer copy_to(Device device, Stream stream) const {
        const bool is_empty = shape_[0] == 0 || shape_[1] == 0;
        Buffer copy(device, is_empty ? 0 : reach(-1) + reach(1) + rows_.dtype.bits / 8U);
        copy.upload(static_cast<std::byte*>(rows_.data) - reach(-1), copy.size(), 0, stream);
        return copy;
    }

    [[nodiscard]] void* first_element(const Buffer& copy) const {
        return static_cast<std::byte*>(copy.data()) + reach(-1);
    }

    tilework_distance_options options_;
    Device device_;
    std::array<std::int64_t, 2> shape_{};
    std::array<std::int64_t, 2> strides_{};
    tilework_tensor rows_{};
    Buffer own_;
    std::mutex lock_;
    std::map<int, Buffer> on_gpus_;
};

} // namespace

// NOLINTBEGIN(readability-identifier-naming): cuVS names them.

TILEWORK_CUVS_ENTRY Status cuvsPairwiseDistance(Resources resources, const ManagedTensor* x_tensor,
                                                const ManagedTensor* y_tensor,
                                                const ManagedTensor* distances_tensor, int metric,
                                                float metric_arg) {
    return guarded(__func__, [&] {
        tilework_distance_options options = options_for(metric, metric_arg);
        options.stream = stream_of(resources);
        tilework_tensor x = read_tensor(x_tensor, "x");
        tilework_tensor y = read_tensor(y_tensor, "y");
        tilework_tensor distances = read_tensor(distances_tensor, "dist");
        place({&x, &y, &distances}, options.stream);
        check(tilework_pairwise_distance(&x, &y, &distances, &options));
    });
}

TILEWORK_CUVS_ENTRY Status cuvsBruteForceIndexCreate(Index** index) {
    return guarded(__func__, [&] {
        Index*& handle = required(index, "index");
        handle = new Index;
    });
}

TILEWORK_CUVS_ENTRY Status cuvsBruteForceIndexDestroy(Index* index) {
    return guarded(__func__, [&] {
        delete pointer_of<Dataset>(required(index, "index").dataset);
        delete index;
    });
}

TILEWORK_CUVS_ENTRY Status cuvsBruteForceBuild(Resources resources, const ManagedTensor* dataset, int metric,
                                               float metric_arg, Index* index) {
    return guarded(__func__, [&] {
        Index& built = required(index, "index");
        const tilework_tensor rows = read_tensor(dataset, "dataset");
        auto fresh = std::make_unique<Dataset>(rows, options_for(metric, metric_arg), stream_of(resources));
        delete pointer_of<Dataset>(built.dataset);
        built = {reinterpret_cast<std::uintptr_t>(fresh.release()), rows.dtype};
    });
}

TILEWORK_CUVS_ENTRY Status cuvsBruteForceSearch(Resources resources, const Index* index,
                                                const ManagedTensor* queries_tensor,
                                                const ManagedTensor* neighbors_tensor,
                                                const ManagedTensor* distances_tensor, SearchFilter filter) {
    return guarded(__func__, [&] {
        auto* const dataset = pointer_of<Dataset>(required(index, "index").dataset);
        if (dataset == nullptr) {
            throw InvalidArgument("the index is empty; call cuvsBruteForceBuild first");
        }
        if (filter.type < 0 || filter.type >= std::ssize(filter_kinds)) {
            throw Unsupported(
                text("the filter's type is ", filter.type, "; it must be NO_FILTER, BITSET or BITMAP"));
        }
        tilework_distance_options options = dataset->options();
        options.stream = stream_of(resources);
        options.filter_kind = filter_kinds[static_cast<std::size_t>(filter.type)];
        tilework_tensor words{};
        if (options.filter_kind != nullptr) {
            words = read_tensor(pointer_of<ManagedTensor>(filter.tensor), "the filter's addr");
            options.filter = &words;
        }
        tilework_tensor queries = read_tensor(queries_tensor, "queries");
        tilework_tensor neighbors = read_tensor(neighbors_tensor, "neighbors");
        tilework_tensor distances = read_tensor(distances_tensor, "distances");
        tilework_tensor rows = dataset->rows();
        const Device device = place({&queries, &neighbors, &distances, &words, &rows}, options.stream);
        rows = dataset->rows_for(queries, device, options.stream);
        check(tilework_knn(&queries, &rows, &distances, &neighbors, &options));
    });
}

// NOLINTEND(readability-identifier-naming)

} // namespace tilework::detail::cuvs
