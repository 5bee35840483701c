// For tables whose cases run on the CPU, on real GPUs, and on the emulated GPUs that they name.
#pragma once

#include "support/device_test.hpp"

namespace tilework::test {

/// An emulated target. Each kernel takes seconds to compile for it, so prefer a target that has the kernels
/// of the case already: those of its operation, type and layout.
struct Emulation {
    std::string target = {};
    /// `make test` runs it even without FULL=1.
    bool is_quick = false;
};

inline Emulation quick(const char* target) {
    return {target, true};
}

inline Emulation full(const char* target) {
    return {target, false};
}

template <class Case>
std::vector<OnDevice<Case>> emulated(const std::vector<Case>& cases, bool quick_ones) {
    std::vector<OnDevice<Case>> parameters;
    for (const Case& each : cases) {
        if (!each.emulation.target.empty() && each.emulation.is_quick == quick_ones) {
            parameters.push_back({"emu:" + each.emulation.target, each});
        }
    }
    return parameters;
}

} // namespace tilework::test

#define TW_ON_REAL_GPUS(suite, variants)                                                                     \
    TW_ON_DEVICES(cuda, suite, on_device("cuda:0", variants));                                               \
    TW_ON_DEVICES(hip, suite, on_device("hip:0", variants))
#define TW_ON_HARDWARE(suite, variants)                                                                      \
    TW_ON_DEVICES(cpu, suite, on_device("cpu", variants));                                                   \
    TW_ON_REAL_GPUS(suite, variants)
#define TW_ON_NAMED_EMULATORS(suite, cases)                                                                  \
    TW_ON_DEVICES(emu, suite, emulated(cases, true));                                                        \
    TW_ON_DEVICES(full_emu, suite, emulated(cases, false))
