// Turns finished sums into keys with bounds on their errors, and those into distances or near columns.
#pragma once

#include "backend/cpu/distance/routines.hpp"
#include "backend/cpu/micro/vector.hpp"
#include "tilework/kernel/metric/terms.hpp"

namespace tilework::detail::cpu {

/// A bit for each lane of x that is below y's, or of which either is NaN.
template <class Isa, class T>
TW_INLINE std::uint64_t lanes_below(Vector<Isa, T> x, Vector<Isa, T> y) {
    if constexpr (requires { Isa::below(x, y); }) {
        return Isa::below(x, y);
    } else {
        using Bits = kernel::Choose<is_same<T, f32>, u32, std::uint64_t>;
        return [&]<int... Lane>(std::integer_sequence<int, Lane...>) __attribute__((always_inline)) {
            return sum_lanes<Bits, sizeof...(Lane)>(~as<Isa, Bits>(x >= y) &
                                                    Vector<Isa, Bits>{1U << Lane...});
        }(std::make_integer_sequence<int, lanes<Isa, T>>{});
    }
}

template <class Isa, class T, class Sum, KeyForm Form>
class Keys {
public:
    using V = Vector<Isa, T>;
    static constexpr KeyForm form = Form;

    struct Estimate {
        V key;
        V error;
    };

    TW_INLINE Keys(const Estimator& estimator, const SumsOfRow& row)
        : sums_(static_cast<const Sum*>(row.sums)), y_(static_cast<const Measure*>(row.y_measures)),
          multiple_(static_cast<T>(estimator.multiple)),
          relative_(broadcast<Isa>(static_cast<T>(estimator.relative_error))),
          absolute_(broadcast<Isa>(static_cast<T>(estimator.absolute_error))) {
        if constexpr (Form != KeyForm::total) {
            x_ = *static_cast<const Measure*>(row.x_measure);
        }
    }

    [[nodiscard]] TW_INLINE V sums(std::int64_t column) const {
        return __builtin_convertvector(load<Isa, Sum>(sums_ + column), V);
    }

    [[nodiscard]] TW_INLINE Estimate at(std::int64_t column) const {
        if constexpr (Form == KeyForm::total) {
            const V key = sums(column) * multiple_;
            return with_error(key, magnitudes<Isa, T>(key));
        } else if constexpr (Form == KeyForm::whole_squares) {
            const auto exact = x_ + y(column) - 2 * as<Isa, u32>(load<Isa, Sum>(sums_ + column));
            const V key = __builtin_convertvector(as<Isa, i32>(exact), V);
            return with_error(key, key);
        } else if constexpr (Form == KeyForm::squares) {
            const V size = x_ + y(column);
            return with_error(Isa::multiply_add(sums(column), broadcast<Isa, T>(-2), size), size);
        } else if constexpr (Form == KeyForm::angle) {
            const V one = broadcast<Isa, T>(1);
            return with_error(Isa::multiply_add(sums(column), -x_ * y(column), one), one);
        } else {
            return with_error(-sums(column), x_ * y(column));
        }
    }

private:
    using Measure = kernel::Choose<Form == KeyForm::whole_squares, u32, T>;

    [[nodiscard]] TW_INLINE Vector<Isa, Measure> y(std::int64_t column) const {
        return load<Isa, Measure>(y_ + column);
    }

    [[nodiscard]] TW_INLINE Estimate with_error(V key, V size) const {
        return {key, Isa::multiply_add(size, relative_, absolute_)};
    }

