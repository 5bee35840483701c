// An epilogue: one function of the accumulator and its operands, feeding a sink.
#pragma once

#include "tilework/kernel/epilogue/operands.hpp"
#include "tilework/kernel/schedule/work.hpp"

namespace tilework::kernel {

/// Takes one warp's results. It begins with its constructor, gets each piece through `tile(values, origin,
/// work)`, and may keep state until `end`. Elements outside the output, or past `work.end`, hold anything: a
/// sink must drop them.
template <class S>
concept Sink = requires(S sink, const typename S::Arguments& arguments, SharedAddress shared) {
    S::shared_bytes;
    S(arguments, shared);
    sink.end();
};

/// A sink with a `begin` is told of each tile before its pieces, with the origin of the warp's first.
template <Sink S>
TW_DEVICE void begin_tile(S& sink, [[maybe_unused]] Coordinate origin, [[maybe_unused]] const Work& work) {
    if constexpr (requires { sink.begin(origin, work); }) {
        sink.begin(origin, work);
    }
}

/// The operand that is argument `index` of the function after the accumulator, read as `Reader` does.
template <int index, class Reader>
struct Operand : Reader {
    static constexpr int position = index;
};

struct EpilogueShape {
    /// The accumulator's.
    Layout layout;
    /// How many warps of the block run the epilogue.
    int warps;
    int piece_registers;
    /// A loop over the pieces copies each one, but keeps a long function's code, and its compilation, short.
    bool unrolled;
    /// The function takes two accumulators, one from each half of the warp's tile along `pairs`.
    bool gated = false;
    Axis pairs = Axis::column;
    /// That of the staged operands.
    int staged_columns = usual_staged_columns;
};

/// What a function takes its arguments in: f32, unless it names another type `Real`.
template <class Function>
struct RealOf {
    using Type = f32;
};

template <class Function>
    requires requires { typename Function::Real; }
struct RealOf<Function> {
    using Type = typename Function::Real;
};

/// Each warp works alone on its share of the accumulator.
template <EpilogueShape shape, class Function, Sink Output, class... Operands>
class Epilogue {
public:
    using Views =
        Array<Choose<(false || ... || Folded<Operands>), FoldedView, MatrixView>, sizeof...(Operands)>;
    static constexpr int shared_bytes = shape.warps * (Output::shared_bytes + ... + Operands::shared_bytes);

    /// Uses the first `shared_bytes` of the block's shared memory. The sinks' come first, for their
    /// alignment.
    TW_DEVICE Epilogue(const Function& function, const Views& views, const typename Output::Arguments& output,
                       int warp)
        : function_(function), views_(views),
          sink_(output, shared_memory() + static_cast<u32>(warp * Output::shared_bytes)),
          staged_(shared_memory() +
                  static_cast<u32>(shape.warps * Output::shared_bytes + warp * staged_bytes)),
          warp_(warp) {}

    /// Starts to fetch the tile's first operands. Call it before the product that `tile` will get.
    TW_DEVICE void begin(const Work& work) {
        begin_tile(sink_, place(work, 0).origin, work);
        TW_UNROLL
        for (int index = 0; index < pieces_in_flight; ++index) {
            fetch(work, index);
        }
    }

    template <class Sum>
    TW_DEVICE void tile(const Tile<Sum, shape.layout>& accumulator, const Work& work) {
        if constexpr (shape.gated) {
            finish_pieces(work, accumulator.template half<shape.pairs>(0),
                          accumulator.template half<shape.pairs>(1));
        } else {
            finish_pieces(work, accumulator);
        }
    }

    TW_DEVICE void end() { sink_.end(); }

private:
    using Real = typename RealOf<Function>::Type;
    static constexpr Layout output_layout = shape.gated ? shape.layout.halved(shape.pairs) : shape.layout;
    static constexpr Layout piece = output_layout.piece(shape.piece_registers);
    static constexpr int pieces = output_layout.registers.size() / shape.piece_registers;
    static constexpr int pieces_in_flight =
        lesser(pieces, greater(shape.staged_columns / piece.shape().column, 1));
    static constexpr int staged_bytes = (0 + ... + Operands::shared_bytes);

    /// Operands are read a few registers at a time, or several of them would not fit beside the accumulator.
    static constexpr int part_registers = lesser(shape.piece_registers, fragment_registers);
    static constexpr Layout part = piece.piece(part_registers);

    [[nodiscard]] TW_DEVICE PiecePlace place(const Work& work, int index) const {
        constexpr Layout layout = output_layout;
        return {work.origin + layout.at(index * shape.piece_registers, 0, warp_), index % pieces_in_flight,
                work.batch};
    }

    template <class Wanted>
    [[nodiscard]] TW_DEVICE SharedAddress shared_of() const {
        constexpr int before =
            (0 + ... + (Operands::position < Wanted::position ? Operands::shared_bytes : 0));
        return staged_ + before;
    }

    /// Past the last piece the group is empty, which keeps the count of groups in flight constant.
    TW_DEVICE void fetch(const Work& work, int index) const {
        if constexpr (staged_bytes > 0) {
            if (index < pieces) {
                (Operands::template fetch<piece>(views_.values[Operands::position], shared_of<Operands>(),
                                                 place(work, index)),
                 ...);
            }
            commit_async_copies();
        }
    }

    template <class... Tiles>
    TW_DEVICE void finish_pieces(const Work& work, const Tiles&... tiles) {
        if constexpr (shape.unrolled) {
            TW_UNROLL
            for (int index = 0; index < pieces; ++index) {
                finish_piece(work, index, tiles.template piece<shape.piece_registers>(index)...);
            }
        } else {
            TW_NO_UNROLL
            for (int index = 0; index < pieces; ++index) {
                finish_piece(work, index, tiles.template piece<shape.piece_registers>(index)...);
            }
        }
    }

    template <class... Sums>
    TW_DEVICE void finish_piece(const Work& work, int index, const Sums&... sums) {
        constexpr Digits registers = piece.registers;
        const PiecePlace here = place(work, index);
        Tile<decltype(function_(cast<Real>(sums.values[0])..., Real{Operands::position}...)), piece> results;
        const auto apply = [&](int first, const auto&... operands) {
            TW_UNROLL
            for (int i = 0; i < part_registers; ++i) {
                results.values[first + i] =
                    function_(cast<Real>(sums.values[first + i])..., operands.values[i]...);
            }
        };
        if constexpr (staged_bytes > 0) {
            wait_for_async_copies<pieces_in_flight - 1>();
            synchronize_warp();
        }
        TW_UNROLL
        for (int first = 0; first < results.size; first += part_registers) {
            [[maybe_unused]] const Coordinate within = registers.at(first);
            apply(first, Operands::template read<Real, piece, part>(views_.values[Operands::position],
                                                                    shared_of<Operands>(), here, within)...);
        }
        sink_.tile(results, here.origin, work);
        if constexpr (staged_bytes > 0) {
            // Every lane must have read the slot before it is filled again.
            synchronize_warp();
            fetch(work, index + pieces_in_flight);
        }
    }

    const Function& function_;
    const Views& views_;
    Output sink_;
    SharedAddress staged_;
    int warp_;
};

} // namespace tilework::kernel
