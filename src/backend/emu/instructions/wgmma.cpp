// wgmma, as the PTX manual defines it. Each warp computes its own 16 rows.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "backend/emu/formats.hpp"
#include "backend/emu/instructions/instructions.hpp"
#include "backend/emu/instructions/swizzle.hpp"

namespace tilework::detail::emu {
namespace {

constexpr int warpgroup_warps = 4;
constexpr int warp_rows = 16;
constexpr int depth_bytes = 32;
constexpr int most_columns = 256;

/// The NaN that an accumulator's registers hold from its first wgmma until the wait for its last.
constexpr u32 unfinished = 0x7fdead00;

struct WgmmaOperands {
    /// Integer sums are kept as the floats with their bits.
    float* d;
    const u32* a_registers;
    u64 a;
    u64 b;
    bool add;
};

/// A matrix descriptor.
class Descriptor {
public:
    explicit Descriptor(u64 bits)
        : start_(field(bits, 0)), leading_(field(bits, 16)), stride_(field(bits, 32)),
          row_bytes_(256 >> (bits >> 62)) {
        if (bits >> 62 == 0 || bits << 2 >> 48 != 0) {
            fail("the emulator's wgmma takes only descriptors with a swizzle and no base offset");
        }
    }

    /// Of the chunk that starts at element (`mn`, `k`). Eight swizzled rows make a group. With K contiguous a
    /// row is one `mn`; otherwise it is one `k` of a panel of `mn`.
    [[nodiscard]] u32 address(u32 mn, u32 k, u32 element_bytes, bool transposed) const {
        const u32 row = transposed ? k : mn;
        const u32 panel = row_bytes_ / 2;
        const u32 across = transposed ? mn / panel * leading_ + mn % panel * 2 : k * element_bytes;
        return swizzled(start_ + row / 8 * stride_ + row % 8 * row_bytes_ + across, row_bytes_);
    }

private:
    /// Each has 14 bits and counts units of 16 bytes.
    static u32 field(u64 bits, int first_bit) { return static_cast<u32>(bits >> first_bit & 0x3fff) * 16; }

