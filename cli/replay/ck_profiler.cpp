// The GEMM or convolution that a line of ckProfiler asks for. Its arguments are numbers, known by their
// places.
#include <array>
#include <optional>

#include "commands/choices.hpp"
#include "conv/synthetic_conv.hpp"
#include "replay/flags.hpp"
#include "replay/programs.hpp"
#include "replay/strided_gemm.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

/// Verification, initialisation, printing and timing.
constexpr std::size_t steering_arguments = 4;

class Arguments {
public:
    explicit Arguments(Words words) : operation_(words.front()) {
        for (const std::string& word : words.subspan(1)) {
            const std::optional<std::int64_t> value = parse_integer(word);
            if (!value) {
                throw InvalidArgument(is_flag(word) ? "unknown flag " + quote(word)
                                                    : quote(word) + " is not a whole number");
            }
            values_.push_back(*value);
        }
    }

    [[nodiscard]] std::size_t count() const { return values_.size(); }

    void require_count(bool fits, const char* counts) const {
        if (!fits) {
            throw InvalidArgument(
                text(operation_, " takes ", counts, " numbers, but the line has ", count()));
        }
    }

    void skip(std::size_t arguments) { next_ += arguments; }

    std::int64_t take(const char* name, std::int64_t least) {
        constexpr std::int64_t largest = std::int64_t{1} << 31;
        const std::int64_t value = values_.at(next_++);
        if (value < least || value > largest) {
            throw InvalidArgument(text(name, " is ", value, "; it must be from ", least, " to 2^31"));
        }
        return value;
    }

    Dimensions take(const char* name, std::int64_t least, std::size_t axes) {
        Dimensions values;
        for (std::size_t axis = 0; axis < axes; ++axis) {
            values.push_back(take(name, least));
        }
        return values;
    }

    /// The next argument is a place in `meanings`, where nothing stands for what tilework cannot do.
    template <class Meaning>
    Meaning take_choice(const char* name, const std::vector<std::optional<Meaning>>& meanings) {
        const std::int64_t code = values_.at(next_++);
        std::string known;
        for (std::size_t place = 0; place < meanings.size(); ++place) {
            const std::optional<Meaning>& meaning = meanings[place];
            if (meaning && std::cmp_equal(place, code)) {
                return *meaning;
            }
            known += meaning ? text(known.empty() ? "" : ", ", place) : "";
        }
        throw Unsupported(
            text("the ", name, " is ", code, "; for ", operation_, " tilework replays ", known));
    }

private:
    std::string operation_;
    std::vector<std::int64_t> values_;
    std::size_t next_ = 0;
};

struct Types {
    DType a;
    DType b;
    DType output;
    Precision precision = Precision::f32;
};

using TypeCodes = std::vector<std::optional<Types>>;

constexpr Types all_of(DType dtype) {
    return {dtype, dtype, dtype};
}

StoredMatrix take_matrix(Arguments& arguments, const char* name, DType dtype, std::int64_t rows,
                         std::int64_t columns, bool by_columns) {
    const std::int64_t packed = by_columns ? rows : columns;
    const std::int64_t given = arguments.take(name, std::numeric_limits<std::int32_t>::min());
    if (given >= 0 && given < packed) {
        throw InvalidArgument(
            text(name, " is ", given, "; it must be at least ", packed, ", or negative for that"));
    }
    const std::int64_t pitch = given < 0 ? packed : given;
    return {dtype, 0, by_columns ? 1 : pitch, by_columns ? pitch : 1};
}

std::unique_ptr<Synthetic> read_gemm(Arguments arguments, bool is_universal, DType f8) {
    using enum DType;
    // What follows the strides only steers: split-K, and the counts of runs and rotating buffers.
    const std::size_t count = arguments.count();
    arguments.require_count(is_universal ? count == 13 || count == 16 : count == 12 || count == 14,
                            is_universal ? "13 or 16" : "12 or 14");
    TypeCodes codes = {all_of(f32), all_of(f16), all_of(bf16), all_of(i8), all_of(f8)};
    if (is_universal) {
        // Code 6 rounds f16 to FP8 before it multiplies.
        codes.back() = {f8, f16, f16};
        codes.insert(codes.end(), {Types{f16, f8, f16}, std::nullopt, Types{f8, f8, bf16},
                                   Types{f16, i4, f16}, Types{bf16, i4, bf16}});
    }
    const Types types = arguments.take_choice("data type", codes);
    const int layout = arguments.take_choice<int>("layout", {0, 1, 2, 3});
    arguments.skip(steering_arguments);
    GemmDescription gemm{
        .m = arguments.take("M", 1), .n = arguments.take("N", 1), .k = arguments.take("K", 1)};
    gemm.a = take_matrix(arguments, "StrideA", types.a, gemm.m, gemm.k, layout >= 2);
    gemm.b = take_matrix(arguments, "StrideB", types.b, gemm.k, gemm.n, layout % 2 == 1);
    gemm.d = take_matrix(arguments, "StrideC", types.output, gemm.m, gemm.n, false);
    return make_gemm(gemm);
}

