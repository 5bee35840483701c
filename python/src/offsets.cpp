// Where the groups of a grouped operator end.
#include "offsets.hpp"

#include <string>

#include "tilework/error.hpp"

namespace tilework::python {
namespace {

/// What `cumsum` gives in every library, and a type that tilework has no name for.
bool is_int64_array(nb::handle value) {
    const nb::str dtype(nb::getattr(value, "dtype", nb::none()));
    return std::string_view(dtype.c_str()).ends_with("int64");
}

std::int32_t read_offset(const Argument& argument) {
    if (PyIndex_Check(argument.value.ptr()) == 0) {
        argument.refuse_type("an integer");
    }
    std::int32_t offset = 0;
    if (!nb::try_cast(nb::int_(argument.value), offset)) {
        const std::string text = nb::str(argument.value).c_str();
        throw InvalidArgument(argument.message("is " + text + "; it must fit in 32 bits"));
    }
    return offset;
}

} // namespace

Offsets::Offsets(Call& call, nb::handle value) {
    const Argument argument = call.argument("offsets", value);
    const bool is_array = framework_of(value) != nullptr;
    if (is_array && !is_int64_array(value)) {
        view_ = call.input(argument.name, value);
        return;
    }
    if (call.on_gpu()) {
        // A copy to the GPU would be hidden work on every call, and a captured graph would freeze its values.
        throw nb::type_error(
            argument.message("must be an int32 array on " + name(call.first().device()) + ", where a is")
                .c_str());
    }
    const nb::object items = is_array ? value.attr("tolist")() : nb::borrow(value);
    if (PySequence_Check(items.ptr()) == 0) {
        argument.refuse_type("a vector or a list of integers");
    }
    for (const nb::handle item : items) {
        copy_.push_back(read_offset(call.argument("an offset", item)));
    }
}

Tensor Offsets::tensor() const {
    return view_ ? *view_ : Tensor(copy_.data(), DType::i32, {std::ssize(copy_)});
}

} // namespace tilework::python
