// PyTorch's tensors, read through DLPack's C exchange table, which is fast and needs no link to libtorch.
#include "torch.hpp"

#include <array>
#include <map>
#include <utility>

#include "dlpack_types.hpp"
#include "framework.hpp"
#include "tilework/error.hpp"

namespace tilework::python {
namespace {

using namespace nb::literals;

bool is_true(const nb::object& value) {
    return value.ptr() == Py_True;
}

class Torch final : public Framework {
public:
    Torch(const nb::module_& torch, const DLPackExchangeAPI& exchange)
        : exchange_(exchange), tensor_type_(torch.attr("Tensor")), empty_(torch.attr("empty")),
          empty_strided_(torch.attr("empty_strided")), parameter_type_(torch.attr("nn").attr("Parameter")),
          is_grad_enabled_(torch.attr("is_grad_enabled")),
          is_autocasting_(torch.attr("_C").attr("_is_any_autocast_enabled")),
          is_jit_tracing_(torch.attr("_C").attr("_is_tracing")),
          count_dispatch_modes_(torch.attr("_C").attr("_len_torch_dispatch_stack")),
          forward_ad_(torch.attr("autograd").attr("forward_ad")),
          increment_version_(torch.attr("_C").attr("_increment_version")) {
        for (const ElementType& type : element_types) {
            if (size_in_bits(type.dtype) >= 8) {
                dtypes_[type.dtype] = torch.attr(type.name);
            }
        }
    }

    [[nodiscard]] bool owns(nb::handle value) const {
        return PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(tensor_type_.ptr())) != 0;
    }

    /// Whether the tensor is a subclass, such as a DTensor or a tracer's, or autograd must see its use.
    [[nodiscard]] bool is_watched(nb::handle tensor) const {
        if (!tensor.type().is(tensor_type_) && !tensor.type().is(parameter_type_)) {
            return true;
        }
        return is_true(tensor.attr(requires_grad_)) && is_true(is_grad_enabled_());
    }

    /// Whether this thread is in a mode that changes or records operators.
    [[nodiscard]] bool has_mode() const {
        return is_true(is_autocasting_()) || nb::cast<int>(count_dispatch_modes_()) > 0 ||
               is_true(is_jit_tracing_()) || nb::cast<int>(forward_ad_.attr(current_level_)) >= 0;
    }

    [[nodiscard]] Array borrow(const Argument& argument, Access access,
                               std::optional<Stream> consumer) const override {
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

    [[nodiscard]] Array allocate(nb::handle like, Device device, const Dimensions& shape,
                                 DType dtype) const override {
        // PyTorch parses extents given one by one a microsecond sooner than a tuple, but needs at least one.
        std::array<nb::object, Dimensions::max_rank> size;
        std::array<PyObject*, Dimensions::max_rank + 2> arguments{};
        std::size_t positional = 0;
        const auto add = [&](nb::object value) {
            size[positional] = std::move(value);
            arguments[positional] = size[positional].ptr();
            ++positional;
        };
        for (const std::int64_t extent : shape) {
            add(nb::int_(extent));
        }
        if (shape.size() == 0) {
            add(nb::tuple());
        }
        arguments[positional] = dtypes_.at(result_type(dtype).dtype).ptr();
        arguments[positional + 1] = torch_device(like, device).ptr();
        const nb::object tensor =
            nb::steal(PyObject_Vectorcall(empty_.ptr(), arguments.data(), positional, empty_keywords_.ptr()));
        if (!tensor.is_valid()) {
            throw nb::python_error();
        }
        return view({"torch.empty", "the result", tensor});
    }

    [[nodiscard]] bool has_strides(nb::handle /*like*/) const override { return true; }

    /// A permuted tensor would be a view, which autograd does not let a caller change in place.
    [[nodiscard]] Array allocate_ordered(nb::handle like, Device device, const Dimensions& shape, DType dtype,
                                         Order order) const override {
        const Dimensions strides = order.shown(Tensor(nullptr, dtype, order.stored(shape)).strides());
        const nb::object tensor = empty_strided_(to_tuple(shape), to_tuple(strides),
                                                 "dtype"_a = dtypes_.at(result_type(dtype).dtype),
                                                 "device"_a = torch_device(like, device));
        return view({"torch.empty_strided", "the result", tensor});
    }

    void mark_written(nb::handle array) const override { increment_version_(nb::make_tuple(array)); }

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

    /// A tensor makes a new object each time that it is asked.
    [[nodiscard]] nb::handle torch_device(nb::handle like, Device device) const {
        nb::object& known = devices_[{device.kind, device.index}];
        if (!known.is_valid()) {
            known = like.attr(device_);
        }
        return known;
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
    nb::object empty_strided_;
    nb::object parameter_type_;
    nb::object is_grad_enabled_;
    nb::object is_autocasting_;
    nb::object is_jit_tracing_;
    nb::object count_dispatch_modes_;
    nb::object forward_ad_;
    nb::object increment_version_;
    std::map<DType, nb::object> dtypes_;
    /// Guarded by the GIL.
    mutable std::map<std::pair<DeviceKind, int>, nb::object> devices_;
    // Making these names anew would cost more than the rest of a call.
    nb::object requires_grad_ = interned("requires_grad");
    nb::object current_level_ = interned("_current_level");
    nb::object is_neg_ = interned("is_neg");
    nb::object device_ = interned("device");
    nb::object empty_keywords_ = nb::make_tuple(interned("dtype"), device_);
};

} // namespace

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

const DLPackExchangeAPI& required_exchange_table() {
    const DLPackExchangeAPI* table = exchange_table();
    if (table == nullptr) {
        throw Unsupported("tilework.torch needs PyTorch 2.10 or later, for its DLPack exchange table");
    }
    return *table;
}

nb::object interned(const char* text) {
    return nb::steal(PyUnicode_InternFromString(text));
}

namespace {

/// Null until the caller has imported PyTorch.
const Torch* loaded_torch() {
    // Never destroyed, because the interpreter is gone by the time that statics are.
    static const Torch* torch = nullptr;
    static const nb::handle module_name = interned("torch").release();
    if (torch == nullptr && PyDict_GetItem(PyImport_GetModuleDict(), module_name.ptr()) != nullptr) {
        if (const DLPackExchangeAPI* table = exchange_table()) {
            torch = new Torch(nb::module_::import_("torch"), *table);
        }
    }
    return torch;
}

} // namespace

const Framework* torch_framework(nb::handle value) {
    const Torch* torch = loaded_torch();
    return torch != nullptr && torch->owns(value) ? torch : nullptr;
}

bool needs_torch_dispatcher(const nb::tuple& arguments, nb::handle operands) {
    const Torch* torch = loaded_torch();
    if (torch == nullptr) {
        return false;
    }
    bool has_tensor = false;
    const auto is_watched = [&](nb::handle value) {
        if (value.is_none() || !torch->owns(value)) {
            return false;
        }
        has_tensor = true;
        return torch->is_watched(value);
    };
    for (const nb::handle value : arguments) {
        if (is_watched(value)) {
            return true;
        }
    }
    if (!operands.is_none() && nb::hasattr(operands, "keys")) {
        for (const nb::handle name : operands) {
            if (is_watched(nb::object(operands[name]))) {
                return true;
            }
        }
    }
    return has_tensor && torch->has_mode();
}

} // namespace tilework::python
