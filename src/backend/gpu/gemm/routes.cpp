// Chooses what each input is converted to for each instruction.
#include "backend/gpu/gemm/routes.hpp"

#include <algorithm>

#include "backend/gpu/gemm/mainloop.hpp"
#include "backend/gpu/gemm/window.hpp"
#include "backend/gpu/instructions.hpp"
#include "core/text.hpp"
#include "tilework/kernel/tile/atom.hpp"

namespace tilework::detail::gpu {
namespace {

using kernel::Instruction;

/// NVIDIA's matrix units sum FP8 in about 14 bits, so their sums move to f32 this often.
constexpr int promotion_depth = 128;

/// Of the Hopper loop, with 4-bit weights.
constexpr int deepest_stage = 256;

/// The depth of MFMA's smaller atom of 8-bit numbers. The other atoms fit the shallowest scales.
constexpr int deepest_atom = 64;

/// The mainloop widens a small float again for every tile that uses it. Where the other operand has more rows
/// or columns than this, one pass is the cheaper.
constexpr std::int64_t most_widened_reach = 512;

/// The least depth of the block scales, or 0 if there are none.
int scale_depth(const GemmProblem& problem) {
    const int a = problem.scale_a ? problem.scale_a->depth : 0;
    const int b = problem.scale_b ? problem.scale_b->depth : 0;
    return a == 0 || b == 0 ? a + b : std::min(a, b);
}

bool has_only_powers_as_scales(const GemmProblem& problem) {
    const auto fits = [](const std::optional<BlockScales>& scales) {
        return !scales || scales->values.dtype == DType::e8m0;
    };
    return scale_depth(problem) > 0 && fits(problem.scale_a) && fits(problem.scale_b);
}

class Router {
public:
    Router(const kernel::Target& target, const GemmProblem& problem)
        : target_(target), problem_(problem), given_{problem.a.dtype, problem.b.dtype} {}

    std::vector<Route> all() {
        if (problem_.pairing != kernel::Pairing::product) {
            const auto widened = [](DType dtype) { return is_integer(dtype) ? DType::f32 : dtype; };
            add({.instruction = Instruction::fma,
                 .loaded = given_,
                 .multiplied = {widened(given_.a), widened(given_.b)}});
        } else if (problem_.keeps_subnormals && target_.flushes_subnormals && given_.a == DType::f16) {
            add_chain({DType::f32, DType::f32}, given_);
        } else if (is_small_float(given_.a) && is_small_float(given_.b)) {
            add_native_mx();
            add_small_floats();
        } else if (size_in_bits(given_.a) != size_in_bits(given_.b)) {
            add_weights();
        } else if (problem_.precision != Precision::f32) {
            add_tf32();
        } else if (is_integer(given_.a) && is_too_deep(target_.instructions.i8)) {
            add_chain(halves(), given_);
        } else {
            add_chain(given_, given_);
        }
        return std::move(routes_);
    }

private:
    /// Both hold every small number. In bf16 none is subnormal, so it is taken unless it is the slower.
    [[nodiscard]] TypePair halves() const {
        const bool slower =
            target_.instructions.bf16 != target_.instructions.f16 && !target_.flushes_subnormals;
        return slower ? TypePair{DType::f16, DType::f16} : TypePair{DType::bf16, DType::bf16};
    }

    /// wgmma cannot transpose other types than 16-bit ones, and groups along K come with M and N contiguous.
    /// Windows are laid out for one kind of mainloop.
    [[nodiscard]] bool can_use(Instruction instruction, DType dtype) const {
        if (problem_.window) {
            return (instruction == Instruction::wgmma) == (problem_.window->box_bytes > 0);
        }
        return instruction != Instruction::wgmma || size_in_bits(dtype) == 16 ||
               !problem_.cuts(Groups::Axis::k);
    }

