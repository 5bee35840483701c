// Geometries, channels, layouts, types and epilogues, each in every direction.
#include "conv/cases.hpp"

namespace tilework::test {
namespace {

using enum DType;
using enum Data;
using enum Finish;

const Emulation hopper = full("sm_90a");
const Emulation rdna3 = full("gfx1100");
/// For cases whose kernels no emulated case shares, and which differ little from one that is emulated.
const Emulation hardware_only = {"none"};

// clang-format off
const std::vector<Case> geometries = in_each_direction({
    {"same", {}},
    {"valid", {.padding = {0}}},
    {"full", {.padding = {2}}},
    {"padding_past_the_window", {.pixels = {4, 5}, .padding = {4, 5}}},
    {"uneven_padding", {.taps = {4, 2}, .padding = {1, 0}, .padding_after = {2, 1}}},
    {"padding_only_before", {.padding = {2, 1}, .padding_after = {0}}},
    {"row_of_taps", {.taps = {1, 7}, .padding = {0, 3}}},
    {"column_of_taps", {.taps = {7, 1}, .padding = {3, 0}}},
    {"window_as_large_as_the_image", {.n = 5, .pixels = {4, 3}, .taps = {4, 3}, .padding = {0}}},
    {"window_larger_than_the_image", {.pixels = {2, 3}, .taps = {5}, .padding = {2}}},
    {"one_pixel", {.n = 3, .pixels = {1, 1}}},
    {"many_small_images", {.n = 37, .pixels = {2, 3}}},
    {"rows_longer_than_a_tile", {.n = 1, .pixels = {2, 300}}},
    {"stride_2", {.stride = {2}}},
    {"stride_2_of_even_extents", {.pixels = {10, 12}, .stride = {2}}},
    {"stride_leaves_a_remainder", {.pixels = {10, 13}, .stride = {2, 3}, .padding = {0}}},
    {"stride_along_one_axis", {.stride = {2, 1}}},
    {"stride_past_the_window", {.pixels = {12, 11}, .taps = {2}, .stride = {3, 5}, .padding = {0}}},
    {"patches", {.pixels = {8, 12}, .taps = {4}, .stride = {4}, .padding = {0}}},
    {"stride_8", {.n = 1, .pixels = {17, 26}, .stride = {8}}},
    {"stride_9", {.n = 1, .pixels = {19, 29}, .stride = {9}, .past_tma = true}},
    {"dilation", {.dilation = {2, 3}, .padding = {2, 3}}},
    {"dilation_and_stride", {.pixels = {11, 13}, .stride = {2, 3}, .dilation = {3, 2}}},
    {"dilation_equal_to_stride", {.stride = {2}, .dilation = {2}, .padding = {2}}},
    {"dilation_36", {.pixels = {5, 40}, .dilation = {36}, .padding = {36}}},
    {"dilation_300", {.n = 1, .pixels = {2, 310}, .dilation = {1, 300}, .padding = {1, 300}, .past_tma = true}},
    {"padding_130", {.n = 1, .pixels = {2, 5}, .padding = {1, 130}, .past_tma = true}},
    {"one_tap_padded", {.taps = {1}}},
    {"one_tap_strided", {.taps = {1}, .stride = {2}, .padding = {0}}},
    {"transposed", {.transposed = true}},
    {"transposed_doubling", {.pixels = {5, 6}, .taps = {4}, .stride = {2}, .transposed = true}},
    {"transposed_patches", {.pixels = {5, 6}, .taps = {2}, .stride = {2}, .padding = {0}, .transposed = true}},
    {"output_padding", {.pixels = {5, 6}, .stride = {2, 3}, .transposed = true, .output_padding = {1, 2}}},
    {"output_padding_by_dilation", {.dilation = {3}, .transposed = true, .output_padding = {2, 0}}},
    {"transposed_cropped_deeply", {.stride = {2}, .padding = {5, 0}, .padding_after = {3, 7}, .transposed = true}},
    {"unbatched", {.n = 1, .unbatched = true}},
    {"reals", {.data = reals}},
    {"nan_in_first", {.data = specials_in_first, .padding = {0}}},
    {"nan_in_first_strided", {.data = specials_in_first, .stride = {2}, .dilation = {1, 2}, .padding = {0}}},
    {"one_axis", {.pixels = {75}}, hopper},
    {"one_axis_causal", {.pixels = {75}, .taps = {4}, .dilation = {2}, .padding = {6}, .padding_after = {0}}, hopper},
    {"one_axis_strided", {.pixels = {131}, .taps = {10}, .stride = {5}, .padding = {3}}, hardware_only},
    {"one_axis_long", {.n = 1, .c = 16, .k = 16, .pixels = {70'000}}, hardware_only},
    {"three_axes", {.pixels = {4, 5, 6}}, hopper},
    {"three_axes_mixed", {.pixels = {5, 6, 7}, .taps = {2, 3, 1}, .stride = {1, 2, 3}, .dilation = {2, 1, 1}, .padding = {0, 1, 2}}, hopper},
    {"three_axes_padding_17", {.n = 1, .pixels = {2, 2, 3}, .padding = {1, 1, 17}, .past_tma = true}, hardware_only},
    {"three_axes_transposed", {.pixels = {3, 4, 3}, .stride = {2}, .transposed = true, .output_padding = {1, 0, 1}}, hardware_only},
});

const std::vector<Case> channels = in_each_direction({
    {"c96", {.c = 96, .k = 96}, hopper},
    {"c16", {.c = 16, .k = 16}, hopper},
    {"c24", {.c = 24, .k = 40}, rdna3},
    {"c8", {.c = 8, .k = 8}},
    {"c72_k136", {.c = 72, .k = 136}},
    {"c320_k264", {.n = 1, .c = 320, .k = 264}},
    {"odd", {.c = 37, .k = 19}, rdna3},
    {"one_to_one", {.c = 1, .k = 1}, rdna3},
    {"one_to_four_strided", {.c = 1, .k = 4, .stride = {2}, .finish = bias_relu}},
    {"three_to_one_with_gaps", {.c = 3, .k = 1, .pixels = {12, 4}, .taps = {2, 3}, .stride = {3}, .padding = {2}}, hopper},
    {"one_to_eight", {.c = 1, .k = 8}, rdna3},
    {"to_one", {.k = 1}},
    {"stem", {.c = 3, .pixels = {20, 23}, .taps = {7}, .stride = {2}, .padding = {3}}, hopper},
    {"stem_planar", {.c = 3, .pixels = {20, 23}, .stride = {2}, .x = planar, .w = planar, .y = planar}},
    {"stem_dilated", {.c = 3, .dilation = {2}, .padding = {2}}, rdna3},
    {"stem_nan_in_first", {.data = specials_in_first, .c = 3, .padding = {0}}, rdna3},
    {"stem_of_patches", {.c = 3, .pixels = {28, 42}, .taps = {14}, .stride = {14}, .padding = {0}, .past_tma = true}},
    {"to_three_transposed", {.k = 3, .pixels = {5, 6}, .taps = {4}, .stride = {2}, .transposed = true}},
    {"one_tap", {.taps = {1}, .padding = {0}}, hopper},
    {"one_tap_planar", {.taps = {1}, .padding = {0}, .x = planar, .y = planar}},
    {"one_tap_groups", {.groups = 4, .taps = {1}, .padding = {0}}},
    {"one_tap_residual", {.k = 40, .taps = {1}, .padding = {0}, .finish = residual, .operand = planar}},
    {"groups_of_64", {.c = 128, .k = 128, .groups = 2}, hopper},
    {"groups_of_16", {.groups = 4}, hopper},
    {"groups_of_24_to_8", {.c = 72, .k = 24, .groups = 3, .stride = {2}}, rdna3},
    {"groups_of_5_to_7", {.c = 15, .k = 21, .groups = 3}, rdna3},
    {"groups_transposed", {.c = 32, .k = 48, .groups = 2, .stride = {2}, .transposed = true}, rdna3},
    {"groups_nan_in_first", {.data = specials_in_first, .c = 72, .k = 72, .groups = 3, .padding = {0}}, hopper},
    {"groups_of_4", {.groups = 16}, hopper},
    {"groups_of_4_nan_in_first", {.data = specials_in_first, .groups = 16, .padding = {0}}, hopper},
    {"groups_of_2_strided", {.groups = 32, .stride = {2}}, hopper},
    {"groups_of_8", {.groups = 8, .finish = bias_relu}, full("gfx1201")},
    {"groups_of_8_nan_in_first", {.data = specials_in_first, .groups = 8, .padding = {0}}},
    {"groups_of_4_planar", {.groups = 16, .x = planar, .w = planar, .y = planar}, rdna3},
    {"groups_of_4_f32", {.type = f32, .groups = 16, .taps = {5}, .padding = {2}}},
    {"groups_of_2_f64", {.type = f64, .c = 12, .k = 12, .groups = 6}},
    {"depthwise_9x9", {.groups = 64, .taps = {9}, .padding = {4}}},
    {"depthwise_planar_strided", {.groups = 64, .pixels = {21, 18}, .taps = {5, 3}, .stride = {2, 3}, .x = planar, .w = planar, .y = planar, .finish = residual}},
    {"depthwise_upsampling", {.c = 3, .k = 3, .groups = 3, .pixels = {3, 4}, .taps = {16}, .stride = {8}, .padding = {4}, .transposed = true, .x = planar, .y = planar}},
    {"groups_upsampling", {.c = 32, .k = 32, .groups = 2, .pixels = {3, 4}, .taps = {8}, .stride = {4}, .padding = {2}, .transposed = true}},
    {"depthwise", {.groups = 64}, quick("sm_90a")},
    {"depthwise_reals", {.data = reals, .groups = 64}, hopper},
    {"depthwise_nan_in_first", {.data = specials_in_first, .groups = 64, .padding = {0}}, hopper},
    {"depthwise_7x7", {.groups = 64, .taps = {7}, .padding = {3}}},
    {"depthwise_strided", {.groups = 64, .taps = {5}, .stride = {2}, .dilation = {1, 2}, .padding = {2}}, hopper},
    {"depthwise_planar", {.c = 19, .k = 19, .groups = 19, .x = planar, .w = planar, .y = planar}, full("gfx942")},
    {"depthwise_multiplier", {.c = 12, .k = 36, .groups = 12, .finish = bias_relu}},
    {"depthwise_transposed", {.groups = 64, .taps = {4}, .stride = {2}, .transposed = true}},
    {"depthwise_one_tap", {.groups = 64, .taps = {1}, .padding = {0}}},
    {"depthwise_causal", {.type = bf16, .groups = 64, .pixels = {300}, .taps = {4}, .padding = {3}, .padding_after = {0}, .x = planar, .y = planar}},
    {"depthwise_three_axes", {.type = f32, .c = 10, .k = 10, .groups = 10, .pixels = {4, 5, 6}, .finish = in_place}},
    {"depthwise_bytes", {.type = u8, .second_type = i8, .groups = 64}},
    {"no_images", {.n = 0}, rdna3},
    {"no_input_channels", {.c = 0}, rdna3},
    {"no_output_channels", {.k = 0}, hopper},
    {"no_pixels_but_padding", {.pixels = {0, 5}, .padding = {2}}, hopper},
    {"no_images_in_place", {.n = 0, .finish = in_place}},
    {"no_input_channels_but_a_bias", {.c = 0, .finish = bias_relu}},
});

/// A NaN times the padding's zero may count or not, so these have none where the other factor is padded.
const std::vector<Case> specials = {
    {"in_x_padded", {.data = specials_in_first}},
    {"in_w", {.data = specials_in_second, .padding = {0}}},
    {"in_w_of_groups", {.data = specials_in_second, .c = 72, .k = 72, .groups = 3, .padding = {0}}},
    {"in_dy_padded", {.direction = Direction::backward_data, .data = specials_in_first, .stride = {2}}},
    {"in_x_for_weights", {.direction = Direction::backward_weight, .data = specials_in_second}},
    {"in_x_that_no_window_reads", {.direction = Direction::backward_weight, .data = specials_in_second, .pixels = {10, 12}, .stride = {2}, .padding = {0}}},
    {"in_x_of_a_stem_for_weights", {.direction = Direction::backward_weight, .data = specials_in_second, .c = 3}},
    {"in_x_of_groups_for_weights", {.direction = Direction::backward_weight, .data = specials_in_second, .c = 72, .k = 72, .groups = 3}},
    {"in_x_depthwise_for_weights", {.direction = Direction::backward_weight, .data = specials_in_second, .groups = 64}, hopper},
};

const std::vector<Case> layouts = in_each_direction({
    {"planar", {.x = planar, .w = planar, .y = planar}, hopper},
    {"planar_strided", {.stride = {2}, .x = planar, .w = planar, .y = planar}, hopper},
    {"planar_x", {.x = planar}},
    {"planar_w", {.w = planar}, rdna3},
    {"planar_y", {.y = planar}},
    {"planar_cropped", {.x = planar_cropped, .w = planar_cropped, .y = planar_cropped}, rdna3},
    {"planar_groups", {.c = 48, .k = 48, .groups = 2, .x = planar, .w = planar, .y = planar}},
    {"planar_one_axis", {.pixels = {75}, .x = planar, .w = planar, .y = planar}},
    {"planar_three_axes", {.pixels = {4, 5, 6}, .x = planar, .w = planar, .y = planar}},
    {"pitched", {.x = pitched, .w = pitched, .y = pitched}, hopper},
    {"pitched_channel_tail", {.c = 20, .k = 20, .x = {.pitch = 4}, .w = {.pitch = 4}, .y = {.pitch = 4}}, rdna3},
    {"cropped", {.x = cropped, .w = cropped, .y = cropped}, hopper},
    {"cropped_strided", {.stride = {2}, .x = cropped, .y = cropped}, rdna3},
    {"misaligned", {.x = misaligned, .w = misaligned, .y = misaligned}, rdna3},
    {"shifted", {.x = shifted, .w = shifted, .y = shifted}, hopper},
    {"stepped", {.x = stepped, .w = stepped, .y = stepped}},
    {"mirrored_w", {.w = mirrored}, hopper},
    {"mirrored_images", {.x = mirrored, .y = mirrored}, rdna3},
    {"backwards", {.stride = {2}, .x = backwards, .w = backwards, .y = backwards}, rdna3},
    {"one_image_repeated", {.x = {.broadcast = "n"}, .y = {.broadcast = "n"}}, hopper},
    {"one_pixel_repeated", {.x = {.broadcast = "hw"}, .w = {.broadcast = "hw"}, .y = {.broadcast = "hw"}}, hopper},
    {"one_value_repeated", {.x = {.broadcast = "nchw"}, .y = {.broadcast = "nchw"}}, rdna3},
    {"one_filter_repeated", {.w = {.broadcast = "n"}}, rdna3},
});

const std::vector<Case> types = in_each_direction({
    {"f16_on_ada", {.data = reals}, full("sm_89")},
    {"f16_to_f32", {.output = f32, .data = reals}, full("gfx950")},
    {"bf16", {.type = bf16, .data = reals}, full("gfx1201")},
    {"bf16_strided", {.type = bf16, .c = 24, .stride = {2}}},
    {"f16_without_matrix_units", {}, full("gfx1030")},
    {"f32", {.type = f32, .data = reals}, full("gfx942")},
    {"f32_planar_odd", {.type = f32, .c = 5, .k = 7, .stride = {2}, .x = planar, .w = planar, .y = planar}},
    {"tf32", {.type = f32, .precision = Precision::tf32, .data = reals}, hopper},
    {"tf32_strided", {.type = f32, .precision = Precision::tf32, .c = 12, .k = 20, .stride = {2}}},
    {"f64", {.type = f64, .data = reals, .c = 24, .k = 24}, full("gfx90a")},
    {"f64_strided", {.type = f64, .c = 3, .k = 9, .stride = {2}, .finish = residual}},
    {"i8", {.type = i8}, hopper},
    {"u8", {.type = u8, .c = 48, .stride = {2}}},
    {"u8_by_i8", {.type = u8, .second_type = i8, .c = 35}, rdna3},
    {"i8_by_u8_stem", {.type = i8, .second_type = u8, .c = 3, .taps = {5}}},
    {"i8_to_f32", {.type = i8, .output = f32, .finish = bias_relu}},
});

const std::vector<Case> epilogues = in_each_direction({
    {"bias_relu", {.finish = bias_relu}, hopper},
    {"bias_relu_reals", {.data = reals, .finish = bias_relu}, hopper},
    {"bias_relu_passes_nan", {.data = specials_in_first, .padding = {0}, .finish = bias_relu}, hopper},
    {"bias_relu_planar", {.x = planar, .y = planar, .finish = bias_relu}},
    {"bias_relu_groups", {.groups = 2, .finish = bias_relu}},
    {"bias_stepped", {.finish = bias_relu, .operand = stepped}},
    {"bias_where_no_tap_reaches", {.pixels = {4, 5}, .taps = {2}, .stride = {3}, .padding = {0}, .transposed = true, .finish = bias_relu}},
    {"bias_of_merged_phases", {.pixels = {5, 6}, .taps = {2}, .stride = {2}, .padding = {0}, .transposed = true, .finish = bias_relu}},
    {"residual", {.finish = residual}, rdna3},
    {"residual_planar", {.finish = residual, .operand = planar}, rdna3},
    {"residual_of_planar", {.x = planar, .y = planar, .finish = residual}},
    {"residual_cropped_strided", {.stride = {2}, .finish = residual, .operand = cropped}, hopper},
    {"residual_for_each_image", {.finish = residual, .operand = {.broadcast = "hw"}}},
    {"residual_unbatched", {.n = 1, .unbatched = true, .finish = residual}, rdna3},
    {"in_place", {.finish = in_place}, rdna3},
    {"in_place_strided", {.stride = {2}, .finish = in_place}},
    {"in_place_planar", {.x = planar, .w = planar, .y = planar, .finish = in_place}},
});

const std::vector<Case> kernels = in_each_direction({
    {"whole_sums", {.n = 5, .kernel = "split1"}, hopper},
    {"split_sums", {.data = reals, .n = 12, .c = 192, .k = 192, .pixels = {7, 7}, .kernel = "split2"}, hopper},
    {"split_sums_in_place", {.n = 12, .c = 192, .k = 192, .pixels = {7, 7}, .finish = in_place, .kernel = "split2"}},
    {"stream_k", {.data = reals, .n = 12, .c = 192, .k = 192, .pixels = {7, 7}, .kernel = "streamk"}, rdna3},
    {"fragments", {.kernel = "window_fragment"}, hopper},
});
// clang-format on

using Cases = CaseTest;

TEST_P(Cases, MatchTheReference) {
    expect_right(variant().recipe);
}

std::vector<Case> all_cases(bool for_emulators) {
    const std::vector<Emulation> both_mainloops = {quick("sm_90a"), rdna3};
    std::vector<Case> all;
    const auto add = [&](const char* table, const std::vector<Case>& cases, bool shares_kernels = false) {
        for (Case each : for_emulators&& shares_kernels ? by_default_on(both_mainloops, cases) : cases) {
            each.name.insert(0, "_").insert(0, table);
            if (!for_emulators || each.emulation.target != hardware_only.target) {
                all.push_back(each);
            }
        }
    };
    add("geometry", geometries, true);
    add("specials", specials, true);
    add("channels", channels);
    add("layout", layouts);
    add("type", types);
    add("epilogue", epilogues);
    add("kernel", kernels);
    return all;
}

TW_ON_HARDWARE(Cases, all_cases(false));
TW_ON_NAMED_EMULATORS(Cases, all_cases(true));

} // namespace
} // namespace tilework::test
