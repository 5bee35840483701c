// The kernel that PyTorch's dispatcher calls. It repeats what `tilework.torch` did with the last such call.
#include "aten.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "multiplier.hpp"
#include "tilework/error.hpp"
#include "torch.hpp"

namespace tilework::python {
namespace {

using namespace nb::literals;

/// Some of PyTorch's kernels call other operators. In a reference, those must be PyTorch's too.
thread_local bool in_reference = false;

nb::object call(nb::handle function, const nb::args& arguments, const nb::kwargs& keywords) {
    nb::object result = nb::steal(PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()));
    if (!result.is_valid()) {
        throw nb::python_error();
    }
    return result;
}

/// Sums a call up in bytes: all of its arguments but the tensors' addresses and contents.
class Signer {
public:
    /// None if some argument cannot be read.
    [[nodiscard]] nb::object sign(const nb::tuple& arguments, const nb::dict& keywords) const {
        constexpr std::size_t usual_bytes = 384;
        std::string bytes;
        bytes.reserve(usual_bytes);
        bool readable = append_all(bytes, arguments);
        for (const auto [name, value] : keywords) {
            readable = readable && append(bytes, name) && append(bytes, value);
        }
        return readable ? nb::object(nb::bytes(bytes.data(), bytes.size())) : nb::none();
    }

private:
    /// What PyTorch's kernels and tilework's plans ask of an address, at most.
    static constexpr std::uintptr_t alignment = 16;

    template <typename... Values>
    static void put(std::string& bytes, const Values&... values) {
        (bytes.append(reinterpret_cast<const char*>(&values), sizeof(values)), ...);
    }

    template <typename Sequence>
    bool append_all(std::string& bytes, const Sequence& values) const {
        put(bytes, '[', values.size());
        bool readable = true;
        for (const nb::handle value : values) {
            readable = readable && append(bytes, value);
        }
        return readable;
    }

    bool append(std::string& bytes, nb::handle value) const {
        PyObject* object = value.ptr();
        if (PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(tensor_type_.ptr())) != 0) {
            return append_tensor(bytes, value);
        }
        if (nb::isinstance<nb::list>(value)) {
            return append_all(bytes, nb::borrow<nb::list>(value));
        }
        if (nb::isinstance<nb::float_>(value)) {
            put(bytes, 'f', nb::cast<double>(value));
        } else if (std::int64_t integer = 0; PyLong_CheckExact(object) && nb::try_cast(value, integer)) {
            put(bytes, 'i', integer);
        } else if (nb::isinstance<nb::str>(value)) {
            const auto text = nb::cast<std::string_view>(value);
            put(bytes, 's', text.size());
            bytes.append(text);
        } else if (value.is_none() || nb::isinstance<nb::bool_>(value) || value.type().is(dtype_type_)) {
            // Each of these values has one object, which lives as long as the process.
            put(bytes, 'o', reinterpret_cast<std::uintptr_t>(object));
        } else {
            return false;
        }
        return true;
    }

    bool append_tensor(std::string& bytes, nb::handle value) const {
        DLTensor tensor;
        if (exchange_.dltensor_from_py_object_no_sync(value.ptr(), &tensor) != 0) {
            PyErr_Clear();
            return false;
        }
        const auto address = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
        put(bytes, 't', tensor.device, tensor.dtype, tensor.ndim, address == 0,
            static_cast<std::uint8_t>(address % alignment));
        for (int axis = 0; axis < tensor.ndim; ++axis) {
            put(bytes, tensor.shape[axis], tensor.strides == nullptr ? -1 : tensor.strides[axis]);
        }
        // DLPack cannot say that a view is negated.
        put(bytes, nb::cast<bool>(is_neg_(value)));
        return true;
    }

    const DLPackExchangeAPI& exchange_ = required_exchange_table();
    nb::object tensor_type_ = loaded_attribute("torch", "Tensor");
    nb::object is_neg_ = tensor_type_.attr("is_neg");
    nb::object dtype_type_ = loaded_attribute("torch", "dtype");
};

/// How to repeat a call without running Python code.
struct Shortcut {
    /// A `Multiplier`, or PyTorch's kernel. It takes the operator's arguments.
    nb::callable action;
    /// Each call adds 1 to `counts[key]`. It is a defaultdict, whose default `nb::dict` would pass over.
    nb::object counts;
    nb::object key;
    /// Tells whether a setting of PyTorch that the action depends on has changed.
    std::optional<nb::callable> is_stale;

    /// Null if the call must go the long way.
    [[nodiscard]] nb::object take(const nb::args& arguments, const nb::kwargs& keywords) const {
        if (is_stale && nb::cast<bool>((*is_stale)())) {
            return {};
        }
        if (!nb::isinstance<Multiplier>(action)) {
            count();
            return call(action, arguments, keywords);
        }
        try {
            nb::object result = nb::inst_ptr<Multiplier>(action)->run(arguments, keywords);
            count();
            return result;
        } catch (const InvalidArgument&) {
            // The library refuses before it writes, so the long way meets the same refusal, and counts it.
            return {};
        } catch (const Unsupported&) {
            return {};
        }
    }

    void count() const { counts[key] = nb::object(counts[key]) + nb::int_(1); }
};

/// Looks a call up in `kernel.routes`, and passes it to `kernel.call` unless its route has a shortcut.
class Router {
public:
    explicit Router(nb::object kernel) : kernel_(std::move(kernel)) {}

    [[nodiscard]] nb::object run(const nb::args& arguments, const nb::kwargs& keywords) const {
        if (in_reference) {
            return call(kernel_.attr("original"), arguments, keywords);
        }
        const nb::object signature = signer_.sign(arguments, keywords);
        const nb::dict routes = nb::cast<nb::dict>(kernel_.attr(routes_));
        if (const nb::handle route = PyDict_GetItem(routes.ptr(), signature.ptr())) {
            // Held here, because another thread may drop the route while the product runs.
            if (const nb::object shortcut = route.attr(shortcut_); !shortcut.is_none()) {
                if (nb::object result = nb::cast<const Shortcut&>(shortcut).take(arguments, keywords)) {
                    return result;
                }
            }
        }
        return kernel_.attr(call_)(signature, arguments, keywords);
    }

private:
    nb::object kernel_;
    Signer signer_;
    nb::object routes_ = interned("routes");
    nb::object shortcut_ = interned("shortcut");
    nb::object call_ = interned("call");
};

} // namespace

void bind_aten(nb::module_& module) {
    bind_multiplier(module);
    nb::class_<Shortcut>(module, "Shortcut")
        .def(nb::init<nb::callable, nb::object, nb::object, std::optional<nb::callable>>(), "action"_a,
             "counts"_a, "key"_a, "is_stale"_a.none());
    nb::class_<Router>(module, "Router").def(nb::init<nb::object>()).def("run", &Router::run);
    module.def("set_in_reference", [](bool value) { in_reference = value; });
}

} // namespace tilework::python
