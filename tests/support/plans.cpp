// The instructions of each target, from the vendors' manuals and not from the library's table.
#include "support/plans.hpp"

#include <algorithm>
#include <array>
#include <future>
#include <optional>
#include <string_view>

#include "support/numbers.hpp"

namespace tilework::test {
namespace {

bool is_nvidia(std::string_view target) {
    return target.starts_with("sm_") || target.starts_with("compute_");
}

bool has_tf32(std::string_view target) {
    return is_nvidia(target) || target == "gfx942";
}

bool multiplies_fp8(std::string_view target, DType type) {
    if (type == DType::e4m3fnuz || type == DType::e5m2fnuz) {
        return target == "gfx942";
    }
    return is_fp8(type) && (target == "sm_89" || target.starts_with("sm_9") || target.starts_with("sm_1") ||
                            target == "gfx950" || target.starts_with("gfx12"));
}

std::string_view expected_instruction(std::string_view target, const Factors& factors) {
    const auto has = [&](DType type) { return factors.a == type || factors.b == type; };
    const bool needs_f32 = has(DType::f32) && (factors.precision == Precision::f32 || !has_tf32(target));
    if (target.starts_with("gfx9")) {
        return has(DType::f64) && target == "gfx908" ? "fma" : "mfma";
    }
    if (needs_f32) {
        return "fma";
    }
    if (is_nvidia(target)) {
        // Groups along K need operands transposed, which wgmma does for 16-bit ones. FP8 can become such.
        const bool has_16_bit_form = !has(DType::f32) && !(is_integer(factors.a) && is_integer(factors.b));
        const bool suits_wgmma = !has(DType::f64) && (has_16_bit_form || !factors.grouped_along_k);
        return target.starts_with("sm_90") && suits_wgmma ? "wgmma" : "mma.sync";
    }
    if (has(DType::f64)) {
        return "fma";
    }
    return !target.starts_with("gfx10") ? "wmma" : has(DType::bf16) ? "fma" : "dot";
}

/// Empty where either is right: a target may take a pair as it is with some scales and layouts only.
std::optional<bool> is_widened(std::string_view target, const Factors& factors) {
    if (is_integer(factors.a) && is_integer(factors.b)) {
        return std::nullopt;
    }
    if (factors.keeps_subnormals && factors.a == DType::f16 && target == "gfx90a") {
        return true;
    }
    if (bits_of(factors.a) > 8 && bits_of(factors.b) > 8) {
        return is_nvidia(target) || target.starts_with("gfx") ? std::optional(false) : std::nullopt;
    }
    const auto is_native = [&](DType type) {
        return multiplies_fp8(target, type) || (type == DType::e2m1 && target == "gfx950");
    };
    if (!is_native(factors.a) || !is_native(factors.b)) {
        return true;
    }
    const bool takes_scales = !factors.short_blocks || (factors.microscaled && target == "gfx950");
    const bool takes_layout = !factors.grouped_along_k || !target.starts_with("sm_90");
    return is_fp8(factors.a) && is_fp8(factors.b) && takes_scales && takes_layout ? std::optional(false)
                                                                                  : std::nullopt;
}

} // namespace

testing::AssertionResult uses_best_instruction(const Plan& plan, Device device, const Factors& factors) {
    const std::string target = describe(device).target;
    const auto failure = [&](const std::string& wanted) {
        return testing::AssertionFailure()
               << name(device) << " should multiply " << name(factors.a) << " by " << name(factors.b) << " "
               << wanted << ", but was given this plan:\n"
               << to_string(plan);
    };
    if (plan.target() != target) {
        return failure("as " + target);
    }
    const std::string instruction(expected_instruction(target, factors));
    if (device.kind != DeviceKind::cpu && !plan.instruction().starts_with(instruction)) {
        return failure("with " + instruction);
    }
    const bool says_widened = std::ranges::any_of(
        plan.notes(), [](const std::string& note) { return note.find("widened") != std::string::npos; });
    if (is_widened(target, factors).value_or(says_widened) != says_widened) {
        return failure(says_widened ? "as they are" : "with a note of what is widened");
    }
    return testing::AssertionSuccess();
}

bool has_tf32(Device device) {
    return has_tf32(describe(device).target);
}

DType own_e4m3(Device device) {
    return multiplies_fp8(describe(device).target, DType::e4m3fnuz) ? DType::e4m3fnuz : DType::e4m3;
}

std::vector<std::string> applicable_kernels(const Plan& chosen) {
    std::vector<std::string> names = {chosen.kernel()};
    for (const RejectedKernel& rival : chosen.rejected()) {
        if (rival.applicable) {
            names.push_back(rival.kernel);
        }
    }
    return names;
}

void prepare(const std::vector<std::string>& kernels, const std::function<Plan(const std::string&)>& plan) {
    constexpr std::size_t thread_count = 4;
    const auto prepare_run = [&](std::size_t run) {
        const std::size_t end = (run + 1) * kernels.size() / thread_count;
        for (std::size_t i = run * kernels.size() / thread_count; i < end; ++i) {
            plan(kernels[i]).prepare();
        }
    };
    std::array<std::future<void>, thread_count> threads;
    for (std::size_t run = 0; run < thread_count; ++run) {
        threads[run] = std::async(std::launch::async, prepare_run, run);
    }
    for (std::future<void>& thread : threads) {
        thread.get();
    }
}

GuardedMatrix guarded_workspace(Device device, std::size_t bytes) {
    return {device, DType::f16, 1, static_cast<std::int64_t>(bytes + 1) / 2, nullptr, {.offset = 8}};
}

Plan plan_with_scratch(const Tensor& a, const Tensor& b, const Tensor& d, GemmOptions options) {
    Plan cheapest = plan_gemm(a, b, d, options);
    for (const std::string& kernel : applicable_kernels(cheapest)) {
        options.kernel = kernel;
        if (Plan plan = plan_gemm(a, b, d, options); plan.workspace() > 0) {
            return plan;
        }
    }
    return cheapest;
}

} // namespace tilework::test
