// NumPy's arrays, read through the buffer protocol because NumPy's DLPack export refuses ml_dtypes' types.
#include <memory>

#include "dlpack_types.hpp"
#include "framework.hpp"
#include "tilework/error.hpp"

namespace tilework::python {
namespace {

class NumPy final : public Framework {
public:
    explicit NumPy(const nb::module_& numpy)
        : array_type_(numpy.attr("ndarray")), empty_(numpy.attr("empty")) {}

    [[nodiscard]] bool owns(nb::handle value) const {
        return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(array_type_.ptr())) != 0;
    }

    [[nodiscard]] Array borrow(const Argument& argument, Access access) const override {
        refuse_mask(argument);
        const DType dtype = dtype_of(argument);
        const Tensor tensor = view(argument, dtype, access);
        return {size_in_bits(dtype) < 8 ? one_in_each_byte(tensor, dtype) : tensor,
                nb::borrow(argument.value)};
    }

    [[nodiscard]] Array allocate(nb::handle /*like*/, Device /*device*/, const Dimensions& shape,
                                 DType dtype) const override {
        if (dtype == DType::bf16 || dtype == DType::e8m0 || is_fp8(dtype)) {
            register_small_floats(dtype);
        }
        const nb::object array = empty_(to_tuple(shape), result_type(dtype).name);
        return {view({"numpy.empty", "the result", array}, dtype, Access::write), array};
    }

    [[nodiscard]] bool has_strides(nb::handle /*like*/) const override { return true; }

private:
    /// NumPy knows these types' names only once ml_dtypes has been imported.
    static void register_small_floats(DType wanted) {
        if (!loaded_attribute("ml_dtypes", "bfloat16").is_none()) {
            return;
        }
        if (!nb::steal(PyImport_ImportModule("ml_dtypes")).is_valid()) {
            PyErr_Clear();
            throw Unsupported("a NumPy result of type " + std::string(name(wanted)) +
                              " needs the package ml_dtypes; install it, or pass another out_dtype");
        }
    }

    void refuse_mask(const Argument& argument) const {
        if (argument.value.type().is(array_type_)) {
            return;
        }
        const nb::object masked = loaded_attribute("numpy.ma", "MaskedArray");
        if (!masked.is_none() && nb::isinstance(argument.value, masked)) {
            argument.refuse_type("an array without a mask, such as its .filled(0)");
        }
    }

    static DType dtype_of(const Argument& argument) {
        const nb::object dtype = argument.value.attr("dtype");
        // dtype.name says the same, but is computed in Python and takes microseconds.
        const nb::str name(dtype.attr("type").attr("__name__"));
        // Before NumPy 2, the Boolean type's name ends in an underscore.
        const std::string_view given = name.c_str();
        const std::string_view wanted = given == "bool_" ? "bool" : given;
        const std::optional<DType> found =
            find_dtype(argument, [&](const ElementType& type) { return wanted == type.name; });
        if (!found) {
            argument.refuse_elements(nb::str(dtype).c_str());
        }
        if (!nb::cast<bool>(dtype.attr("isnative"))) {
            throw InvalidArgument(argument.message(
                "is not in this machine's byte order; convert it with .astype(x.dtype.newbyteorder('='))"));
        }
        return *found;
    }

    static Tensor view(const Argument& argument, DType dtype, Access access) {
        // Asking for the format too would fail for the types that the protocol has no letter for.
        Py_buffer buffer;
        if (PyObject_GetBuffer(argument.value.ptr(), &buffer, PyBUF_STRIDES) != 0) {
            throw nb::python_error();
        }
        const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);
        if (access == Access::write && buffer.readonly != 0) {
            throw InvalidArgument(argument.message("is read-only"));
        }
        Dimensions shape;
        Dimensions strides;
        for (int axis = 0; axis < buffer.ndim; ++axis) {
            if (buffer.shape[axis] > 1 && buffer.strides[axis] % buffer.itemsize != 0) {
                throw InvalidArgument(
                    argument.message("has a stride of " + std::to_string(buffer.strides[axis]) +
                                     " bytes; it must be a multiple of " + std::to_string(buffer.itemsize) +
                                     ", the size of an element"));
            }
            shape.push_back(buffer.shape[axis]);
            strides.push_back(buffer.strides[axis] / buffer.itemsize);
        }
        return {buffer.buf, dtype, shape, strides, Device{}};
    }

    nb::object array_type_;
    nb::object empty_;
};

} // namespace

const Framework* numpy_framework(nb::handle value) {
    // Never destroyed, because the interpreter is gone by the time that statics are.
    static const NumPy* numpy = nullptr;
    if (numpy == nullptr && !loaded_attribute("numpy", "ndarray").is_none()) {
        numpy = new NumPy(nb::module_::import_("numpy"));
    }
    return numpy != nullptr && numpy->owns(value) ? numpy : nullptr;
}

} // namespace tilework::python
