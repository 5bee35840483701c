// The vector code for any processor. The compiler maps 16-byte vectors to SSE2, NEON or scalars.
#include "backend/cpu/micro/table.hpp"

namespace tilework::detail::cpu::portable {
namespace {

struct Isa {
    static constexpr const char* instruction = "128-bit multiply and add";
    static constexpr double step_cycles = 0.5;
    static constexpr int vector_bytes = 16;
    static constexpr int registers = 16;
    // Without a fused instruction, products need registers of their own.
    static constexpr int tile_rows = 4;
    static constexpr int tile_vectors = 2;

    template <class V>
    static TW_INLINE V multiply_add(V x, V y, V z) {
        return x * y + z;
    }
};

} // namespace

constinit const RoutineTable routines = CompleteSet<Isa, PlainPairs<Isa>>::table;

} // namespace tilework::detail::cpu::portable
