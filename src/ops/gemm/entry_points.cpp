// The entry points of GEMM: tensors → problem → plan → launch.
#include "tilework/gemm.hpp"

#include "ops/gemm/call.hpp"
#include "ops/planner.hpp"
#include "tilework/grouped_gemm.hpp"

namespace tilework {
namespace {

using detail::check_call;
using detail::GemmCall;

constexpr std::string_view planned_options =
    "options, or for another form of epilogue (beta = 0 and each factor of 1 drop a step)";

} // namespace

Plan plan_gemm(const Tensor& a, const Tensor& b, const Tensor& d, const GemmOptions& options) {
    return detail::make_plan(std::make_unique<GemmCall>(check_call(a, b, nullptr, d, options)), options);
}

void gemm(const Tensor& a, const Tensor& b, const Tensor& d, const GemmOptions& options) {
    plan_and_run(check_call(a, b, nullptr, d, options), options);
}

void gemm(const Plan& plan, const Tensor& a, const Tensor& b, const Tensor& d, const GemmOptions& options) {
    run_again(plan, check_call(a, b, nullptr, d, options), options, planned_options);
}

Plan plan_grouped_gemm(const Tensor& a, const Tensor& b, const Tensor& offsets, const Tensor& d,
                       const GemmOptions& options) {
    return detail::make_plan(std::make_unique<GemmCall>(check_call(a, b, &offsets, d, options)), options);
}

void grouped_gemm(const Tensor& a, const Tensor& b, const Tensor& offsets, const Tensor& d,
                  const GemmOptions& options) {
    plan_and_run(check_call(a, b, &offsets, d, options), options);
}

void grouped_gemm(const Plan& plan, const Tensor& a, const Tensor& b, const Tensor& offsets, const Tensor& d,
                  const GemmOptions& options) {
    run_again(plan, check_call(a, b, &offsets, d, options), options, planned_options);
}

} // namespace tilework
