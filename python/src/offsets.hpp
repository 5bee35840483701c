// Where the groups of a grouped operator end.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "call.hpp"

namespace tilework::python {

/// An array of i32 is viewed where it is. For a call on host arrays, a list or an int64 array is copied.
class Offsets {
public:
    Offsets(Call& call, nb::handle value);

    /// Valid for as long as this and the call live.
    [[nodiscard]] Tensor tensor() const;

private:
    std::optional<Tensor> view_;
    std::vector<std::int32_t> copy_;
};

} // namespace tilework::python
