// The parts of `tilework.torch` that run in every call of one of PyTorch's operators.
#include "aten.hpp"

#include <cstdint>
#include <string>
#include <utility>

#include <nanobind/stl/string_view.h>

#include "dlpack_types.hpp"
#include "options.hpp"
#include "tilework/error.hpp"
#include "tilework/grouped_gemm.hpp"
#include "torch.hpp"

namespace tilework::python {
namespace {

using namespace nb::literals;

const DLPackExchangeAPI& required_exchange_table() {
    const DLPackExchangeAPI* table = exchange_table();
    if (table == nullptr) {
        throw Unsupported("tilework.torch needs PyTorch 2.10 or later, for its DLPack exchange table");
    }
    return *table;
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
    /// What PyTorch's kernels ask of an address, at most.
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
        put(bytes, 't', tensor.device, tensor.dtype, tensor.ndim, address == 0, address % alignment == 0);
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

/// A product whose options have been read, for tensors that `tilework.torch` has found fit.
class Multiplier {
public:
    /// `allocate_bytes` makes the workspace of a call on GPU tensors.
    Multiplier(double alpha, double beta, std::string_view activation, std::string_view precision,
               bool fast_accumulation, nb::handle device, nb::callable allocate_bytes)
        : allocate_bytes_(std::move(allocate_bytes)) {
        options_.alpha = alpha;
        options_.beta = beta;
        options_.activation = activation.empty() ? Activation::none : parse_activation(activation);
        options_.precision = parse_precision(precision);
        options_.fast_accumulation = fast_accumulation;
        options_.device = read_device({"enable", "device", device});
    }

    /// Returns `d`. The last four may be None.
    [[nodiscard]] nb::object run(nb::handle a, nb::handle b, nb::handle d, nb::handle c, nb::handle scale_a,
                                 nb::handle scale_b, nb::handle offsets) const {
        GemmOptions options = options_;
        options.c = optional_view("c", c);
        options.scale_a.tensor = optional_view("scale_a", scale_a);
        options.scale_b.tensor = optional_view("scale_b", scale_b);
        const std::optional<Tensor> ends = optional_view("offsets", offsets);
        const Tensor left = view("a", a);
        const Tensor right = view("b", b);
        const Tensor result = view("out", d);
        const bool on_gpu = left.device().kind != DeviceKind::cpu;
        Stream stream = on_gpu ? current_stream(left.device()) : nullptr;
        nb::object scratch;
        {
            const nb::gil_scoped_release released;
            const Plan plan = ends ? plan_grouped_gemm(left, right, *ends, result, options)
                                   : plan_gemm(left, right, result, options);
            Workspace workspace;
            if (on_gpu && plan.workspace() > 0) {
                const nb::gil_scoped_acquire held;
                scratch = allocate_bytes_(plan.workspace());
                workspace = {view("the workspace", scratch).data(), plan.workspace()};
            }
            plan.run(stream, workspace);
        }
        return nb::borrow(d);
    }

private:
    [[nodiscard]] Tensor view(std::string_view name, nb::handle value) const {
        DLTensor source;
        if (exchange_.dltensor_from_py_object_no_sync(value.ptr(), &source) != 0) {
            throw nb::python_error();
        }
        return from_dlpack(source, {"gemm", name, value});
    }

    [[nodiscard]] std::optional<Tensor> optional_view(std::string_view name, nb::handle value) const {
        return value.is_none() ? std::nullopt : std::optional(view(name, value));
    }

    [[nodiscard]] Stream current_stream(Device device) const {
        Stream stream = nullptr;
        if (exchange_.current_work_stream(dlpack_device_type(device), device.index, &stream) != 0) {
            throw nb::python_error();
        }
        return stream;
    }

    const DLPackExchangeAPI& exchange_ = required_exchange_table();
    GemmOptions options_;
    nb::callable allocate_bytes_;
};

} // namespace

void bind_aten(nb::module_& module) {
    nb::class_<Signer>(module, "Signer").def(nb::init<>()).def("sign", &Signer::sign);
    nb::class_<Multiplier>(module, "Multiplier")
        .def(nb::init<double, double, std::string_view, std::string_view, bool, nb::handle, nb::callable>(),
             "alpha"_a, "beta"_a, "activation"_a, "precision"_a, "fast_accumulation"_a, "device"_a.none(),
             "allocate_bytes"_a)
        .def("run", &Multiplier::run, "a"_a, "b"_a, "d"_a, "c"_a = nb::none(), "scale_a"_a = nb::none(),
             "scale_b"_a = nb::none(), "offsets"_a = nb::none());
}

} // namespace tilework::python
