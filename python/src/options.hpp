// Reads the arguments that are not arrays. Each raises TypeError for a value of the wrong kind.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "framework.hpp"
#include "tilework/gemm.hpp"

namespace tilework::python {

/// Python's and NumPy's real scalars. An array of one element is none: reading it would wait for its device.
std::optional<double> as_number(nb::handle value);

double read_number(const Argument& argument);

/// Python's and NumPy's integers from 0 up. Raises ValueError for a negative one.
std::int64_t read_count(const Argument& argument);

bool read_flag(const Argument& argument);

/// PyTorch's and JAX's shapes are tuples.
inline bool is_sequence(nb::handle value) {
    return nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value);
}

/// Empty for None. The text lives as long as the argument.
std::string_view read_text(const Argument& argument);

Activation read_activation(const Argument& argument);

/// Takes a name, a `torch.device` or an item of `tilework.devices()`.
std::optional<Device> read_device(const Argument& argument);

/// Takes a name, or any library's type object.
std::optional<DType> read_dtype(const Argument& argument);

} // namespace tilework::python
