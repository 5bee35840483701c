// Instantiates the vector code for an instruction set that can run every product.
#pragma once

#include <concepts>

#include "backend/cpu/micro/elementwise.hpp"
#include "backend/cpu/micro/keys.hpp"
#include "backend/cpu/micro/multipliers.hpp"
#include "backend/cpu/micro/narrow_dot.hpp"
#include "backend/cpu/micro/pairings.hpp"
#include "backend/cpu/micro/reduce.hpp"
#include "backend/cpu/micro/row_measures.hpp"
#include "backend/cpu/micro/softmax.hpp"
#include "backend/cpu/micro/stencil.hpp"

namespace tilework::detail::cpu {

/// A set may also have `widen`, which loads a vector of f32 from f16 or bf16, `extend`, which loads a
/// vector of i32 from i8, u8 or u16, and `below`, for `lanes_below`.
template <class Isa>
concept VectorUnit = requires(Vector<Isa, f32> x, Vector<Isa, f64> y) {
    { Isa::multiply_add(x, x, x) } -> std::convertible_to<Vector<Isa, f32>>;
    { Isa::multiply_add(y, y, y) } -> std::convertible_to<Vector<Isa, f64>>;
};

template <class Isa, class T>
consteval Arithmetic make_arithmetic() {
    Arithmetic arithmetic{.dtype = dtype_of<T>,
                          .element_bytes = sizeof(T),
                          .lanes = lanes<Isa, T>,
                          .load = load_matrix<Isa, T>,
                          .store = store_rounded<Isa, T>};
    if constexpr (is_same<T, i32>) {
        arithmetic.apply = add_wrapping<Isa>;
    } else {
        arithmetic.apply = apply<Isa, T>;
        arithmetic.reduce = reduce<Isa, T>;
        arithmetic.apply_stencil = apply_stencil<Isa, T>;
        arithmetic.find_peak = find_peak<Isa, T>;
        arithmetic.weigh_scores = weigh_scores<Isa, T>;
    }
    return arithmetic;
}

template <class Isa>
consteval Multiplier make_f32_multiplier() {
    Multiplier multiplier = make_multiplier<Isa, f32>(WordType::f32);
    multiplier.narrow_dot = {multiplier.dot.rows, multiplier.dot.columns, multiply_narrow_dot<Isa>};
    return multiplier;
}

template <class Isa, class T, int... Operation>
consteval TotalRoutines make_total_routines(std::integer_sequence<int, Operation...> /*pairings*/) {
    return {.multipliers = {make_paired_multiplier<Isa, T, Pairing{Operation}>()...},
            .sum_squares = sum_squares<Isa, T>,
            .map = map_rows<Isa, T>,
            .complete = complete_row<Isa, T>,
            .find_near = find_near<Isa, T>};
}

template <class Isa, int... Operation>
consteval DistanceRoutines make_distance_routines(std::integer_sequence<int, Operation...> pairings) {
    return {.in_f32 = make_total_routines<Isa, f32>(pairings),
            .in_f64 = make_total_routines<Isa, f64>(pairings),
            .read = read_piece<Isa>,
            .moments = find_moments<Isa>,
            .totals = {total_of_pieces<Isa, Pairing{Operation}>...}};
}

/// `Pairs` multiplies pairs of i16. Bytes are widened to those, since the instructions that multiply pairs of
/// bytes saturate.
template <VectorUnit Isa, class Pairs>
struct CompleteSet {
    static constexpr Multiplier multipliers[] = {make_f32_multiplier<Isa>(),
                                                 make_multiplier<Isa, f64>(WordType::f64),
                                                 make_multiplier<Pairs, u32, i16>(WordType::i16)};
    static constexpr Arithmetic arithmetic[] = {make_arithmetic<Isa, f32>(), make_arithmetic<Isa, f64>(),
                                                make_arithmetic<Isa, i32>()};
    static constexpr DistanceRoutines distances =
        make_distance_routines<Isa>(std::make_integer_sequence<int, pairing_count>{});
    static constexpr RoutineTable table = {multipliers, arithmetic, &distances};
};

} // namespace tilework::detail::cpu
