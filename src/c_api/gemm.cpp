// GEMM and grouped GEMM in the C API.
#include "c_api/arguments.hpp"
#include "c_api/plan.hpp"
#include "tilework/grouped_gemm.hpp"

using tilework::detail::c_api::create_plan;
using tilework::detail::c_api::guarded;
using tilework::detail::c_api::read_options;
using tilework::detail::c_api::read_tensor;
using tilework::detail::c_api::required;

static_assert(TILEWORK_MAX_RANK == tilework::Dimensions::max_rank);

tilework_status tilework_gemm_output(const tilework_tensor* a, const tilework_tensor* b,
                                     const tilework_tensor* offsets, const tilework_gemm_options* options,
                                     int32_t* ndim, int64_t* shape, tilework_dtype* dtype) {
    return guarded([&] {
        const tilework::Tensor left = read_tensor(a, "a");
        const tilework::Tensor right = read_tensor(b, "b");
        const tilework::GemmOptions given = read_options(options);
        const tilework::DType usual = gemm_dtype(left, right, given);
        const tilework::Dimensions extents =
            offsets == nullptr
                ? gemm_shape(left, right, given.gated)
                : grouped_gemm_shape(left, right, read_tensor(offsets, "offsets"), given.gated);
        tilework::detail::c_api::write_output(extents, usual, ndim, shape, dtype);
    });
}

tilework_status tilework_gemm(const tilework_tensor* a, const tilework_tensor* b, const tilework_tensor* d,
                              const tilework_gemm_options* options) {
    return guarded(
        [&] { gemm(read_tensor(a, "a"), read_tensor(b, "b"), read_tensor(d, "d"), read_options(options)); });
}

tilework_status tilework_grouped_gemm(const tilework_tensor* a, const tilework_tensor* b,
                                      const tilework_tensor* offsets, const tilework_tensor* d,
                                      const tilework_gemm_options* options) {
    return guarded([&] {
        grouped_gemm(read_tensor(a, "a"), read_tensor(b, "b"), read_tensor(offsets, "offsets"),
                     read_tensor(d, "d"), read_options(options));
    });
}

tilework_status tilework_plan_gemm(const tilework_tensor* a, const tilework_tensor* b,
                                   const tilework_tensor* d, const tilework_gemm_options* options,
                                   tilework_plan** plan) {
    return create_plan(plan, [&] {
        return plan_gemm(read_tensor(a, "a"), read_tensor(b, "b"), read_tensor(d, "d"),
                         read_options(options));
    });
}

tilework_status tilework_plan_grouped_gemm(const tilework_tensor* a, const tilework_tensor* b,
                                           const tilework_tensor* offsets, const tilework_tensor* d,
                                           const tilework_gemm_options* options, tilework_plan** plan) {
    return create_plan(plan, [&] {
        return plan_grouped_gemm(read_tensor(a, "a"), read_tensor(b, "b"), read_tensor(offsets, "offsets"),
                                 read_tensor(d, "d"), read_options(options));
    });
}

tilework_status tilework_gemm_with_plan(const tilework_plan* plan, const tilework_tensor* a,
                                        const tilework_tensor* b, const tilework_tensor* d,
                                        const tilework_gemm_options* options) {
    return guarded([&] {
        gemm(required(plan, "plan").plan, read_tensor(a, "a"), read_tensor(b, "b"), read_tensor(d, "d"),
             read_options(options));
    });
}

tilework_status tilework_grouped_gemm_with_plan(const tilework_plan* plan, const tilework_tensor* a,
                                                const tilework_tensor* b, const tilework_tensor* offsets,
                                                const tilework_tensor* d,
                                                const tilework_gemm_options* options) {
    return guarded([&] {
        grouped_gemm(required(plan, "plan").plan, read_tensor(a, "a"), read_tensor(b, "b"),
                     read_tensor(offsets, "offsets"), read_tensor(d, "d"), read_options(options));
    });
}
