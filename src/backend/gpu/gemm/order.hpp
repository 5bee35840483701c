// The order in which one launch of a mainloop's kernel takes its work.
#pragma once

#include <variant>

#include "backend/gpu/gemm/mainloop.hpp"
#include "tilework/kernel/schedule/group_orders.hpp"
#include "tilework/kernel/schedule/run_order.hpp"
#include "tilework/kernel/schedule/stream_order.hpp"

namespace tilework::detail::gpu {

struct Order {
    std::variant<kernel::TileOrder, kernel::StreamOrder, kernel::OutputGroupOrder, kernel::DepthGroupOrder,
                 kernel::RunOrder>
        value;
    int workers;
    /// The layers of partial sums that it makes of each matrix.
    int splits = 1;

    /// As the kernel headers spell its type.
    [[nodiscard]] std::string_view type_name() const;
    void add_to(ArgumentList& arguments) const;
};

/// The most tiles that a slab of the problem can have, as a real number so that it cannot overflow.
double count_tiles(const GemmProblem& problem, Cut cut, kernel::Coordinate tile);

/// For the top-k sink.
kernel::RunOrder run_order(const Mainloop& loop, const Tiling& tiling, const GemmProblem& problem);

/// For a slab of the problem, over `k` of the mainloop's K. Only stream-K uses `parking`.
Order make_order(const Mainloop& loop, const Tiling& tiling, const GemmProblem& slab, std::int64_t k,
                 void* parking);

} // namespace tilework::detail::gpu
