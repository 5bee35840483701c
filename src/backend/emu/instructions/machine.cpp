// Leads kernels' calls to the models, and keeps faults from unwinding into kernels.
#include "backend/emu/instructions/instructions.hpp"

namespace tilework::detail::emu {
namespace {

template <auto model>
struct Gate;

template <class Result, class... Operands, Result (*model)(Thread&, Operands...)>
struct Gate<model> {
    static Result call(Operands... operands) {
        Thread& thread = Cluster::current();
        thread.site = __builtin_return_address(0);
        return thread.cluster->guard(thread, [&] { return model(thread, operands...); });
    }
};

} // namespace

const kernel::isa::Machine& machine() {
    static constexpr kernel::isa::Machine table{
        // It cannot fail, and is no place to report.
        .position = [] { return position(Cluster::current()); },
        .converge = Gate<converge>::call,
        .synchronize_warp = Gate<synchronize_warp>::call,
        .synchronize_block = Gate<synchronize_block>::call,
        .exchange_word = Gate<exchange_word>::call,
        .any_lane = Gate<any_lane>::call,
        .await_previous_kernel = Gate<await_previous_kernel>::call,
        .load_global = Gate<load_global>::call,
        .store_global = Gate<store_global>::call,
        .load_shared = Gate<load_shared>::call,
        .store_shared = Gate<store_shared>::call,
        .load_matrices = Gate<load_matrices>::call,
        .store_matrices = Gate<store_matrices>::call,
        .async_copy = Gate<async_copy>::call,
        .commit_async_copies = Gate<commit_async_copies>::call,
        .wait_for_async_copies = Gate<wait_for_async_copies>::call,
        .mma_sync = Gate<mma_sync>::call,
        .synchronize_cluster = Gate<synchronize_cluster>::call,
        .initialize_barrier = Gate<initialize_barrier>::call,
        .publish_barriers = Gate<publish_barriers>::call,
        .arrive = Gate<arrive>::call,
        .wait = Gate<wait>::call,
        .fence_for_async_proxy = Gate<fence_for_async_proxy>::call,
        .tma_load = Gate<tma_load>::call,
        .tma_load_windows = Gate<tma_load_windows>::call,
        .tma_store = Gate<tma_store>::call,
        .wait_for_tma_stores = Gate<wait_for_tma_stores>::call,
        .wgmma_fence = Gate<wgmma_fence>::call,
        .wgmma = Gate<wgmma>::call,
        .wgmma_commit = Gate<wgmma_commit>::call,
        .wgmma_wait = Gate<wgmma_wait>::call,
        .amd_matrix = Gate<amd_matrix>::call,
        .fdot2 = Gate<fdot2>::call,
        .dot4 = Gate<dot4>::call,
        .mov_dpp8 = Gate<mov_dpp8>::call,
    };
    return table;
}

} // namespace tilework::detail::emu