    /// Whether its atoms of 8-bit numbers would span several blocks of the scales.
    [[nodiscard]] bool is_too_deep(Instruction instruction) const {
        return kernel::mfma_operand_words(instruction) > 0 && scale_depth(problem_) > 0 &&
               scale_depth(problem_) < deepest_atom;
    }

    /// With each instruction that the target has for the types `multiplied`. The fragment loop widens what it
    /// loads as `loaded`, and for wgmma a pass does.
    void add_chain(TypePair multiplied, TypePair loaded, Route route = Route()) {
        for (route.instruction = best_instruction(target_, multiplied.a);
             route.instruction != Instruction::none;
             route.instruction = kernel::next_best(route.instruction)) {
            route.loaded = route.instruction == Instruction::wgmma ? multiplied : loaded;
            route.multiplied = route.instruction == Instruction::fma ? for_fma(loaded) : multiplied;
            if (can_use(route.instruction, multiplied.a)) {
                add(route);
            }
        }
    }

    /// Unless both are integers, FMA takes small numbers as f32.
    static TypePair for_fma(TypePair loaded) {
        const auto widened = [](DType dtype) { return size_in_bits(dtype) < 16 ? DType::f32 : dtype; };
        return is_integer(loaded.a) && is_integer(loaded.b) ? loaded
                                                            : TypePair{widened(loaded.a), widened(loaded.b)};
    }

    void add_native_mx() {
        const auto is_taken = [&](DType dtype) {
            return dtype == DType::e2m1 || best_instruction(target_, dtype) != Instruction::none;
        };
        if (target_.instructions.mx != Instruction::none && has_only_powers_as_scales(problem_) &&
            is_taken(given_.a) && is_taken(given_.b)) {
            // AMD's sources disagree on the order of K when both operands have 4 bits.
            const bool widens = given_.a == DType::e2m1 && given_.b == DType::e2m1;
            add({.instruction = target_.instructions.mx,
                 .loaded = given_,
                 .multiplied = {widens ? DType::e4m3 : given_.a, given_.b}});
        }
    }

    void add_small_floats() {
        if (has_only_powers_as_scales(problem_) && scale_depth(problem_) < promotion_depth &&
            target_.instructions.bf16 != Instruction::fma) {
            // bf16 has f32's range, so it holds a small float times a power of two.
            constexpr TypePair scaled{DType::bf16, DType::bf16};
            add_chain(scaled, scaled, {.scales_first = true});
            return;
        }
        const DType e4m3 = target_.fp8 == kernel::Fp8::fnuz ? DType::e4m3fnuz : DType::e4m3;
        const TypePair bytes{given_.a == DType::e2m1 ? e4m3 : given_.a,
                             given_.b == DType::e2m1 ? e4m3 : given_.b};
        const Instruction best = best_instruction(target_, bytes.a);
        const bool as_bytes = best != Instruction::none && best == best_instruction(target_, bytes.b) &&
                              can_use(best, bytes.a) && !is_too_deep(best);
        const bool promotes = as_bytes && target_.narrow_fp8_sums && !problem_.fast_accumulation;
        const TypePair multiplied = as_bytes ? bytes : halves();
        const bool by_rows = problem_.cuts(Groups::Axis::m);
        const std::int64_t rows = problem_.m() / (by_rows ? problem_.batches() : 1);
        add_chain(multiplied,
                  {problem_.n() > most_widened_reach ? multiplied.a : given_.a,
                   rows > most_widened_reach ? multiplied.b : given_.b},
                  {.hook_depth = promotes ? promotion_depth : 0});
    }

