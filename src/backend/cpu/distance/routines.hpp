// What the distances need from the vector code of an instruction set, beyond the GEMM's routines.
#pragma once

#include <cstdint>

#include "backend/cpu/routines.hpp"
#include "tilework/kernel/metric/formula.hpp"

namespace tilework::detail::cpu {

inline constexpr int pairing_count = static_cast<int>(kernel::Pairing::relative_entropy) + 1;

/// How the sum s for two rows, whose measures are a and b, gives a key that rises with their distance, and
/// the size that the key's error is relative to.
enum class KeyForm : std::uint8_t {
    /// A multiple of s, of that size. There are no measures.
    total,
    /// −s, of size ab. Measures are norms.
    product,
    /// a + b − 2s, of size a + b. Measures are squared norms.
    squares,
    /// The same in i32, which is exact until the key is rounded.
    whole_squares,
    /// 1 − abs, of size 1. Measures are the reciprocals of norms.
    angle,
};

struct Estimator {
    KeyForm form = KeyForm::total;
    /// The sums are i32, and all else is f32.
    bool whole_sums = false;
    /// Of the `total` form.
    double multiple = 1;
    /// A key is off by at most `relative_error` times its size, and `absolute_error` more.
    double relative_error = 0;
    double absolute_error = 0;
};

/// The sums for one row of x and `count` rows of y. They and y's measures are padded to whole vectors.
struct SumsOfRow {
    void* sums = nullptr;
    std::int64_t count = 0;
    const void* x_measure = nullptr;
    const void* y_measures = nullptr;
};

/// What turns totals or keys into distances.
struct Completion {
    kernel::Ending ending = kernel::Ending::none;
    double k = 0;
    double p = 2;
    double tolerance = 0;
};

/// A run of columns, with a bit for each whose key may be below a limit, and the bounds of all their keys.
struct NearRun {
    static constexpr int length = 64;

    std::int64_t first = 0;
    std::uint64_t bits = 0;
    double lower[length];
    double upper[length];
};

/// The fields of a RowTransform for each of several rows, padded to whole vectors.
struct Transforms {
    void* mean = nullptr;
    void* rest_of_mean = nullptr;
    void* scale = nullptr;
};

/// For totals of one type.
struct TotalRoutines {
    /// By Pairing. The GEMM's own multipliers stand in for the first.
    Multiplier multipliers[pairing_count];

    /// The sum of each row's squares: exact for bytes, and else within `roundings_of_squares` roundings.
    void (*sum_squares)(const Matrix& rows, double* to) = nullptr;
    /// Maps values in place, with a transform for each of their rows or for each of their columns. The rows
    /// are contiguous and padded to whole vectors, and the padding may change.
    void (*map)(kernel::RowMap map, const Matrix& values, const Transforms& transforms,
                bool by_column) = nullptr;
    /// Turns sums into distances, in place. Where cancellation may have cost more than the tolerance it
    /// leaves NaN, and says whether it has.
    bool (*complete)(const Estimator& estimator, const Completion& completion,
                     const SumsOfRow& row) = nullptr;
    /// Moves `run` on from its `first` to the next that has a bit, if there is one. A NaN has its bit.
    bool (*find_near)(const Estimator& estimator, const SumsOfRow& row, double limit, NearRun& run) = nullptr;
};

/// Rows are read and summed in pieces of this many elements.
inline constexpr int piece_length = 1024;
inline constexpr int roundings_of_squares = 80;

struct Moments {
    double sum = 0;
    double squares = 0;
};

struct DistanceRoutines {
    TotalRoutines in_f32;
    TotalRoutines in_f64;

    /// Widens the piece of a row that starts at `column`, and pads it to a whole cache line with zeros.
    void (*read)(const Matrix& rows, std::int64_t row, std::int64_t column, double* to) = nullptr;
    /// Of the elements of a row, less `centre`.
    Moments (*moments)(const Matrix& rows, std::int64_t row, double centre) = nullptr;
    /// By Pairing: the total of two padded pieces.
    double (*totals[pairing_count])(const double* x, const double* y, std::int64_t count, double p) = {};
};

} // namespace tilework::detail::cpu