struct ConvLayout {
    Layout images;
    Layout filters;
    /// G comes before N, which no strides of an N×(G·C) tensor can describe.
    bool has_groups_outermost = false;
};

TypeCodes conv_types(Direction direction) {
    using enum DType;
    constexpr Types as_tf32{f32, f32, f32, Precision::tf32};
    constexpr std::nullopt_t fp8 = std::nullopt;
    if (direction == Direction::forward) {
        return {all_of(f32), all_of(f16), all_of(bf16), all_of(i8), fp8, fp8, fp8, fp8, as_tf32};
    }
    if (direction == Direction::backward_data) {
        return {all_of(f32), all_of(f16), all_of(bf16), as_tf32};
    }
    return {all_of(f32), all_of(f16), Types{bf16, bf16, f32}, fp8, all_of(i8), all_of(bf16)};
}

std::unique_ptr<Synthetic> read_conv(Arguments arguments, Direction direction) {
    // The type, the layout, the steering, the number of axes, and G, N, K and C. Each axis has six more.
    constexpr std::size_t fixed = 2 + steering_arguments + 1 + 4;
    constexpr std::size_t per_axis = 6;
    const std::size_t count = arguments.count();
    // Later versions have one more that only steers: forward the width of indices, and else split-K at the
    // end.
    arguments.require_count(count >= fixed + per_axis && count < fixed + 4 * per_axis &&
                                (count - fixed) % per_axis < 2,
                            "17, 23 or 29, or one more,");
    const std::size_t axes = (count - fixed) / per_axis;

    using enum Layout;
    std::vector<std::optional<ConvLayout>> layouts = {ConvLayout{nhwc, nhwc, true}, ConvLayout{nhwc, nhwc},
                                                      ConvLayout{nchw, nhwc}, ConvLayout{nchw, nchw}};
    if (direction == Direction::backward_weight) {
        layouts.emplace(layouts.begin(), ConvLayout{nchw, nchw, true});
    }
    const Types types = arguments.take_choice("data type", conv_types(direction));
    const ConvLayout layout = arguments.take_choice("layout", layouts);
    arguments.skip(steering_arguments + (direction == Direction::forward ? (count - fixed) % per_axis : 0));
    if (const std::int64_t stated = arguments.take("the number of axes", 1);
        std::cmp_not_equal(stated, axes)) {
        throw InvalidArgument(
            text("the number of axes is ", stated, ", but the line has numbers for ", axes));
    }

    ConvDescription conv{.direction = direction,
                         .dtype = types.a,
                         .out_dtype = types.output,
                         .layouts = {layout.images, layout.filters, layout.images},
                         .options = {.groups = arguments.take("G", 1), .precision = types.precision}};
    if (layout.has_groups_outermost && conv.options.groups > 1) {
        throw Unsupported("the layout has G before N, which tilework replays only with one group");
    }
    conv.batch = arguments.take("N", 1);
    conv.out_channels = arguments.take("K", 1) * conv.options.groups;
    conv.channels = arguments.take("C", 1) * conv.options.groups;
    conv.filter = arguments.take("a filter's length", 1, axes);
    conv.size = arguments.take("an input's length", 1, axes);
    conv.options.stride = arguments.take("a stride", 1, axes);
    conv.options.dilation = arguments.take("a dilation", 1, axes);
    conv.options.padding = arguments.take("a left padding", 0, axes);
    conv.options.padding_after = arguments.take("a right padding", 0, axes);
    return make_conv(conv);
}

std::unique_ptr<Synthetic> read_call(Words words, Fp8Types fp8) {
    const std::string& operation = words.front();
    if (operation == "gemm" || operation == "gemm_universal") {
        return read_gemm(Arguments(words), operation != "gemm", fp8.e4m3);
    }
    constexpr std::array convolutions = {"grouped_conv_fwd", "grouped_conv_bwd_data",
                                         "grouped_conv_bwd_weight"};
    for (std::size_t direction = 0; direction < convolutions.size(); ++direction) {
        if (operation == convolutions.at(direction)) {
            return read_conv(Arguments(words), static_cast<Direction>(direction));
        }
    }
    throw Unsupported(
        text("the operation is ", quote(operation),
             "; tilework replays gemm, gemm_universal, grouped_conv_fwd, grouped_conv_bwd_data and "
             "grouped_conv_bwd_weight"));
}

} // namespace

Calls ck_profiler_calls(Words words, Fp8Types fp8) {
    Calls calls;
    calls.push_back(read_call(words, fp8));
    return calls;
}

} // namespace tilework::cli
