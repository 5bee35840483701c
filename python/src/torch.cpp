// PyTorch's tensors, read through DLPack's C exchange table, which is fast and needs no link to libtorch.
#include <array>
#include <map>

#include "dlpack_types.hpp"
#include "framework.hpp"
#include "tilework/error.hpp"

namespace tilework::python {
namespace {

using namespace nb::literals;

nb::object interned(const char* text) {
    return nb::steal(PyUnicode_InternFromString(text));
}

class Torch final : public Framework {
public:
    Torch(const nb::module_& torch, const DLPackExchangeAPI& exchange)
        : exchange_(exchange), tensor_type_(torch.attr("Tensor")), empty_(torch.attr("empty")),
          is_grad_enabled_(torch.attr("is_grad_enabled")),
          increment_version_(torch.attr("autograd").attr("graph").attr("increment_version")) {
        for (const ElementType& type : element_types) {
            if (size_in_bits(type.dtype) >= 8) {
                dtypes_[type.dtype] = torch.attr(type.name);
            }
        }
    }

    [[nodiscard]] bool owns(nb::handle value) const {
        return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(tensor_type_.ptr())) != 0;
    }

    [[nodiscard]] Array borrow(const Argument& argument, Access access,
                               std::optional<Stream> consumer) const override {
        if (nb::cast<bool>(argument.value.attr(requires_grad_)) && nb::cast<bool>(is_grad_enabled_())) {
            throw InvalidArgument(argument.message("requires grad, and this operator records no gradient; "
                                                   "call it under torch.no_grad() or pass .detach()"));
        }
        Array array = view(argument);
        // DLPack cannot say that a view is negated. Conjugation changes no type that tilework takes.
        if (nb::cast<bool>(argument.value.attr(is_neg_)())) {
            if (access == Access::write) {
                throw InvalidArgument(argument.message("is a negated view; pass a plain tensor"));
            }
            array = view({argument.operation, argument.name, argument.value.attr("resolve_neg")()});
        }
        // A ROCm build of PyTorch calls its GPUs "cuda", but tells DLPack the truth.
        if (const Device device = array.tensor.device(); device.kind != DeviceKind::cpu) {
            array.stream = current_stream(device);
            if (consumer && consumer != array.stream) {
                // An export makes the consumer's stream wait for PyTorch's.
                array.owner.attr("detach")().attr("__dlpack__")("stream"_a =
                                                                    dlpack_stream(device, *consumer));
            }
        }
        return array;
    }

    [[nodiscard]] Array allocate(nb::handle like, Device /*device*/, const Dimensions& shape,
                                 DType dtype) const override {
        // PyTorch parses extents given one by one a microsecond sooner than a tuple, but needs at least one.
        const nb::tuple size = shape.size() > 0 ? to_tuple(shape) : nb::make_tuple(nb::tuple());
        const nb::object device = like.attr(device_);
        std::array<PyObject*, Dimensions::max_rank + 2> arguments{};
        std::size_t positional = 0;
        for (const nb::handle extent : size) {
            arguments[positional++] = extent.ptr();
        }
        arguments[positional] = dtypes_.at(result_type(dtype).dtype).ptr();
        arguments[positional + 1] = device.ptr();
        const nb::object tensor =
            nb::steal(PyObject_Vectorcall(empty_.ptr(), arguments.data(), positional, empty_keywords_.ptr()));
        if (!tensor.is_valid()) {
            throw nb::python_error();
        }
        return view({"torch.empty", "the result", tensor});
    }

    void mark_written(nb::handle array) const override { increment_version_(array); }

private:
    [[nodiscard]] Array view(const Argument& argument) const {
        constexpr std::string_view accepted = "a dense tensor with memory of its own";
        DLTensor source;
        if (exchange_.dltensor_from_py_object_no_sync(argument.value.ptr(), &source) != 0) {
            // Sparse, nested and meta tensors end here, with a C++ stack trace for a message.
            PyErr_Clear();
            argument.refuse_type(accepted);
        }
        const Tensor tensor = from_dlpack(source, argument);
        if (source.data == nullptr && tensor.elements() != 0) {
            argument.refuse_type(accepted);
        }
        return {tensor, nb::borrow(argument.value)};
    }

    [[nodiscard]] Stream current_stream(Device device) const {
        Stream stream = nullptr;
        if (exchange_.current_work_stream(dlpack_device_type(device), device.index, &stream) != 0) {
            throw nb::python_error();
        }
        return stream;
    }

    const DLPackExchangeAPI& exchange_;
    nb::object tensor_type_;
    nb::object empty_;
    nb::object is_grad_enabled_;
    nb::object increment_version_;
    std::map<DType, nb::object> dtypes_;
    // Making these names anew would cost more than the rest of a call.
    nb::object requires_grad_ = interned("requires_grad");
    nb::object is_neg_ = interned("is_neg");
    nb::object device_ = interned("device");
    nb::object empty_keywords_ = nb::make_tuple(interned("dtype"), device_);
};

/// Null for a PyTorch without a table that these headers describe. Its tensors then take the general path.
const DLPackExchangeAPI* exchange_table() {
    constexpr const char* capsule_name = "dlpack_exchange_api";
    const nb::object capsule =
        nb::getattr(loaded_attribute("torch", "Tensor"), "__dlpack_c_exchange_api__", nb::none());
    if (PyCapsule_IsValid(capsule.ptr(), capsule_name) == 0) {
        return nullptr;
    }
    const auto* table = static_cast<DLPackExchangeAPI*>(PyCapsule_GetPointer(capsule.ptr(), capsule_name));
    return table->header.version.major == DLPACK_MAJOR_VERSION ? table : nullptr;
}

} // namespace

const Framework* torch_framework(nb::handle value) {
    // Never destroyed, because the interpreter is gone by the time that statics are.
    static const Torch* torch = nullptr;
    if (torch == nullptr) {
        if (const DLPackExchangeAPI* table = exchange_table()) {
            torch = new Torch(nb::module_::import_("torch"), *table);
        }
    }
    return torch != nullptr && torch->owns(value) ? torch : nullptr;
}

} // namespace tilework::python
