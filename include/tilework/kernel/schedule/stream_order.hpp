// Stream-K: the tiles of a last, partial wave are shared evenly among all workers, by blocks of K.
#pragma once

#include "tilework/kernel/schedule/tile_order.hpp"

namespace tilework::kernel {

/// The shared tiles' blocks of K make one stream, of which each worker takes a stretch. It parks a sum for
/// each tile that its stretch touches, and a second kernel adds those in order. No worker waits for another.
class StreamOrder {
public:
    /// `tiles` has no splits, and is not a multiple of `workers`. The stream has fewer than 2³¹ blocks.
    TW_INLINE constexpr StreamOrder(const TileOrder& tiles, int k_blocks, int workers, void* parking)
        : tiles_(tiles), parking_(parking), whole_(tiles.size() / workers * workers), k_blocks_(k_blocks),
          stream_workers_(lesser(workers, shared_tiles() * k_blocks)),
          share_(shared_tiles() * k_blocks / stream_workers_),
          longer_(shared_tiles() * k_blocks % stream_workers_) {}

    [[nodiscard]] TW_INLINE constexpr const TileOrder& tiles() const { return tiles_; }
    [[nodiscard]] TW_INLINE constexpr int whole_tiles() const { return whole_; }
    [[nodiscard]] TW_INLINE constexpr int shared_tiles() const { return tiles_.size() - whole_; }

    /// Has a row-major tile in each slot. Both the tile and the worker only grow along the stream, so their
    /// sum numbers the slots.
    [[nodiscard]] TW_INLINE constexpr void* parking() const { return parking_; }
    [[nodiscard]] TW_INLINE constexpr int slots() const { return shared_tiles() + stream_workers_ - 1; }
    [[nodiscard]] TW_INLINE constexpr int slot_elements() const {
        return tiles_.tile().row * tiles_.tile().column;
    }

    /// Where the worker's stretch starts, and the one before it ends.
    [[nodiscard]] TW_INLINE constexpr int start_of(int worker) const {
        return lesser(worker, stream_workers_) * share_ + lesser(worker, longer_);
    }

    /// The worker's part of the tile in which block `first` of the stream lies.
    [[nodiscard]] TW_INLINE constexpr Work part(int worker, int first) const {
        const auto [tile, k] = k_blocks_.divide(first);
        Work work = tiles_.at(whole_ + tile);
        work.k_begin = k;
        work.k_end = lesser(k_blocks_.value(), k + start_of(worker + 1) - first);
        work.is_part = true;
        work.parked = static_cast<i64>(tile + worker) * slot_elements() -
                      static_cast<i64>(work.origin.row) * tiles_.tile().column - work.origin.column;
        return work;
    }

    /// The first slot of a shared tile, and its last.
    [[nodiscard]] TW_INLINE constexpr int first_slot(int tile) const {
        return tile + worker_of(tile * k_blocks_.value());
    }
    [[nodiscard]] TW_INLINE constexpr int last_slot(int tile) const {
        return tile + worker_of((tile + 1) * k_blocks_.value() - 1);
    }

private:
    [[nodiscard]] TW_INLINE constexpr int worker_of(int block) const {
        return block < start_of(longer_) ? block / (share_ + 1) : (block - longer_) / share_;
    }

    TileOrder tiles_;
    void* parking_;
    int whole_;
    Divisor k_blocks_;
    /// Those that get a stretch. It has `share_` blocks, and one more for the first `longer_`.
    int stream_workers_;
    int share_;
    int longer_;
};

} // namespace tilework::kernel
