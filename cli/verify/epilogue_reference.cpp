// Evaluates an epilogue in f64, with its error bound.
#include "verify/epilogue_reference.hpp"

#include "arrays/elements.hpp"
#include "core/expression_node.hpp"

namespace tilework::cli {

Estimate evaluate(const Expression& epilogue, const OutputElement& element, const Rounding& rounding) {
    const detail::ExpressionNode* node = epilogue.node();
    if (node == nullptr) {
        return element.accumulator;
    }
    if (node->tensor || node->operation == detail::Operation::constant) {
        const double value =
            node->tensor
                ? load(*node->tensor, broadcast_offset(*node->tensor, element.shape, element.position))
                : node->number;
        return Estimate::given(value, rounding);
    }
    return apply(node->operation, evaluate(node->arguments[0], element, rounding),
                 evaluate(node->arguments[1], element, rounding), rounding);
}

} // namespace tilework::cli
