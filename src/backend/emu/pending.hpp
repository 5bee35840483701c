// The work that asynchronous instructions have begun and not yet finished.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "backend/emu/fault.hpp"
#include "backend/emu/ordering.hpp"

namespace tilework::detail::emu {

struct Thread;

/// One chunk on its way between the two memories. A load fills what is left of the chunk with zeros.
struct ChunkCopy {
    std::uint32_t shared;
    int global_bytes;
    std::byte* global;
};

/// Work that is committed in groups, and finished oldest first.
template <class Work>
class Groups {
public:
    void add(Work work) { items_.push_back({std::move(work), committed_}); }
    void commit() { ++committed_; }
    [[nodiscard]] bool empty() const { return items_.empty(); }

    /// Calls `finish` with the work of all committed groups but the latest `pending`.
    template <class Finish>
    void wait(int pending, Finish finish) {
        auto item = items_.begin();
        for (; item != items_.end() && item->group < committed_ - pending; ++item) {
            finish(item->work);
        }
        items_.erase(items_.begin(), item);
    }

private:
    struct Item {
        Work work;
        std::int64_t group;
    };

    std::vector<Item> items_;
    std::int64_t committed_ = 0;
};

/// An mbarrier.
struct Barrier {
    Agent agent;
    Agent initializer;
    Time initialized_at;
    int arrivals;
    int missing_arrivals = arrivals;
    /// Negative while loads land ahead of the arrival that announces them.
    std::int64_t missing_bytes = 0;
    std::int64_t phase = 0;

    /// Other blocks may use it after a fence by its initializer and then a cluster's barrier.
    enum class Reach : std::uint8_t { block, published, cluster } reach = Reach::block;
    /// The block must not exit before it has waited for the last phase that another block arrived in.
    std::int64_t phases_with_visitors = 0;
    std::int64_t phases_awaited = 0;

    Clock gathered = {};
    /// `gathered` at the end of the last phase.
    std::shared_ptr<const Clock> completed = std::make_shared<Clock>();
    std::vector<Thread*> waiters = {};
};

/// A box that TMA is loading into one block.
struct BoxLoad {
    Barrier* barrier;
    std::vector<ChunkCopy> chunks;
    Witness issuer;
    bool rounds_to_tf32;
};

/// A warp's registers that wgmma is writing.
struct PendingAccumulator {
    /// Of each lane.
    std::vector<float*> registers;
    int columns;
    /// The warp's 16 rows, one after another.
    std::vector<float> sums;
    int products = 0;
};

struct PendingProduct {
    /// Lane 0's, which identify the accumulator.
    const float* registers;
    std::vector<std::uint32_t> chunks;
};

struct WgmmaState {
    Groups<PendingProduct> products;
    std::vector<PendingAccumulator> accumulators;
    bool has_fenced = false;
    /// The accumulators that went back to the lanes since the last fence.
    std::vector<const float*> unfenced;
};

} // namespace tilework::detail::emu
