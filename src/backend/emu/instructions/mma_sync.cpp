// mma.sync, as the PTX manual defines it.
#include <algorithm>
#include <array>
#include <cstring>

#include "backend/emu/formats.hpp"
#include "backend/emu/instructions/instructions.hpp"

namespace tilework::detail::emu {
namespace {

constexpr int columns = 8;
constexpr int most_rows = 16;
constexpr int most_depth = 32;

struct Type {
    std::string_view name;
    Format format;
    /// A and B must be of one kind.
    std::string_view kind;
};

constexpr auto types = std::to_array<Type>({
    {"f16", Format::f16, "f16"},
    {"bf16", Format::bf16, "bf16"},
    {"tf32", Format::tf32, "tf32"},
    {"f64", Format::f64, "f64"},
    {"e4m3", Format::e4m3, "fp8"},
    {"e5m2", Format::e5m2, "fp8"},
    {"s8", Format::i8, "int8"},
    {"u8", Format::u8, "int8"},
});

struct Shape {
    const char* name;
    std::string_view kind;
    int rows;
    int depth;
    int oldest_capability;
};

constexpr auto shapes = std::to_array<Shape>({
    {"mma.sync.m16n8k16", "f16", 16, 16, 80},
    {"mma.sync.m16n8k16", "bf16", 16, 16, 80},
    {"mma.sync.m16n8k8.tf32", "tf32", 16, 8, 80},
    {"mma.sync.m8n8k4.f64", "f64", 8, 4, 80},
    {"mma.sync.m16n8k4.f64", "f64", 16, 4, 90},
    {"mma.sync.m16n8k32.fp8", "fp8", 16, 32, 89},
    {"mma.sync.m16n8k32.int8", "int8", 16, 32, 80},
});

struct Operands {
    void* d;
    const void* a;
    const void* b;
};

const Type& type_named(std::string_view name) {
    const auto* type = std::ranges::find(types, name, &Type::name);
    if (type == types.end()) {
        fail("mma.sync has no type ", name);
    }
    return *type;
}

const Shape& shape_of(const kernel::isa::MmaForm& form, const Type& a, const Type& b) {
    const auto* shape = std::ranges::find_if(shapes, [&](const Shape& each) {
        return each.kind == a.kind && each.kind == b.kind && each.rows == form.rows &&
               each.depth == form.depth;
    });
    if (shape == shapes.end()) {
        fail("mma.sync has no shape m", form.rows, "n8k", form.depth, " for ", form.a, " and ", form.b);
    }
    return *shape;
}

/// Rows of A or columns of B, by K.
using Elements = std::array<std::array<double, most_depth>, most_rows>;

/// The manual's tables come to one rule. Lane 4g + t holds runs of a register's length: run t of row g, the
/// same of row g + 8 if there is one, and then run t + 4 of each.
void unpack(const void* registers, int lane, Format format, int rows, int depth, Elements& elements) {
    const int width = width_of(format);
    const int run = std::max(32 / width, 1);
    const int count = rows * depth / nvidia_lanes;
    const std::span words(static_cast<const u32*>(registers), static_cast<std::size_t>(count * width / 32));
    for (int i = 0; i < count; ++i) {
        const int row = lane / 4 + i / run % (rows / 8) * 8;
        const int k = (lane % 4 + i / run / (rows / 8) * 4) * run + i % run;
        elements[row][k] = read_element(format, words, i * width);
    }
}

/// Ada keeps 13 bits of the fraction of a sum of FP8 products.
void shorten(void* sum) {
    u32 bits = 0;
    std::memcpy(&bits, sum, sizeof(bits));
    bits = bits >> 10 << 10;
    std::memcpy(sum, &bits, sizeof(bits));
}

} // namespace

void mma_sync(Thread& thread, void* d, const void* a, const void* b, const kernel::isa::MmaForm* form) {
    const Operands own{d, a, b};
    if (!thread.cluster->gather(thread, "mma.sync", &own)) {
        return;
    }
    const Type& a_type = type_named(form->a);
    const Type& b_type = type_named(form->b);
    const Shape& shape = shape_of(*form, a_type, b_type);
    thread.chip().require(thread.chip().compute_capability >= shape.oldest_capability, shape.name);
    thread.launch().count(shape.name);
    Elements left;
    Elements right;
    for (int lane = 0; lane < nvidia_lanes; ++lane) {
        const auto& operands = thread.warp->operands<Operands>(lane);
        unpack(operands.a, lane, a_type.format, shape.rows, shape.depth, left);
        unpack(operands.b, lane, b_type.format, columns, shape.depth, right);
    }
    for (int lane = 0; lane < nvidia_lanes; ++lane) {
        auto* sums = static_cast<std::byte*>(thread.warp->operands<Operands>(lane).d);
        for (int i = 0; i < shape.rows * columns / nvidia_lanes; ++i) {
            double product = 0;
            for (int k = 0; k < shape.depth; ++k) {
                product += left[lane / 4 + i / 2 * 8][k] * right[lane % 4 * 2 + i % 2][k];
            }
            std::byte* sum = sums + i * sum_width_of(a_type.format) / 8;
            add_to_sum(a_type.format, sum, product);
            if (shape.kind == "fp8" && thread.chip().compute_capability == 89) {
                shorten(sum);
            }
        }
    }
}

} // namespace tilework::detail::emu
