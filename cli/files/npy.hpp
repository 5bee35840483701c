// NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include "arrays/array.hpp"
#include "files/input_file.hpp"

namespace tilework::cli {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Takes versions 1 to 3, C or Fortran order, and either byte order.
Array read_npy(InputFile& file);

/// What precedes a row-major array in a file of version 1.
std::string npy_header(DType dtype, const Dimensions& shape);

} // namespace tilework::cli
