// Softmax, layer norm and RMS norm: a team of threads reduces a row, and then writes it.
#pragma once

#include "tilework/kernel/epilogue/functions.hpp"
#include "tilework/kernel/epilogue/reductions.hpp"
#include "tilework/kernel/ops/row_arguments.hpp"
#include "tilework/kernel/tile/team_row.hpp"

namespace tilework::kernel {

/// `finish(result, column, input)` takes each run of the result, and what it was made from.
template <class Real, int size, class Row, class Finish>
TW_DEVICE void softmax_row(Team<size>& team, const Row& row, Finish finish) {
    const Real peak = reduced(team, row, -infinity<Real>(), Larger{});
    const auto powers = row.mapped([peak](Real x) {
        return exponential::exp_normal(isa::maximum(exponential::Constants<Real>::underflow, x - peak));
    });
    const Real share = 1 / reduced(team, powers, Real{0}, Plus{});
    powers.for_each([&](const auto& run, int column) {
        finish(run.mapped([&](Real x) { return x * share; }), column, run);
    });
}

/// The variance is taken about the mean, in a pass of its own, so that a large mean does not cancel it. The
/// mean counts from `origin`, one of the row's elements, so that its rounding is small beside their spread.
template <bool centres, class Real, int size, class Row, class Finish>
TW_DEVICE void norm_row(Team<size>& team, const Row& row, Real origin, Real columns, Real eps,
                        Finish finish) {
    Real mean = 0;
    if constexpr (centres) {
        mean = reduced(team, row.mapped([origin](Real x) { return x - origin; }), mean, Plus{}) / columns;
    }
    const auto centred = [origin, mean](Real x) { return centres ? x - origin - mean : x; };
    const auto squares = row.mapped([centred](Real x) { return centred(x) * centred(x); });
    const Real factor = kernel::rsqrt(reduced(team, squares, Real{0}, Plus{}) / columns + eps);
    row.for_each([&](const auto& run, int column) {
        finish(run.mapped([&](Real x) { return centred(x) * factor; }), column, run);
    });
}

/// Where one row of each tensor lies.
template <int axes>
class RowPlace {
public:
    TW_DEVICE RowPlace(const NormaliseArguments& arguments, i64 row) {
        TW_UNROLL
        for (int axis = 0; axis < axes; ++axis) {
            const i64 outer = axis + 1 < lesser(axes, arguments.axes) ? row / arguments.extents[axis] : 0;
            indices_[axis] = row - outer * arguments.extents[axis];
            row = outer;
        }
    }

    template <class T>
    [[nodiscard]] TW_DEVICE T* start(const RowView& view) const {
        i64 offset = 0;
        TW_UNROLL
        for (int axis = 0; axis < axes; ++axis) {
            offset += indices_[axis] * view.strides[axis];
        }
        return static_cast<T*>(view.data) + offset;
    }

private:
    i64 indices_[axes];
};

/// Weight and Bias are void if the call has none.
template <RowShape shape, class X, class Y, class Weight, class Bias>
TW_DEVICE void normalise_row(const NormaliseArguments& arguments, Team<shape.team>& team, i64 index) {
    using Real = Choose<is_same<X, f64>, f64, f32>;
    using Values = Run<Real, shape.run>;
    const auto at = [](auto* start, const RowView& view, int column) {
        return start + (shape.run > 1 ? i64{column} : column * view.column_stride);
    };
    // A team past the last row repeats it and stores nothing, so that all threads reduce together.
    const RowPlace<shape.axes> place(arguments, lesser(index, arguments.rows - 1));
    const auto read = [&, x = place.template start<const X>(arguments.x),
                       residual = place.template start<const X>(arguments.residual)](int column) {
        const Values values = Values::load(at(x, arguments.x, column));
        if constexpr (shape.has_residual) {
            return values.mapped([](Real own, Real added) { return cast<Real>(cast<X>(own + added)); },
                                 Values::load(at(residual, arguments.residual, column)));
        } else {
            return values;
        }
    };
    const auto scale = static_cast<Real>(
        arguments.scale_tensor == nullptr ? arguments.scale : load_global(arguments.scale_tensor));
    const auto finish = [&, y = place.template start<Y>(arguments.y),
                         sum = place.template start<X>(arguments.sum)](Values result, int column,
                                                                       const Values& input) {
        if constexpr (!is_same<Weight, void>) {
            const auto* weight = static_cast<const Weight*>(arguments.weight.data);
            result = result.mapped(multiply<Real>, Values::load(at(weight, arguments.weight, column)));
        }
        if constexpr (!is_same<Bias, void>) {
            const auto* bias = static_cast<const Bias*>(arguments.bias.data);
            result = result.mapped(add<Real>, Values::load(at(bias, arguments.bias, column)));
        }
        if (index < arguments.rows) {
            result.mapped([&](Real value) { return value * scale; }).store(at(y, arguments.y, column));
            if (shape.has_residual && arguments.sum.data != nullptr) {
                input.store(at(sum, arguments.sum, column));
            }
        }
    };
    const auto row = [&] {
        if constexpr (shape.held > 0) {
            return HeldRow<shape.team, shape.run, shape.held / shape.run, Real>(read, arguments.columns);
        } else {
            return StreamedRow<shape.team, shape.run, decltype(read)>{read, arguments.columns};
        }
    }();
    if constexpr (shape.function == RowFunction::softmax) {
        softmax_row<Real>(team, row, finish);
    } else {
        constexpr bool centres = shape.function == RowFunction::layer_norm;
        norm_row<centres>(team, row, centres ? read(0).values[0] : Real{0},
                          static_cast<Real>(arguments.columns), static_cast<Real>(arguments.eps), finish);
    }
}

template <RowShape shape, class X, class Y, class Weight, class Bias>
TW_DEVICE void normalise(const NormaliseArguments& arguments) {
    constexpr i64 teams = shape.threads() / shape.team;
    Team<shape.team> team;
    await_previous_kernel();
    for (i64 first = block_index() * teams; first < arguments.rows; first += block_count() * teams) {
        normalise_row<shape, X, Y, Weight, Bias>(arguments, team, first + thread_index() / shape.team);
    }
}

} // namespace tilework::kernel
