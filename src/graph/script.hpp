// The text of a call.
//
// Statements are separated by "; " and words by spaces. The first is "gemm 1" or "conv 1", with the format's
// version. The factors are t0 and t1, further inputs t2 and on, and the outputs y0 and on. In a gated product
// acc.1 is the second half of the columns, and t2.0 or y0.1 a half of a tensor's last axis.
//
//     gemm 1; precision tf32; scale_a t2; v0 add acc t3; v1 gelu v0; store y1 v0; amax y2 v1; store y0 v1
//
// "rows 2 5" takes 5 of t0's rows from row 2 on, and "columns" does so of t1; both cut the factor's scale
// too. The last `store` is the library's D. A convolution's options have the names in ConvOptions.
#pragma once

#include <string_view>

namespace tilework::graph::detail {

inline constexpr std::string_view script_version = "1";

} // namespace tilework::graph::detail
