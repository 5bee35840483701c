// The safetensors format.
#pragma once

#include <string>
#include <vector>

#include "arrays/array.hpp"
#include "files/input_file.hpp"

namespace tilework::cli {

/// Reads the header and that one tensor. A file's only tensor needs no name.
Array read_safetensors(InputFile& file, const std::string& tensor_name);

std::vector<std::string> list_safetensors(InputFile& file);

/// What precedes a row-major array in a file that holds nothing else.
std::string safetensors_header(DType dtype, const Dimensions& shape, const std::string& tensor_name);

} // namespace tilework::cli
