// Distances between the rows of two matrices, and each row's nearest neighbours.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tilework/gemm.hpp"

namespace tilework {

/// Up to `russellrao`, these have SciPy's names and meanings. The last four have cuVS's meanings.
enum class Metric : std::uint8_t {
    euclidean,
    sqeuclidean,
    cosine,
    correlation,
    cityblock,
    chebyshev,
    minkowski,
    canberra,
    hamming,
    jensenshannon,
    russellrao,
    /// x · y. The nearest neighbour is the one with the largest.
    inner_product,
    /// √max(0, 1 − Σ √x √y)
    hellinger,
    /// ½ Σ x (ln x − ln y), where ln 0 counts as 0.
    kl_divergence,
    /// `jensenshannon` without first dividing each row by its sum.
    jensenshannon_unnormalised,
    /// (K − x · y) / K, whereas `russellrao` counts every number but 0 as 1.
    russellrao_product,
};

TILEWORK_API std::string_view name(Metric metric);

/// Takes the names above, SciPy's other names for them, and cuVS's, such as "L2Expanded". Case matters:
/// "JensenShannon" is cuVS's, and "jensenshannon" SciPy's.
TILEWORK_API Metric parse_metric(std::string_view text);

/// The rows of the data that a search may find: those whose bit or byte is not 0. Bits count from the
/// lowest of each byte, and lie in a contiguous tensor of u8 or i32.
struct Filter {
    enum class Kind : std::uint8_t {
        /// A vector with a bit for each row of the data.
        bitset,
        /// A bit for each query and row. In a vector, one query's bits follow another's without a gap. A
        /// matrix has a row for each query.
        bitmap,
        /// A u8 for each row, or a matrix of them with a row for each query. Any strides will do.
        mask,
    };

    Kind kind;
    Tensor values;
};

struct DistanceOptions {
    Metric metric = Metric::euclidean;
    /// Of `minkowski`: above 0, and infinity for `chebyshev`.
    double p = 2;
    /// Of products of f32. The error bound holds for `tf32x3` and `f32`, so `tf32` is refused.
    Precision precision = Precision::tf32x3;
    /// Only `knn` takes one.
    std::optional<Filter> filter = std::nullopt;

    /// As for GEMM. Host tensors go to a GPU a part at a time, so they may be larger than its memory.
    std::optional<Device> device = std::nullopt;
    std::string target = {};
    std::string kernel = {};
    /// The most of a GPU's memory that those parts and their workspace may take. 0 leaves it to the library.
    std::size_t device_memory = 0;
    /// With host tensors, it is called on the caller's thread with the share of the work that is done.
    std::function<void(double)> progress = nullptr;

    Stream stream = nullptr;
    Workspace workspace = {};
};

/// The type of the distances between rows of this type: f64 for f64, and else f32.
TILEWORK_API DType distance_dtype(DType rows);

/// d(i, j) is the distance from row i of x to row j of y. x is M×K, y is N×K, and both have one type of f16,
/// bf16, f32, f64, i8 and u8. d is M×N.
TILEWORK_API void pairwise_distance(const Tensor& x, const Tensor& y, const Tensor& d,
                                    const DistanceOptions& options = {});

/// Checks the call and chooses its kernel. It neither compiles nor runs that kernel.
TILEWORK_API Plan plan_pairwise_distance(const Tensor& x, const Tensor& y, const Tensor& d,
                                         const DistanceOptions& options = {});

/// For each query, the k nearest rows of the data, nearest first. `distances`, f32 or f64, and `indices`,
/// i64, have a row for each query and k columns. Ties go to the lower index, and NaN comes last. Where there
/// are too few rows, the index is −1 and the distance infinite, and negative for `inner_product`.
TILEWORK_API void knn(const Tensor& queries, const Tensor& data, const Tensor& distances,
                      const Tensor& indices, const DistanceOptions& options = {});

TILEWORK_API Plan plan_knn(const Tensor& queries, const Tensor& data, const Tensor& distances,
                           const Tensor& indices, const DistanceOptions& options = {});

/// These run `plan` on other tensors. Shapes, strides, types, alignment to 16 bytes, the metric and the kind
/// of filter must be those that it was made for.
TILEWORK_API void pairwise_distance(const Plan& plan, const Tensor& x, const Tensor& y, const Tensor& d,
                                    const DistanceOptions& options = {});
TILEWORK_API void knn(const Plan& plan, const Tensor& queries, const Tensor& data, const Tensor& distances,
                      const Tensor& indices, const DistanceOptions& options = {});

} // namespace tilework
