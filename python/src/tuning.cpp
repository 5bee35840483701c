// The work runs without the GIL, and takes it to report progress, which is also where Ctrl-C ends it.
#include "tuning.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "options.hpp"
#include "tilework/tuning.hpp"

namespace tilework::python {
namespace {

ProgressReport reporting_to(nb::handle progress) {
    return [progress](std::string_view stage, double share) {
        const nb::gil_scoped_acquire held;
        progress(stage, share);
    };
}

void bind_results(nb::module_& module) {
    nb::class_<KernelTrial>(module, "KernelTrial", "What tuning found out about one kernel.")
        .def_ro("kernel", &KernelTrial::kernel)
        .def_ro("failure", &KernelTrial::failure)
        .def_ro("seconds", &KernelTrial::seconds)
        .def_ro("spread", &KernelTrial::spread)
        .def("__repr__", [](const KernelTrial& trial) {
            return trial.failure.empty()
                       ? nb::str("<KernelTrial {}: {:.3g} s>").format(trial.kernel, trial.seconds)
                       : nb::str("<KernelTrial {}: {}>").format(trial.kernel, trial.failure);
        });
    nb::class_<TuningResult>(module, "TuningResult", "A problem's winner, and the trials of its kernels.")
        .def_ro("problem", &TuningResult::problem)
        .def_ro("kernel", &TuningResult::kernel)
        .def_ro("default_kernel", &TuningResult::default_kernel)
        .def_ro("trials", &TuningResult::trials)
        .def_ro("error", &TuningResult::error)
        .def("__repr__", [](const TuningResult& result) {
            return "<TuningResult " + result.problem + ": " + result.kernel + result.error + ">";
        });
    nb::class_<PackSummary>(module, "PackSummary", "What went into a pack.")
        .def_ro("problems", &PackSummary::problems)
        .def_ro("kernels", &PackSummary::kernels)
        .def_ro("bytes", &PackSummary::bytes)
        .def_ro("left_out", &PackSummary::left_out);
}

} // namespace

void bind_tuning(nb::module_& module) {
    using Released = nb::call_guard<nb::gil_scoped_release>;
    using Names = std::vector<std::string>;
    bind_results(module);
    module.def(
        "tune", [](const Plan& plan, nb::handle progress) { return tune(plan, {reporting_to(progress)}); },
        Released());
    module.def(
        "tune_recording",
        [](const std::string& path, nb::handle device, nb::handle progress) {
            const std::optional<Device> named = read_device({"tune", "device", device});
            const nb::gil_scoped_release released;
            return tune_recording(path, named, {reporting_to(progress)});
        },
        nb::arg("path"), nb::arg("device").none(), nb::arg("progress"));
    module.def(
        "compile_pack",
        [](const Names& recordings, const Names& targets, const std::string& path, nb::handle progress) {
            return compile_pack(recordings, targets, path, reporting_to(progress));
        },
        Released());
    module.def("tuning_file", tuning_file, Released());
    module.def("use_tuning_file", use_tuning_file, Released());
    module.def("load_pack", load_pack, Released());
}

} // namespace tilework::python
