// Tells from an array's type and shape which kind of filter it is.
#include "filter.hpp"

#include <string>

#include "tilework/error.hpp"

namespace tilework::python {
namespace {

std::string tuple_text(const Dimensions& shape) {
    return nb::str(to_tuple(shape)).c_str();
}

/// The shapes that a filter of one type may have.
struct Shapes {
    Shapes(std::int64_t queries, std::int64_t rows, std::int64_t flags_in_element)
        : shared{(rows + flags_in_element - 1) / flags_in_element}, matrix{queries, shared[0]} {
        std::int64_t flags = 0;
        const bool overflows = __builtin_mul_overflow(queries, rows, &flags);
        flat = {overflows ? -1 : flags / flags_in_element + (flags % flags_in_element != 0 ? 1 : 0)};
    }

    Dimensions shared;
    Dimensions matrix;
    Dimensions flat;
};

[[noreturn]] void refuse(const Argument& argument, const Tensor& values, const std::string& doubt,
                         std::int64_t queries, std::int64_t rows) {
    const auto bits = [&](int flags_in_element) {
        const Shapes shapes(queries, rows, flags_in_element);
        return tuple_text(shapes.shared) + " for all queries, or " + tuple_text(shapes.matrix) + " or flat " +
               tuple_text(shapes.flat) + " for each";
    };
    const std::string_view type =
        argument.filter_type->empty() ? name(values.dtype()) : *argument.filter_type;
    throw InvalidArgument(argument.message(
        "is " + std::string(type) + " of shape " + tuple_text(values.shape()) + doubt +
        "; it must be bool of shape " + tuple_text({rows}) + " or " + tuple_text({queries, rows}) +
        "; or bits in uint32 or int32, " + bits(32) + "; or bits in uint8, " + bits(8)));
}

Tensor first_row(const Tensor& matrix) {
    return {matrix.data(), matrix.dtype(), {matrix.shape()[1]}, {matrix.strides()[1]}, matrix.device()};
}

} // namespace

Filter read_filter(Call& call, nb::handle value, std::int64_t queries, std::int64_t rows) {
    std::string_view type;
    Argument argument = call.argument("filter", value);
    argument.filter_type = &type;
    argument.remedy = "it must be bool, or bits packed in uint8, uint32 or int32";
    const Tensor values = call.borrow(argument, Access::read);
    if (values.dtype() != DType::u8 && values.dtype() != DType::i32) {
        argument.refuse_elements(name(values.dtype()));
    }

    using enum Filter::Kind;
    const bool is_mask = type == "bool";
    const Shapes shapes(queries, rows, is_mask ? 1 : size_in_bits(values.dtype()));
    const Dimensions& shape = values.shape();
    if (shape == Dimensions{1, shapes.shared[0]}) {
        return {is_mask ? mask : bitset, first_row(values)};
    }
    if (shape == shapes.matrix) {
        return {is_mask ? mask : bitmap, values};
    }
    if (shape == shapes.shared) {
        if (!is_mask && shape == shapes.flat && queries > 1 && rows > 0) {
            refuse(argument, values,
                   ", which may be a bitset or a flat bitmap (a bitset of shape (1, 1) leaves no doubt)",
                   queries, rows);
        }
        return {is_mask ? mask : bitset, values};
    }
    // With 8 or 32 queries a flat bitmap is this long too. uint32 is cuVS's type for one, and no mask's.
    if (!is_mask && type != "uint32" && shape == Dimensions{rows}) {
        refuse(argument, values,
               ", which looks like a mask (convert that to bool, or view a bitmap as uint32)", queries, rows);
    }
    if (is_mask || shape != shapes.flat) {
        refuse(argument, values, "", queries, rows);
    }
    return {bitmap, values};
}

} // namespace tilework::python
