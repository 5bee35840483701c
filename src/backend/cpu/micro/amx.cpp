// The tile instructions of AMX, for bf16 and bytes.
//
// They are in assembly because GCC's intrinsics take only literal register numbers, and in GCC 12 do not tell
// the compiler which memory they read.
#include "backend/cpu/micro/avx512.hpp"
#include "backend/cpu/micro/tiles.hpp"

namespace tilework::detail::cpu::amx {
namespace {

/// What ldtilecfg reads. Palette 1 has eight tiles, which all get the largest shape.
struct alignas(cache_line_bytes) Configuration {
    u8 palette = 1;
    u8 reserved[15] = {};
    u16 row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    u8 rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};

struct Tiles : Avx512Vectors, TileShape {
    using Packing = Tiles;
    using TileShape::tile_rows;
    using TileShape::tile_vectors;

    /// The configuration belongs to the thread, and another library may have changed it since the last call.
    static void configure() {
        static constexpr Configuration configuration;
        asm volatile("ldtilecfg %0" : : "m"(configuration));
    }

    /// Or the system would save 8 KiB of tiles whenever it switches threads.
    static void release() { asm volatile("tilerelease"); }

    template <int Tile>
    static TW_INLINE void clear() {
        asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
    }

    template <int Tile>
    static TW_INLINE void load(const u32* from, std::int64_t stride) {
        asm volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "i"(Tile) : "memory");
    }

    template <int Tile>
    static TW_INLINE void stream(const u32* from, std::int64_t stride) {
        asm volatile("tileloaddt1 (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "i"(Tile) : "memory");
    }

    template <int Tile>
    static TW_INLINE void store(void* to, std::int64_t stride) {
        asm volatile("tilestored %%tmm%c2, (%0,%1,4)" : : "r"(to), "r"(stride), "i"(Tile) : "memory");
    }
};

template <class A, class B>
struct Isa;

#define TILEWORK_TILE_INSTRUCTION(A, B, name)                                                                \
    template <>                                                                                              \
    struct Isa<A, B> : Tiles {                                                                               \
        static constexpr const char* instruction = #name;                                                    \
        template <int Sums, int Left, int Right>                                                             \
        static TW_INLINE void multiply_add() {                                                               \
            asm volatile(#name " %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));        \
        }                                                                                                    \
    }

TILEWORK_TILE_INSTRUCTION(bf16, bf16, tdpbf16ps);
TILEWORK_TILE_INSTRUCTION(i8, i8, tdpbssd);
TILEWORK_TILE_INSTRUCTION(i8, u8, tdpbsud);
TILEWORK_TILE_INSTRUCTION(u8, i8, tdpbusd);
TILEWORK_TILE_INSTRUCTION(u8, u8, tdpbuud);
#undef TILEWORK_TILE_INSTRUCTION

} // namespace

constinit const RoutineTable routines = {tile_multipliers<Isa>};

} // namespace tilework::detail::cpu::amx
