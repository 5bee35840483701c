// Compares an output with its reference.
#include "verify/reference.hpp"

#include <cmath>
#include <iomanip>

#include "arrays/elements.hpp"
#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

/// "[3, 17]"
std::string format_index(std::int64_t position, const Dimensions& shape) {
    std::string index;
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
        index.insert(0, text(axis > 0 ? ", " : "", position % shape[axis]));
        position /= shape[axis];
    }
    return text('[', index, ']');
}

double result_at(const Tensor& output, std::int64_t position) {
    return load(output, broadcast_offset(output, output.shape(), position));
}

std::string describe_element(const Tensor& output, const Expectation& element) {
    const Estimate& estimate = element.estimate;
    const double result = result_at(output, element.position);
    const double bound = std::abs((result > estimate.exact ? estimate.high : estimate.low) - estimate.exact);
    return text(format_index(element.position, output.shape()), " is ", std::setprecision(9), result, " for ",
                estimate.exact, std::setprecision(3), ": error ", std::abs(result - estimate.exact),
                ", bound ", bound);
}

} // namespace

Verdict judge(const Tensor& output, const Reference& reference) {
    Verdict verdict;
    verdict.checked = std::ssize(reference.elements);
    const Expectation* worst = nullptr;
    std::int64_t unbounded = 0;
    for (const Expectation& element : reference.elements) {
        const Estimate& estimate = element.estimate;
        const double share = estimate.share_of_bound(result_at(output, element.position));
        verdict.wrong += share > 1 ? 1 : 0;
        unbounded += std::isinf(estimate.high - estimate.low) ? 1 : 0;
        if (share > verdict.worst_share) {
            verdict.worst_share = share;
            worst = &element;
        }
    }

    verdict.summary = verdict.wrong > 0 ? text(verdict.wrong, " wrong among ", reference.coverage)
                                        : text(reference.coverage, " against f64; the worst error is ",
                                               fixed(verdict.worst_share, 3), " of its bound");
    if (worst != nullptr) {
        verdict.summary += text(" (", describe_element(output, *worst), ")");
    }
    if (unbounded > 0) {
        verdict.summary +=
            text("; ", unbounded, " lie so near a pole or an overflow that they have no bound");
    }
    return verdict;
}

void require_passed(const Verdict& verdict, const std::string& subject) {
    if (verdict.wrong > 0) {
        throw Error(text("verification of ", subject, " failed: ", verdict.summary));
    }
}

} // namespace tilework::cli
