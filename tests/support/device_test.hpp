// Runs a suite on every device: the CPU, real GPUs, and the emulator of each representative target.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "tilework/tilework.hpp"

namespace tilework::test {

/// The variant of a suite that has only one.
struct Plain {
    std::string name = "plain";
};

template <class Variant>
struct OnDevice {
    std::string device;
    Variant variant;
};

template <class Variant>
void PrintTo(const OnDevice<Variant>& parameter, std::ostream* out) {
    std::string target = parameter.device.starts_with("emu:") ? parameter.device.substr(4) + "_" : "";
    std::ranges::replace(target, '-', '_');
    *out << target << parameter.variant.name;
}

template <class Variant>
std::vector<OnDevice<Variant>> on_device(const std::string& device, const std::vector<Variant>& variants) {
    std::vector<OnDevice<Variant>> parameters;
    parameters.reserve(variants.size());
    for (const Variant& variant : variants) {
        parameters.push_back({device, variant});
    }
    return parameters;
}

/// Between them they have every instruction, wave size and way of copying.
inline constexpr std::array representative_targets = {"sm_90a", "sm_89",   "gfx90a",  "gfx942",
                                                      "gfx950", "gfx1030", "gfx1100", "gfx1201"};

/// The emulated targets that take each variant. The `quick` one is each of them in turn. The others are all
/// the `rest`, or a `sample`: one more, and Hopper, whose mainloop no other target has.
enum class Share : std::uint8_t { quick, rest, sample };

template <class Variant>
std::vector<OnDevice<Variant>> on_emulators(std::string_view suite, const std::vector<Variant>& variants,
                                            Share share) {
    constexpr std::size_t count = representative_targets.size();
    std::vector<OnDevice<Variant>> parameters;
    for (std::size_t target = 0; target < count; ++target) {
        for (std::size_t i = 0; i < variants.size(); ++i) {
            const std::size_t turn = (suite.size() + i) % count;
            const bool is_sampled = target == 0 || target == (turn + count / 2) % count;
            if (target == turn ? share == Share::quick
                               : share == Share::rest || (share == Share::sample && is_sampled)) {
                parameters.push_back({std::string("emu:") + representative_targets[target], variants[i]});
            }
        }
    }
    return parameters;
}

/// `Variant` has a `name`. Variants are tests of their own, so that a GPU's kernels compile in parallel.
template <class Variant = Plain>
class DeviceTest : public testing::TestWithParam<OnDevice<Variant>> {
protected:
    void SetUp() override {
        try {
            if (const DeviceInfo info = describe(device()); !info.has_kernels) {
                GTEST_SKIP() << "there are no kernels for " << info.target;
            }
        } catch (const Unsupported& absence) {
            GTEST_SKIP() << absence.what();
        }
    }

    [[nodiscard]] Device device() const { return parse_device(this->GetParam().device); }
    [[nodiscard]] const Variant& variant() const { return this->GetParam().variant; }
    [[nodiscard]] bool on_cpu() const { return device().kind == DeviceKind::cpu; }
    [[nodiscard]] bool on_emulator() const { return device().kind == DeviceKind::emu; }
    [[nodiscard]] bool on_real_gpu() const { return !on_cpu() && !on_emulator(); }

    /// If emulated, the device has four multiprocessors, so that a small product has many tiles for each.
    [[nodiscard]] Device small_device() const {
        return on_emulator() ? parse_device(this->GetParam().device + ":4") : device();
    }

    /// Asks a GPU for the kernel with this in its name, and leaves the CPU its choice.
    [[nodiscard]] std::string gpu_kernel(const std::string& name) const { return on_cpu() ? "" : name; }

    /// Every input type on the CPU. A GPU compiles a kernel for each type, so it takes only the given one.
    [[nodiscard]] std::vector<DType> input_types(DType on_gpu) const {
        return on_cpu() ? std::vector{DType::f16, DType::bf16, DType::f32, DType::f64} : std::vector{on_gpu};
    }
};

} // namespace tilework::test

// `make test` leaves out the instances whose names start with "full".
#define TW_ON_DEVICES(instance, suite, parameters)                                                           \
    INSTANTIATE_TEST_SUITE_P(instance, suite, testing::ValuesIn(parameters),                                 \
                             testing::PrintToStringParamName())
#define TW_ON_GPUS(suite, variants, share)                                                                   \
    TW_ON_DEVICES(cuda, suite, on_device("cuda:0", variants));                                               \
    TW_ON_DEVICES(hip, suite, on_device("hip:0", variants));                                                 \
    TW_ON_DEVICES(emu, suite, on_emulators(#suite, variants, Share::quick));                                 \
    TW_ON_DEVICES(full_emu, suite, on_emulators(#suite, variants, share))
#define TW_ON_EVERY_DEVICE(suite, variants)                                                                  \
    TW_ON_DEVICES(cpu, suite, on_device("cpu", variants));                                                   \
    TW_ON_GPUS(suite, variants, Share::rest)
// For variants that differ in what the targets share, and are too many to compile for each.
#define TW_ON_A_SAMPLE_OF_DEVICES(suite, variants)                                                           \
    TW_ON_DEVICES(cpu, suite, on_device("cpu", variants));                                                   \
    TW_ON_GPUS(suite, variants, Share::sample)
