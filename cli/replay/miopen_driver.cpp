// The convolutions that a line of MIOpenDriver asks for.
#include <algorithm>
#include <array>

#include "conv/choices.hpp"
#include "conv/synthetic_conv.hpp"
#include "replay/flags.hpp"
#include "replay/programs.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

constexpr std::string_view miopen_meaningful =
    "forw,F mode,m spatial_dim,_ batchsize,n in_channels,c out_channels,k group_count,g bias,b "
    "in_d,! in_h,H in_w,W fil_d,@ fil_h,y fil_w,x conv_stride_d,# conv_stride_h,u conv_stride_w,v "
    "pad_d,$ pad_h,p pad_w,q pad_mode,z pad_val,r dilation_d,^ dilation_h,l dilation_w,j "
    "trans_output_pad_d,% trans_output_pad_h,Y trans_output_pad_w,X in_layout,I fil_layout,f out_layout,O "
    "tensor_vect,Z vector_length,L in_cast_type,U wei_cast_type,R out_cast_type,T math_type,M "
    "in_data,d weights,e in_bias,a dout_data,D";

constexpr std::string_view miopen_steering =
    "iter,i verify,V verification_cache,C time,t wall,w search,s printconv,P dump_output,o solution,S "
    "gpualloc,G gpubuffer_check,~ init_output_nan,N tuning_policy,& use_hip_graph,J use_hip_graph,Q";

DType type_of(const std::string& operation) {
    constexpr std::array<std::pair<std::string_view, DType>, 4> operations = {{{"conv", DType::f32},
                                                                               {"convfp16", DType::f16},
                                                                               {"convbfp16", DType::bf16},
                                                                               {"convint8", DType::i8}}};
    for (const auto& [known, dtype] : operations) {
        if (operation == known) {
            return dtype;
        }
    }
    throw Unsupported(text("the operation is ", quote(operation),
                           "; tilework replays conv, convfp16, convbfp16 and convint8"));
}

/// Reads `stem` with _d, _h and _w. Lines in two dimensions carry any value for the depth.
Dimensions per_axis(Flags& flags, const std::string& stem, int axes, std::int64_t absent,
                    std::int64_t least) {
    Dimensions values;
    if (axes == 3) {
        values.push_back(flags.integer(stem + "_d", absent, least));
    } else {
        flags.integer(stem + "_d", absent);
    }
    values.push_back(flags.integer(stem + "_h", absent, least));
    values.push_back(flags.integer(stem + "_w", absent, least));
    return values;
}

Layout layout_of(Flags& flags, std::string_view name, int axes) {
    constexpr std::array layouts = {Layout::nchw, Layout::nhwc, Layout::chwn};
    return layouts.at(axes == 3 ? flags.choice(name, {"NCDHW", "NDHWC"})
                                : flags.choice(name, {"NCHW", "NHWC", "CHWN"}));
}

bool all_are(const Dimensions& values, std::int64_t value) {
    return std::ranges::count(values, value) == values.size();
}

/// MIOpenDriver's "same" pads both ends alike and rounds down, so its output may be shorter than its input.
void apply_pad_mode(Flags& flags, ConvDescription& conv) {
    const std::size_t mode = flags.choice("pad_mode", {"default", "same", "valid"});
    ConvOptions& options = conv.options;
    if (mode == 0) {
        return;
    }
    if (options.transposed || !(all_are(options.dilation, 1) || all_are(conv.filter, 1))) {
        flags.refuse("pad_mode",
                     "MIOpenDriver disregards it with dilation or in mode trans; give the padding");
    }
    for (int axis = 0; axis < conv.size.size(); ++axis) {
        options.padding[axis] =
            mode == 1 ? padding_for_same(conv.size[axis], conv.filter[axis], options.stride[axis]) / 2 : 0;
    }
}

void refuse_other_maths(Flags& flags) {
    if (flags.number("pad_val", 0) != 0) {
        flags.refuse("pad_val", "tilework pads only with zeros");
    }
    for (const auto& [name, plain] : {std::pair{"tensor_vect", 0}, std::pair{"vector_length", 1}}) {
        if (flags.integer(name, plain) != plain) {
            flags.refuse(name, "tilework has no vectorised layouts");
        }
    }
    for (const char* name : {"in_cast_type", "wei_cast_type", "out_cast_type"}) {
        if (flags.word(name).value_or("-1") != "-1") {
            flags.refuse(name, "tilework does not round a convolution's tensors to another type");
        }
    }
    for (const char* name : {"in_data", "weights", "in_bias", "dout_data"}) {
        if (!flags.word(name).value_or("").empty()) {
            flags.refuse(name, "a replay runs on random data; `tilework conv` reads files");
        }
    }
}

ConvDescription convolution_of(Flags& flags, DType dtype) {
    const int axes = flags.choice("spatial_dim", {"2", "3"}) == 0 ? 2 : 3;
    const bool allows_tf32 = flags.choice("math_type", {"-1", "0", "1"}) == 1 && dtype == DType::f32;
    // In mode trans too, -c, -H and -W describe the input and -k the output.
    ConvDescription conv{.dtype = dtype,
                         .batch = flags.integer("batchsize", 100, 1),
                         .channels = flags.integer("in_channels", 3, 1),
                         .out_channels = flags.integer("out_channels", 32, 1),
                         .size = per_axis(flags, "in", axes, 32, 1),
                         .filter = per_axis(flags, "fil", axes, 3, 1),
                         .layouts = {layout_of(flags, "in_layout", axes),
                                     layout_of(flags, "fil_layout", axes),
                                     layout_of(flags, "out_layout", axes)},
                         .options = {.stride = per_axis(flags, "conv_stride", axes, 1, 1),
                                     .padding = per_axis(flags, "pad", axes, 0, 0),
                                     .dilation = per_axis(flags, "dilation", axes, 1, 1),
                                     .groups = std::max<std::int64_t>(flags.integer("group_count", 1, 0), 1),
                                     .transposed = flags.choice("mode", {"conv", "trans"}) == 1,
                                     .output_padding = per_axis(flags, "trans_output_pad", axes, 0, 0),
                                     .precision = allows_tf32 ? Precision::tf32 : Precision::f32}};
    for (int axis = 0; axis < axes && !conv.options.transposed; ++axis) {
        if (conv.options.output_padding[axis] != 0) {
            flags.refuse(text("trans_output_pad_", "dhw"[3 - axes + axis]), "it needs --mode trans");
        }
    }
    apply_pad_mode(flags, conv);
    return conv;
}

} // namespace

Calls miopen_driver_calls(Words words) {
    const DType dtype = type_of(words.front());
    Flags flags(words.subspan(1), miopen_meaningful, miopen_steering);
    refuse_other_maths(flags);
    ConvDescription conv = convolution_of(flags, dtype);
    const bool has_bias = flags.integer("bias", 0) != 0;
    const std::size_t given_mask = flags.choice("forw", {"0", "1", "2", "3", "4", "5", "6", "7"});
    flags.refuse_unread();

    const std::size_t mask = given_mask == 0 ? 7 : given_mask;
    Calls calls;
    for (const Direction direction :
         {Direction::forward, Direction::backward_data, Direction::backward_weight}) {
        if ((mask >> static_cast<unsigned>(direction) & 1U) != 0) {
            conv.direction = direction;
            conv.bias = has_bias && direction == Direction::forward;
            calls.push_back(make_conv(conv));
        }
    }
    // The driver follows either gradient with the bias's.
    if (has_bias && mask > 1) {
        calls.push_back(make_conv(bias_gradient_of(conv)));
    }
    return calls;
}

} // namespace tilework::cli
