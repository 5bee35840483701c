// The formats of vector collections: TEXMEX's .fvecs and its kin, and big-ann-benchmarks' .fbin and its kin.
#pragma once

#include <optional>
#include <string>

#include "arrays/array.hpp"
#include "files/input_file.hpp"

namespace tilework::cli {

struct VectorFormat {
    DType dtype;
    /// Each row starts with its length. Otherwise the file starts with the number of rows and their length.
    bool length_in_each_row;
};

/// These formats have no magic string, so the extension decides.
std::optional<VectorFormat> vector_format(const std::string& path);

/// A matrix with a row for each vector.
Array read_vectors(InputFile& file, const VectorFormat& format);

} // namespace tilework::cli
