// The names of the metrics.
#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "tilework/distance.hpp"
#include "tilework/error.hpp"

namespace tilework {
namespace {

/// In the order of Metric: tilework's name, then SciPy's others and cuVS's.
constexpr auto spellings = std::to_array<std::array<std::string_view, 6>>({
    {"euclidean", "euclid", "eu", "e", "L2SqrtExpanded", "L2SqrtUnexpanded"},
    {"sqeuclidean", "sqeuclid", "sqe", "L2Expanded", "L2Unexpanded"},
    {"cosine", "cos", "CosineExpanded"},
    {"correlation", "co", "CorrelationExpanded"},
    {"cityblock", "cblock", "cb", "c", "L1"},
    {"chebyshev", "chebychev", "cheby", "cheb", "ch", "Linf"},
    {"minkowski", "pnorm", "mi", "m", "LpUnexpanded"},
    {"canberra", "Canberra"},
    {"hamming", "matching", "hamm", "ha", "h", "HammingUnexpanded"},
    {"jensenshannon", "js"},
    {"russellrao"},
    {"inner_product", "InnerProduct"},
    {"hellinger", "HellingerExpanded"},
    {"kl_divergence", "KLDivergence"},
    {"jensenshannon_unnormalised", "JensenShannon"},
    {"russellrao_product", "RusselRaoExpanded"},
});

static_assert(spellings.size() == static_cast<std::size_t>(Metric::russellrao_product) + 1);

} // namespace

std::string_view name(Metric metric) {
    const auto index = static_cast<std::size_t>(metric);
    if (index >= spellings.size()) {
        throw InvalidArgument(detail::text("unknown metric number ", index));
    }
    return spellings[index][0];
}

Metric parse_metric(std::string_view text) {
    for (std::size_t index = 0; index < spellings.size() && !text.empty(); ++index) {
        if (std::ranges::find(spellings[index], text) != spellings[index].end()) {
            return static_cast<Metric>(index);
        }
    }
    std::string known;
    for (const auto& names : spellings) {
        known += detail::text(names[0], ", ");
    }
    throw InvalidArgument(detail::text("unknown metric '", text, "'; the metrics are ", known,
                                       "and cuVS's, such as L2Expanded"));
}

} // namespace tilework