    const Sum* sums_;
    const Measure* y_;
    Measure x_ = 0;
    T multiple_;
    V relative_;
    V absolute_;
};

/// Gives `visit(keys)`, for the estimator's form and type of sums.
template <class Isa, class T, class Visit>
TW_INLINE bool with_keys(const Estimator& estimator, const SumsOfRow& row, Visit visit) {
    using enum KeyForm;
    const KeyForm form = estimator.form;
    if constexpr (is_same<T, f32>) {
        if (estimator.whole_sums) {
            return form == whole_squares ? visit(Keys<Isa, T, i32, whole_squares>(estimator, row))
                   : form == angle       ? visit(Keys<Isa, T, i32, angle>(estimator, row))
                                         : visit(Keys<Isa, T, i32, product>(estimator, row));
        }
    }
    return form == squares   ? visit(Keys<Isa, T, T, squares>(estimator, row))
           : form == angle   ? visit(Keys<Isa, T, T, angle>(estimator, row))
           : form == product ? visit(Keys<Isa, T, T, product>(estimator, row))
                             : visit(Keys<Isa, T, T, total>(estimator, row));
}

template <class Isa, class T>
void apply_ending(const Completion& completion, T* totals, std::int64_t count) {
    const auto k = static_cast<T>(completion.k);
    const auto p = static_cast<T>(completion.p);
    // `with_count` has no case for `none`, which is 0 and does nothing.
    with_count<static_cast<int>(kernel::Ending::root_of_complement)>(
        static_cast<int>(completion.ending), [&]<int Ending>() {
            for (std::int64_t start = 0; start < count; start += lanes<Isa, T>) {
                store(totals + start, each_lane<Isa, T>([&](int lane) __attribute__((always_inline)) {
                          return kernel::finish_total(kernel::Ending{Ending}, totals[start + lane], k, p);
                      }));
            }
        });
}

template <class Isa, class T>
bool complete_row(const Estimator& estimator, const Completion& completion, const SumsOfRow& row) {
    constexpr int width = lanes<Isa, T>;
    T* const values = static_cast<T*>(row.sums);
    const std::int64_t count = row.count;
    const auto tolerance = static_cast<T>(completion.tolerance);
    const bool any = with_keys<Isa, T>(estimator, row, [&]<class Estimates>(const Estimates keys) {
        constexpr KeyForm form = Estimates::form;
        std::uint64_t earlier = 0;
        std::uint64_t last = 0;
        for (std::int64_t start = 0; start < count; start += width) {
            if constexpr (form == KeyForm::squares || form == KeyForm::angle) {
                auto [key, error] = keys.at(start);
                const auto allowed = (key - error) * tolerance;
                earlier |= last;
                last = lanes_below<Isa, T>(allowed, error);
                if constexpr (form == KeyForm::angle) {
                    key = key < 2 ? key : broadcast<Isa, T>(2);
                }
                store(values + start, allowed >= error ? key : broadcast<Isa, T>(__builtin_nanf("")));
            } else if constexpr (form == KeyForm::whole_squares) {
                store(values + start, keys.at(start).key);
            } else {
                store(values + start, keys.sums(start));
            }
        }
        return (earlier | (last & ((2U << (count - 1) % width) - 1))) != 0;
    });
    apply_ending<Isa>(completion, values, count);
    return any;
}

template <class Isa, class T>
bool find_near(const Estimator& estimator, const SumsOfRow& row, f64 limit, NearRun& run) {
    constexpr int width = lanes<Isa, T>;
    constexpr int length = NearRun::length;
    const auto limits = broadcast<Isa>(static_cast<T>(limit));
    return with_keys<Isa, T>(estimator, row, [&](const auto keys) {
        for (std::int64_t first = run.first; first < row.count; first += length) {
            const auto count = lesser<std::int64_t>(length, row.count - first);
            // The bits of each vector enter at the top.
            std::uint64_t bits = 0;
            std::int64_t done = 0;
            for (; done < count; done += width) {
                const auto [key, error] = keys.at(first + done);
                bits = bits >> width | lanes_below<Isa, T>(key - error, limits) << (length - width);
            }
            if (bits <<= done - count; bits == 0) {
                continue;
            }
            using Wide = typename VectorOf<f64, width>::Type;
            for (std::int64_t start = 0; start < count; start += width) {
                const auto [key, error] = keys.at(first + start);
                store(run.lower + start, __builtin_convertvector(key - error, Wide));
                store(run.upper + start, __builtin_convertvector(key + error, Wide));
            }
            run.first = first;
            run.bits = bits >> (length - count);
            return true;
        }
        return false;
    });
}

} // namespace tilework::detail::cpu
