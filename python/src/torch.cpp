// PyTorch's tensors, read through DLPack's C exchange table, which is fast and needs no link to libtorch.
#include "torch.hpp"

#include <array>
#include <initializer_list>
#include <map>
#include <string>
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

constexpr const char* exchange_table_name = "a DLPack exchange table of version 1";

/// Null for a PyTorch without a table that these headers describe.
const DLPackExchangeAPI* exchange_table() {
    constexpr const char* capsule_name = "dlpack_exchange_api";
    const nb::object capsule =
        nb::getattr(loaded_attribute("torch", "Tensor"), "__dlpack_c_exchange_api__", nb::none());
    if (PyCapsule_IsValid(capsule.ptr(), capsule_name) == 0) {
        return nullptr;
    }
    // A newer table may lead to older ones. Each starts with its header.
    const auto* header =
        static_cast<DLPackExchangeAPIHeader*>(PyCapsule_GetPointer(capsule.ptr(), capsule_name));
    while (header != nullptr && header->version.major != DLPACK_MAJOR_VERSION) {
        header = header->prev_api;
    }
    const auto* table = reinterpret_cast<const DLPackExchangeAPI*>(header);
    // The protocol lets a table leave this function out.
    return table != nullptr && table->dltensor_from_py_object_no_sync != nullptr ? table : nullptr;
}

[[noreturn]] void refuse_pytorch(const std::string& missing) {
    const nb::object message =
        nb::module_::import_("tilework._requirements").attr("complaint")("torch", missing.c_str());
    throw Unsupported(nb::str(message).c_str());
}

class Torch final : public Framework {
public:
    explicit Torch(nb::module_ torch)
        : torch_(std::move(torch)), exchange_(exchange_table()), tensor_type_(torch_.attr("Tensor")) {
        if (exchange_ == nullptr) {
            missing_ = exchange_table_name;
        }
        find({"autograd", "forward_ad", "_current_level"});
        for (const ElementType& type : element_types) {
            if (size_in_bits(type.dtype) >= 8) {
                dtypes_[type.dtype] = find({type.name});
            }
        }
    }

    /// A PyTorch that lacks something is refused here, so that other libraries' arrays work beside it.
    [[nodiscard]] bool owns(nb::handle value) const {
        if (PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(tensor_type_.ptr())) == 0) {
            return false;
        }
        if (!missing_.empty()) {
            refuse_pytorch(missing_);
        }
        return true;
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

    [[nodiscard]] Array borrow(const Argument& argument, Access access) const override {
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
    /// None, and a note in `missing_`, unless this PyTorch has the attribute.
    nb::object find(std::initializer_list<const char*> path) {
        nb::object found = torch_;
        std::string name = "torch";
        for (const char* step : path) {
            found = nb::getattr(found, step, nb::none());
            name.append(".").append(step);
        }
        if (found.is_none() && missing_.empty()) {
            missing_ = name;
        }
        return found;
    }

    [[nodiscard]] Array view(const Argument& argument) const {
        constexpr std::string_view accepted = "a dense tensor with memory of its own";
        DLTensor source;
        if (exchange_->dltensor_from_py_object_no_sync(argument.value.ptr(), &source) != 0) {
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
        if (exchange_->current_work_stream(dlpack_device_type(device), device.index, &stream) != 0) {
            throw nb::python_error();
        }
        return stream;
    }

    nb::module_ torch_;
    std::string missing_;
    const DLPackExchangeAPI* exchange_;
    nb::object tensor_type_;
    nb::object empty_ = find({"empty"});
    nb::object empty_strided_ = find({"empty_strided"});
    nb::object parameter_type_ = find({"nn", "Parameter"});
    nb::object is_grad_enabled_ = find({"is_grad_enabled"});
    nb::object is_autocasting_ = find({"_C", "_is_any_autocast_enabled"});
    nb::object is_jit_tracing_ = find({"_C", "_is_tracing"});
    nb::object count_dispatch_modes_ = find({"_C", "_len_torch_dispatch_stack"});
    nb::object forward_ad_ = find({"autograd", "forward_ad"});
    nb::object increment_version_ = find({"_C", "_increment_version"});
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

const DLPackExchangeAPI& required_exchange_table() {
    const DLPackExchangeAPI* table = exchange_table();
    if (table == nullptr) {
        refuse_pytorch(exchange_table_name);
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
        if (!loaded_attribute("torch", "Tensor").is_none()) {
            torch = new Torch(nb::module_::import_("torch"));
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
