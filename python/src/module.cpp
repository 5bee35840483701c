// The extension module `tilework._core`: errors, devices, targets and plans.
#include <exception>

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "aten.hpp"
#include "attention.hpp"
#include "conv.hpp"
#include "distance.hpp"
#include "epilogue.hpp"
#include "gemm.hpp"
#include "graph.hpp"
#include "rows.hpp"
#include "tilework/tilework.hpp"
#include "tuning.hpp"

namespace tilework::python {
namespace {

void bind_errors(nb::module_& module) {
    // Translators are tried from the last registered to the first, so the base class comes first.
    const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
    error.attr("__doc__") = "A driver, a compiler or an allocation failed.";
    const nb::exception<Unsupported> unsupported(module, "Unsupported", error);
    unsupported.attr("__doc__") =
        "The arguments make sense, but the device is absent or cannot do what they ask.";
    nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
        try {
            std::rethrow_exception(thrown);
        } catch (const InvalidArgument& invalid) {
            PyErr_Format(PyExc_ValueError, "%s", invalid.what());
        }
    });
}

void bind_devices(nb::module_& module) {
    nb::class_<DeviceInfo>(module, "Device", "A device that is present.")
        .def_ro("name", &DeviceInfo::name)
        .def_ro("description", &DeviceInfo::description)
        .def_ro("target", &DeviceInfo::target)
        .def_ro("processors", &DeviceInfo::processors)
        .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
        .def_ro("cache_bytes", &DeviceInfo::cache_bytes)
        .def_ro("has_kernels", &DeviceInfo::has_kernels)
        .def("__repr__", [](const DeviceInfo& device) {
            return "<Device " + device.name + ": " + device.description + ", " + device.target + ">";
        });
    nb::class_<TargetInfo>(module, "Target", "A row of the table of GPU targets.")
        .def_ro("name", &TargetInfo::name)
        .def_ro("family", &TargetInfo::family)
        .def_ro("wave_size", &TargetInfo::wave_size)
        .def_ro("shared_memory_bytes", &TargetInfo::shared_memory_bytes)
        .def_ro("instruction", &TargetInfo::instruction)
        .def_ro("fp8", &TargetInfo::fp8)
        .def_ro("oldest_compiler", &TargetInfo::oldest_compiler)
        .def("__repr__",
             [](const TargetInfo& target) { return "<Target " + target.name + ": " + target.family + ">"; });
    module.def("devices", devices, nb::call_guard<nb::gil_scoped_release>(),
               "Every device that is present: GPUs first, then the CPU.");
    module.def("targets", targets, "The table of GPU targets.");
}

/// Python cannot run a plan, because the arrays that it was made for may be gone.
void bind_plans(nb::module_& module) {
    nb::class_<RejectedKernel>(module, "RejectedKernel", "A kernel that a plan passed over, and why.")
        .def_ro("kernel", &RejectedKernel::kernel)
        .def_ro("reason", &RejectedKernel::reason)
        .def_ro("applicable", &RejectedKernel::applicable)
        .def("__repr__", [](const RejectedKernel& rejected) {
            return "<RejectedKernel " + rejected.kernel + ": " + rejected.reason + ">";
        });
    nb::class_<Plan>(module, "Plan", "The kernel chosen for a call, and why the others were not.")
        .def_prop_ro("kernel", &Plan::kernel)
        .def_prop_ro("instruction", &Plan::instruction)
        .def_prop_ro("target", &Plan::target)
        .def_prop_ro("workspace", &Plan::workspace)
        .def_prop_ro("notes", &Plan::notes)
        .def_prop_ro("rejected", &Plan::rejected)
        .def_prop_ro("tuned", is_tuned)
        .def("prepare", &Plan::prepare, nb::call_guard<nb::gil_scoped_release>(),
             "Compiles and loads the kernels now instead of at the first call.")
        .def("__str__", [](const Plan& plan) { return to_string(plan); })
        .def("__repr__",
             [](const Plan& plan) { return "<Plan " + plan.kernel() + " for " + plan.target() + ">"; });
}

} // namespace
} // namespace tilework::python

NB_MODULE(_core, module) {
    namespace python = tilework::python;
    // Frameworks keep objects alive past the interpreter's end, which nanobind would report as leaks.
    nanobind::set_leak_warnings(false);
    module.attr("version") = tilework::version();
    python::bind_errors(module);
    python::bind_devices(module);
    python::bind_plans(module);
    python::bind_tuning(module);
    python::bind_epilogues(module);
    python::bind_gemm(module);
    python::bind_distances(module);
    python::bind_convolutions(module);
    python::bind_rows(module);
    python::bind_attention(module);
    python::bind_graph(module);
    python::bind_aten(module);
}