    u32 start_;
    u32 leading_;
    u32 stride_;
    u32 row_bytes_;
};

Format format_of(kernel::isa::WgmmaInput input) {
    constexpr std::array formats = {Format::f16,  Format::bf16, Format::tf32, Format::e4m3,
                                    Format::e5m2, Format::i8,   Format::u8};
    return formats.at(static_cast<std::size_t>(input));
}

int depth_of(Format format) {
    return depth_bytes * 8 / width_of(format);
}

/// `count` rows of values along K. The chunks stay in flight, so nothing can change them before the wait.
void read_operand(const Thread& thread, Descriptor descriptor, bool transposed, Format format, int first,
                  int count, float* into, std::vector<u32>& chunks) {
    const int width = width_of(format);
    const int depth = depth_of(format);
    const int chunk_elements = chunk_bytes * 8 / width;
    const float* values = format == Format::tf32 ? nullptr : values_of(format);
    // The warp reads as one, so what this lane wrote is no more ordered than what another did.
    const Viewpoint viewpoint{thread.viewpoint.warp, thread.viewpoint.warp, thread.viewpoint.clock};
    const Access access{Use::read, viewpoint.warp, viewpoint, thread.site, Access::Manner::async_proxy};
    for (int mn = 0; mn < count; mn += transposed ? chunk_elements : 1) {
        for (int k = 0; k < depth; k += transposed ? 1 : chunk_elements) {
            chunks.push_back(descriptor.address(first + mn, k, width / 8, transposed));
            std::array<u32, chunk_bytes / sizeof(u32)> words;
            std::memcpy(&words, thread.block->shared.access(access, chunks.back(), chunk_bytes), chunk_bytes);
            for (int i = 0; i < chunk_elements; ++i) {
                into[mn * depth + k + i * (transposed ? depth : 1)] =
                    values != nullptr
                        ? values[words[i * width / 32] >> (i * width % 32) & ((1U << width) - 1)]
                        : static_cast<float>(read_element(format, words, i * width));
            }
        }
    }
}

/// A lane holds pairs along K from two rows, eight apart, and then the pairs eight further along.
void read_registers(const Warp& warp, Format format, float* into) {
    for (int lane = 0; lane < nvidia_lanes; ++lane) {
        for (int i = 0; i < 8; ++i) {
            const int row = lane / 4 + i / 2 % 2 * 8;
            const int k = i / 4 * 8 + lane % 4 * 2 + i % 2;
            into[row * depth_of(format) + k] = static_cast<float>(
                read_element(format, {warp.operands<WgmmaOperands>(lane).a_registers, 4}, i * 16));
        }
    }
}

/// FP8's adder lines its terms up with the largest and keeps 14 bits of each, and of the result.
float add_fp8_products(float sum, const float* left, const float* right) {
    constexpr int kept_bits = 14;
    const auto truncated = [](double value, double scale) { return std::trunc(value * scale) / scale; };
    const auto scale_for = [](double largest) {
        return std::ldexp(1.0, kept_bits - 1 - std::ilogb(largest));
    };
    float largest = std::abs(sum);
    float plain = sum;
    for (int k = 0; k < depth_bytes; ++k) {
        largest = std::max(largest, std::abs(left[k] * right[k]));
        plain += left[k] * right[k];
    }
    if (largest == 0 || !std::isfinite(plain)) {
        return plain;
    }
    const double scale = scale_for(largest);
    auto total = static_cast<std::int64_t>(sum * scale);
    for (int k = 0; k < depth_bytes; ++k) {
        total += static_cast<std::int64_t>(left[k] * right[k] * scale);
    }
    const double exact = static_cast<double>(total) / scale;
    return static_cast<float>(total == 0 ? 0 : truncated(exact, scale_for(exact)));
}

void add_products(Format format, float& sum, const float* left, const float* right) {
    if (format == Format::e4m3 || format == Format::e5m2) {
        sum = add_fp8_products(sum, left, right);
        return;
    }
    // 32 products of bytes are exact in f32.
    float dot = 0;
    for (int k = 0; k < depth_of(format); ++k) {
        dot += left[k] * right[k];
    }
    if (is_integer(format)) {
        add_to_sum(format, &sum, dot);
    } else {
        sum += dot;
    }
}

/// Calls `visit` with each register and the sum that belongs there.
template <class Visit>
void for_each_register(PendingAccumulator& accumulator, Visit visit) {
    for (int lane = 0; lane < nvidia_lanes; ++lane) {
        for (int i = 0; i < accumulator.columns / 2; ++i) {
            const int row = lane / 4 + i / 2 % 2 * 8;
            const int column = i / 4 * 8 + lane % 4 * 2 + i % 2;
            visit(accumulator.registers[lane][i], accumulator.sums[row * accumulator.columns + column]);
        }
    }
}

auto find_accumulator(WgmmaState& state, const float* registers) {
    return std::ranges::find(state.accumulators, registers,
                             [](const PendingAccumulator& each) { return each.registers.front(); });
}

/// Takes the registers from the lanes, unless an earlier wgmma has them.
PendingAccumulator& take_accumulator(Warp& warp, int columns) {
    WgmmaState& state = warp.wgmma;
    const float* registers = warp.operands<WgmmaOperands>(0).d;
    if (const auto found = find_accumulator(state, registers); found != state.accumulators.end()) {
        if (found->columns != columns) {
            fail("wgmma of two shapes share an accumulator with no wait between them");
        }
        return *found;
    }
    if (!state.has_fenced || std::ranges::find(state.unfenced, registers) != state.unfenced.end()) {
        fail("no wgmma_fence comes between the accumulator's last use and this wgmma");
    }
    PendingAccumulator& accumulator = state.accumulators.emplace_back();
    accumulator.columns = columns;
    accumulator.sums.resize(static_cast<std::size_t>(warp_rows) * columns);
    for (int lane = 0; lane < nvidia_lanes; ++lane) {
        accumulator.registers.push_back(warp.operands<WgmmaOperands>(lane).d);
    }
    for_each_register(accumulator, [](float& held, float& sum) {
        sum = held;
        held = std::bit_cast<float>(unfinished);
    });
    return accumulator;
}

void finish(const Thread& thread, const PendingProduct& product) {
    WgmmaState& state = thread.warp->wgmma;
    for (const u32 chunk : product.chunks) {
        thread.block->shared.finish(Use::read, thread.warp->agent, chunk);
    }
    const auto accumulator = find_accumulator(state, product.registers);
    if (--accumulator->products > 0) {
        return;
    }
    for_each_register(*accumulator, [](float& held, float sum) {
        if (std::bit_cast<u32>(held) != unfinished) {
            fail("an accumulator's registers were written before this wait, while wgmma still had them");
        }
        held = sum;
    });
    state.unfenced.push_back(product.registers);
    state.accumulators.erase(accumulator);
}

bool gather(Thread& thread, const char* name, const WgmmaOperands* operands = nullptr) {
    thread.chip().require(thread.chip().has_wgmma, name);
    if (thread.warp->index / warpgroup_warps >= std::ssize(thread.block->warps) / warpgroup_warps) {
        fail(name, " needs a whole warpgroup of ", warpgroup_warps, " warps");
    }
    return thread.cluster->gather(thread, name, operands);
}

} // namespace

void wgmma_fence(Thread& thread) {
    if (gather(thread, "wgmma.fence")) {
        thread.warp->wgmma.has_fenced = true;
        thread.warp->wgmma.unfenced.clear();
    }
}

void wgmma(Thread& thread, void* d, const u32* a_registers, u64 a, u64 b, bool add,
           kernel::isa::WgmmaForm form) {
    const WgmmaOperands own{static_cast<float*>(d), a_registers, a, b, add};
    if (!gather(thread, "wgmma.mma_async", &own)) {
        return;
    }
    Warp& warp = *thread.warp;
    for (int lane = 0; lane < nvidia_lanes; ++lane) {
        if (const auto& other = warp.operands<WgmmaOperands>(lane);
            other.a != a || other.b != b || other.add != add) {
            fail("lanes ", lane, " and ", thread.lane, " give wgmma different descriptors or flags");
        }
    }
    const int columns = form.columns;
    const int part = warp.index % warpgroup_warps;
    const Format format = format_of(form.a);
    const std::size_t depth = depth_of(format);
    if (part == 0) {
        thread.launch().count(text("wgmma.m64n", columns, "k", depth));
    }
    PendingProduct product{warp.operands<WgmmaOperands>(0).d, {}};
    std::array<float, std::size_t{depth_bytes} * warp_rows> left;
    std::array<float, std::size_t{depth_bytes} * most_columns> right;
    if (a_registers != nullptr) {
        read_registers(warp, format, left.data());
    } else {
        read_operand(thread, Descriptor(a), form.transpose_a, format, part * warp_rows, warp_rows,
                     left.data(), product.chunks);
    }
    read_operand(thread, Descriptor(b), form.transpose_b, format_of(form.b), 0, columns, right.data(),
                 product.chunks);

    PendingAccumulator& accumulator = take_accumulator(warp, columns);
    for (int row = 0; row < warp_rows; ++row) {
        for (int column = 0; column < columns; ++column) {
            float& sum = accumulator.sums[row * columns + column];
            sum = add ? sum : 0;
            add_products(format, sum, &left[row * depth], &right[column * depth]);
        }
    }
    ++accumulator.products;
    warp.wgmma.products.add(std::move(product));
}

void wgmma_commit(Thread& thread) {
    if (gather(thread, "wgmma.commit_group")) {
        thread.warp->wgmma.products.commit();
    }
}

void wgmma_wait(Thread& thread, int pending) {
    if (gather(thread, "wgmma.wait_group")) {
        thread.warp->wgmma.products.wait(pending,
                                         [&](const PendingProduct& product) { finish(thread, product); });
    }
}

} // namespace tilework::detail::emu