    void add_weights() {
        const bool in_b = size_in_bits(given_.b) < size_in_bits(given_.a);
        const auto [narrow, wide] = in_b ? TypePair{given_.b, given_.a} : given_;
        // wgmma takes only A from registers.
        if (best_instruction(target_, wide) == Instruction::wgmma && (in_b || !problem_.gated) &&
            !problem_.cuts(Groups::Axis::k)) {
            add({.instruction = Instruction::wgmma,
                 .loaded = {narrow, wide},
                 .multiplied = {wide, wide},
                 .swaps = in_b,
                 .hook_depth = deepest_stage});
        }
        // The least numbers of e5m2 are subnormal in f16.
        const bool is_flushed = target_.flushes_subnormals && wide == DType::f16 &&
                                (narrow == DType::e5m2 || narrow == DType::e5m2fnuz);
        const DType multiplied = is_flushed ? DType::f32 : wide;
        add_chain({multiplied, multiplied}, given_);
    }

    void add_tf32() {
        const bool splits = problem_.precision == Precision::tf32x3;
        const bool possible =
            !splits || (!problem_.cuts(Groups::Axis::k) && problem_.k() <= max_slab_extent / 4);
        for (Instruction instruction = possible ? target_.instructions.tf32 : Instruction::none;
             instruction != Instruction::none && instruction != Instruction::fma;
             instruction = kernel::next_best(instruction)) {
            if (can_use(instruction, DType::f32)) {
                add({.instruction = instruction, .loaded = given_, .precision = problem_.precision});
            }
        }
        add_chain(given_, given_);
    }

    void add(Route route) {
        const bool takes_scales = route.instruction == Instruction::mfma_scaled;
        if (route.instruction == Instruction::fma) {
            // Its sums are f32 already.
            route.hook_depth = 0;
        }
        if (problem_.sums_in_blocks) {
            route.hook_depth = promotion_depth;
            route.notes.push_back(
                text("products over at most ", promotion_depth, " of K are made apart, and then added"));
        }
        if (const int depth = route.scales_first || takes_scales ? 0 : scale_depth(problem_); depth > 0) {
            route.hook_depth = route.hook_depth == 0 ? depth : std::min(route.hook_depth, depth);
        }
        const TypePair given = route.swaps ? TypePair{given_.b, given_.a} : given_;
        note_widening(route, given.a, route.loaded.a, route.multiplied.a);
        if (given.b != given.a || route.loaded.b != route.loaded.a) {
            note_widening(route, given.b, route.loaded.b, route.multiplied.b);
        }
        if (route.precision == Precision::tf32x3) {
            route.notes.emplace_back("a pass cuts each input into three tf32 terms");
        } else if (route.precision != problem_.precision) {
            route.notes.push_back(
                text(name(problem_.precision), " is allowed, but this kernel multiplies in f32"));
        }
        if (takes_scales) {
            route.notes.emplace_back("the instruction applies the scales");
        } else if (scale_depth(problem_) > 0) {
            route.notes.push_back(
                text("each ", scale_depth(problem_), " of K have their own scales, which ",
                     route.scales_first ? "that pass applies" : "multiply their sums in f32"));
        } else if (is_fp8(route.multiplied.a) && route.hook_depth > 0) {
            route.notes.push_back(text("sums are promoted to f32 every ", route.hook_depth, " of K"));
        }
        routes_.push_back(std::move(route));
    }

    static void note_widening(Route& route, DType given, DType loaded, DType multiplied) {
        if (given != multiplied) {
            route.notes.push_back(text(name(given), " is widened exactly to ", name(multiplied),
                                       given == loaded ? " in the mainloop" : " by a pass"));
        }
    }

    const kernel::Target& target_;
    const GemmProblem& problem_;
    TypePair given_;
    std::vector<Route> routes_;
};

} // namespace

std::int64_t Route::loaded_depth(std::int64_t k) const {
    constexpr std::int64_t run = kernel::vector_bytes / sizeof(float);
    // Only groups bring K = 0 to a mainloop, which then gets a column of zeros.
    k = std::max<std::int64_t>(k, 1);
    return precision == Precision::tf32x3 ? 3 * kernel::round_up(k, run) : k;
}

std::vector<Route> routes(const kernel::Target& target, const GemmProblem& problem) {
    return Router(target, problem).all();
}

} // namespace tilework::detail::gpu
