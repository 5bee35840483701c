// One operand's block of K in shared memory: where its elements lie, and how a warp reads them as fragments.
#pragma once

#include "tilework/kernel/isa/device.hpp"
#include "tilework/kernel/loop/fragment_shape.hpp"
#include "tilework/kernel/tile/packed.hpp"

namespace tilework::kernel {

/// Permutes the parts of each row, by `part_bytes` more for every `rows` rows, to spread what one access
/// touches over the banks. By default that is a column of 16-byte chunks.
struct Swizzle {
    int part_bytes = 0;
    int rows = 1;
};

/// `extent` rows of A or columns of B. Places count as M×K or N×K.
template <class T, FragmentShape shape, int extent, Major major, Swizzle swizzle>
struct OperandStage {
    static constexpr int bytes = extent * shape.depth * bits_of<T> / 8;

    SharedAddress start;

    /// Of `varying + constant`, which must have no bit in common. Taken apart like this, constants that
    /// differ only by whole lines of the banks share one register.
    [[nodiscard]] TW_DEVICE SharedAddress at(Coordinate varying, Coordinate constant) const {
        const u32 fixed = offset_of(constant);
        return start + (offset_of(varying) ^ (fixed & permuted_bits)) + (fixed & ~permuted_bits);
    }

    /// This lane's share, as type To, of the atom's operand that lies `offset` past the warp's first row or
    /// column, `first`. `offset` is a constant.
    template <class To, Layout layout>
    [[nodiscard]] TW_DEVICE auto read(int first, Coordinate offset) const {
        constexpr Digits registers = layout.registers;
        constexpr int count = registers.size();
        if constexpr (suits_ldmatrix && sizeof(To) == sizeof(T)) {
            const int lane = lane_index();
            const Coordinate row =
                Coordinate{first, 0} + registers.at(lane / 8 * (count / 4)) + as_stored<major>({lane % 8, 0});
            return transform<To, T, count>(load_matrices<major == Major::mn>(at(row, offset)));
        } else {
            // Transforming the least that fills a word spares packing narrow parts only to unpack them.
            constexpr int group = greater(run_of(layout), word_bits / bits_of<To>);
            constexpr int words = group * bits_of<To> / word_bits;
            constexpr Digits lanes = layout.lanes;
            const Coordinate corner = Coordinate{first, 0} + lanes.at(lane_index());
            Packed<To, count> fragment;
            TW_UNROLL
            for (int i = 0; i < count / group; ++i) {
                const auto part = transform<To, T, group>(gather<layout, group>(corner, offset, i * group));
                TW_UNROLL
                for (int j = 0; j < words; ++j) {
                    fragment.values[i * words + j] = part.values[j];
                }
            }
            return fragment;
        }
    }

private:
    static constexpr int bits = bits_of<T>;
    static constexpr int pitch = (major == Major::mn ? extent : shape.depth) * bits / 8;
    static constexpr int line_bytes = 128;
    static constexpr u32 permuted_bits = line_bytes - greater(swizzle.part_bytes, vector_bytes);

    /// It moves rows of 16 bytes whatever they hold, but transposes only 16-bit elements.
    static constexpr bool suits_ldmatrix = shape.instruction == Instruction::mma_sync &&
                                           (major == Major::k ? bits >= 8 && bits <= 32 : bits == 16);

    static TW_DEVICE u32 offset_of(Coordinate place) {
        const Coordinate stored = as_stored<major>(place);
        const int column_bytes = static_cast<int>(static_cast<u32>(stored.column) * bits / 8);
        if constexpr (swizzle.part_bytes == 0) {
            constexpr SharedLayout layout{pitch, this_target.shared_memory_banks};
            return layout.offset(stored.row, column_bytes);
        } else {
            constexpr u32 parts = greater(lesser(pitch, line_bytes) / swizzle.part_bytes, 1);
            constexpr u32 rows = swizzle.rows;
            constexpr u32 part_bytes = swizzle.part_bytes;
            return static_cast<u32>(stored.row * pitch + column_bytes) ^
                   static_cast<u32>(stored.row) / rows % parts * part_bytes;
        }
    }

    /// How many consecutive registers one load can fill.
    static TW_INLINE constexpr int run_of(const Layout& layout) {
        const Digit fastest = layout.registers.digits[0];
        const bool contiguous =
            fastest == (major == Major::k ? across(fastest.extent) : down(fastest.extent));
        return contiguous ? lesser(fastest.extent, 8 * vector_bytes / bits) : 1;
    }

    /// The `count` registers from `index` on.
    template <Layout layout, int count>
    [[nodiscard]] TW_DEVICE Packed<T, count> gather(Coordinate corner, Coordinate offset, int index) const {
        constexpr Digits registers = layout.registers;
        constexpr int run = run_of(layout);
        if constexpr (run * bits >= word_bits) {
            // Given a vector of 16-bit numbers instead of words, LLVM 19 reads its first word twice.
            return load_shared<Packed<T, count>>(at(corner, offset + registers.at(index)));
        } else {
            Packed<T, count> packed{};
            TW_UNROLL
            for (int i = 0; i < count; i += run) {
                const Coordinate place = offset + registers.at(index + i);
                u32 part = load_shared<Choose<run * bits == 16, u16, u8>>(at(corner, place));
                if constexpr (run * bits == 4) {
                    part = part >> (as_stored<major>(corner + place).column & 1) * 4 & 15;
                }
                packed.values[0] |= part << (i * bits);
            }
            return packed;
        }
    }
};

} // namespace tilework::kernel
