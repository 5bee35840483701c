// Tensors as the command line names them: `file.npy`, `file.safetensors:name` or `file.fvecs`.
#pragma once

#include <string>

#include "arrays/array.hpp"
#include "files/output_file.hpp"

namespace tilework::cli {

/// The file's first bytes decide its format, unless its extension is a vector format's. Throws
/// InvalidArgument, naming the file.
Array read_tensor(const std::string& argument);

/// Where a result goes. The extension decides the format.
class TensorDestination {
public:
    /// Refuses a destination that cannot be written, so that no work is spent on it. `default_name` names
    /// the tensor in a safetensors file unless the argument does.
    TensorDestination(const std::string& argument, std::string default_name);

    /// Replaces the file with a row-major array, whole or not at all. In .npy, bf16 and FP8 widen to f32.
    void write(const Array& array) const;

    /// Lays `output`, an empty file for this destination, out for an array that is computed in place.
    Array map(OutputFile& output, DType dtype, const Dimensions& shape) const;

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] bool is_same_file(const TensorDestination& other) const;

private:
    [[nodiscard]] bool is_npy() const;
    [[nodiscard]] std::string header(DType dtype, const Dimensions& shape) const;

    std::string path_;
    std::string tensor_name_;
};

} // namespace tilework::cli
