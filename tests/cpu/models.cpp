// Scalar models of AMX and VNNI, from Intel's descriptions, so that the packing and the loops around those
// instructions are tested on processors that lack them.
#include <cstdlib>
#include <cstring>

#include "backend/cpu/micro/tiles.hpp"
#include "cpu/job.hpp"

namespace tilework::cpu_test {
namespace {

using namespace detail::cpu;

template <class A, class B>
u32 add_products(u32 a_word, u32 b_word, u32 sum) {
    constexpr int depth = sizeof(u32) / sizeof(A);
    const auto a = kernel::bit_cast<std::array<A, depth>>(a_word);
    const auto b = kernel::bit_cast<std::array<B, depth>>(b_word);
    for (int k = 0; k < depth; ++k) {
        if constexpr (is_same<A, bf16>) {
            sum = kernel::bit_cast<u32>(kernel::bit_cast<f32>(sum) + to_f32(a[k]) * to_f32(b[k]));
        } else {
            sum += a[k] * b[k];
        }
    }
    return sum;
}

struct Tiles : TileShape {
    using Packing = Tiles;
    static constexpr int vector_bytes = 64;
    static constexpr int registers = 32;
    static inline thread_local u32 tiles[8][tile_size][tile_size];
    static inline thread_local bool configured = false;

    static void configure() { configured = true; }
    static void release() { configured = false; }

    template <int Tile>
    static void clear() {
        std::memset(tiles[Tile], 0, sizeof(tiles[Tile]));
    }

    template <int Tile>
    static void load(const u32* from, std::int64_t stride) {
        for (int row = 0; row < tile_size; ++row) {
            std::memcpy(tiles[Tile][row], from + row * stride, vector_bytes);
        }
    }

    template <int Tile>
    static void stream(const u32* from, std::int64_t stride) {
        load<Tile>(from, stride);
    }

    template <int Tile>
    static void store(u32* to, std::int64_t stride) {
        if (!configured) {
            std::abort();
        }
        for (int row = 0; row < tile_size; ++row) {
            std::memcpy(to + row * stride, tiles[Tile][row], vector_bytes);
        }
    }
};

template <class A, class B>
struct TileModel : Tiles {
    static constexpr const char* instruction = "a model of AMX";

    template <int Sums, int Left, int Right>
    static void multiply_add() {
        auto* const all = tiles;
        for (int row = 0; row < tile_size; ++row) {
            for (int k = 0; k < tile_size; ++k) {
                for (int column = 0; column < tile_size; ++column) {
                    u32& sum = all[Sums][row][column];
                    sum = add_products<A, B>(all[Left][row][k], all[Right][k][column], sum);
                }
            }
        }
    }
};

struct Vectors {
    static constexpr int vector_bytes = 16;
    static constexpr int registers = 16;
    static constexpr int tile_rows = 2;
    static constexpr int tile_vectors = 2;
};

template <class Byte>
struct ByteModel : Vectors {
    using Packing = Vectors;
    using A = Byte;
    using B = kernel::Choose<is_same<A, u8>, i8, u8>;
    static constexpr const char* instruction = "a model of VNNI";
    static constexpr double step_cycles = 0.5;

    template <class Words>
    [[gnu::noinline]] static Words multiply_add(Words a, Words b, Words sums) {
        for (int lane = 0; lane < lanes<Vectors, u32>; ++lane) {
            sums[lane] = add_products<A, B>(a[lane], b[lane], sums[lane]);
        }
        return sums;
    }
};

constexpr RoutineTable tile_model = {tile_multipliers<TileModel>};
constexpr RoutineTable byte_model = {byte_multipliers<ByteModel>};

} // namespace

const std::vector<InstructionSet>& sets_under_test() {
    static const std::vector<InstructionSet> sets = [] {
        std::vector all(instruction_sets().begin(), instruction_sets().end());
        all.push_back({"tile_model", true, &tile_model, &portable::routines});
        all.push_back({"byte_model", true, &byte_model, &portable::routines});
        return all;
    }();
    return sets;
}

} // namespace tilework::cpu_test
