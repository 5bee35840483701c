// Where the attention loops keep their tiles in shared memory.
#pragma once

#include "tilework/kernel/attention/shape.hpp"
#include "tilework/kernel/isa/device.hpp"

namespace tilework::kernel {

template <AttentionShape shape>
struct AttentionPlaces {
    template <Side side>
    static TW_DEVICE SharedAddress resident() {
        return shared_memory() + (side == vo ? first_resident : 0);
    }

    template <Side side>
    static TW_DEVICE SharedAddress stream(int stage) {
        return shared_memory() + streams + (side == vo ? first_stream : 0) +
               static_cast<u32>(stage) * of_stage;
    }

    static TW_DEVICE SharedAddress statistics(int stage) {
        return stream<qk>(shape.stages) + static_cast<u32>(stage) * of_statistics;
    }

    static TW_DEVICE SharedAddress barriers() { return statistics(shape.stages); }

private:
    static constexpr u32 first_resident = shape.resident_bytes(qk);
    static constexpr u32 streams = first_resident + shape.resident_bytes(vo);
    static constexpr u32 first_stream = shape.stream_bytes(qk);
    static constexpr u32 of_stage = first_stream + shape.stream_bytes(vo);
    static constexpr u32 of_statistics = shape.statistics_bytes();
};

} // namespace tilework::kernel
