// Tells scales of a tensor, of rows or columns and of blocks apart. B's are handled as those of B transposed.
#include "ops/gemm/scales.hpp"

#include "core/text.hpp"
#include "ops/gemm/groups.hpp"
#include "ops/gemm/types.hpp"
#include "tilework/error.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail {
namespace {

using kernel::divide_up;

/// The rows of A, or columns of B, that share a scale in the recipe with square blocks.
constexpr int block_extent = 128;
/// MX formats have the shortest blocks.
constexpr int least_depth = 32;
constexpr int greatest_depth = 1 << 30;

/// The depth of which `count` blocks cover K, or 0. Only a single block has several: it gets the least that
/// kernels for square blocks also take.
int block_depth(std::int64_t k, std::int64_t count) {
    int depth = count == 1 ? block_extent : least_depth;
    while (divide_up<std::int64_t>(k, depth) > count && depth < greatest_depth) {
        depth *= 2;
    }
    return divide_up<std::int64_t>(k, depth) == count ? depth : 0;
}

class ScaleReader {
public:
    ScaleReader(const Tensor& given, Factor factor, const GemmShape& shape)
        : given_(given), shape_(shape), is_a_(factor == Factor::a), lines_(is_a_ ? shape.m : shape.n) {}

    [[nodiscard]] std::string_view label() const { return is_a_ ? "scale_a" : "scale_b"; }

    [[nodiscard]] FactorScale read(DType factor_type) const {
        const Tensor matrices = as_matrices();
        const std::int64_t across = matrices.shape()[matrices.rank() - (is_a_ ? 2 : 1)];
        const std::int64_t along_k = matrices.shape()[matrices.rank() - (is_a_ ? 1 : 2)];
        const bool by_line = across == lines_ || across == 1;
        if (along_k == 1 && by_line) {
            const MatrixStack values = shape_.stack(matrices, label(), shape_.m, shape_.n);
            // No values means that there is no product to scale.
            return given_.elements() == 0 ? FactorScale{} : FactorScale{.of_product = values};
        }
        const int depth = block_depth(shape_.k, along_k);
        if (given_.rank() < 2 || depth == 0 ||
            (!by_line && across != divide_up<std::int64_t>(lines_, block_extent))) {
            refuse_shape();
        }
        check_blocks(factor_type);
        const int extent = across == lines_ ? 1 : block_extent;
        const std::int64_t rows = divide_up<std::int64_t>(lines_, extent);
        MatrixStack values = is_a_ ? shape_.stack(matrices, label(), rows, along_k)
                                   : shape_.stack(matrices, label(), along_k, rows);
        if (!is_a_) {
            values.matrix = transposed(values.matrix);
        }
        return given_.elements() == 0 ? FactorScale{} : FactorScale{.blocks = {{values, extent, depth}}};
    }

private:
    /// With both axes of the factor.
    [[nodiscard]] Tensor as_matrices() const {
        if (given_.rank() == 0) {
            return with_unit_axis(with_unit_axis(given_, 0), 0);
        }
        // B has a matrix for each group, so G×1 is G×N broadcast, even where G blocks would cover K.
        const bool has_value_per_group =
            !is_a_ && shape_.cut == Cut::m && given_.shape() == Dimensions{shape_.batch[0], 1};
        if (given_.rank() == 1 || has_value_per_group ||
            has_row_per_group(given_, shape_, is_a_ ? Cut::m : Cut::n)) {
            return with_unit_axis(given_, given_.rank() - (is_a_ ? 0 : 1));
        }
        return given_;
    }

    [[noreturn]] void refuse_shape() const {
        const auto matrix = [&](const auto& across, const auto& along_k) {
            return is_a_ ? text(across, "×", along_k) : text(along_k, "×", across);
        };
        const std::string blocks = text("⌈", shape_.k, "/g⌉");
        throw InvalidArgument(
            text("gemm: ", label(), " is ", shape_text(given_), " for ", is_a_ ? "an a of " : "a b of ",
                 matrix(lines_, shape_.k), "; it must have one value, one for each ",
                 is_a_ ? "row" : "column", " (", matrix(lines_, 1), " or a vector), ",
                 shape_.cut == Cut::none ? "" : text("one for each group (", shape_.batch[0], "×1×1), "),
                 "or one for each block (", matrix(lines_, blocks), " or ",
                 matrix(divide_up<std::int64_t>(lines_, block_extent), blocks),
                 ", with g a power of two from 32 up)"));
    }

    void check_blocks(DType factor_type) const {
        const auto refuse = [&](const std::string& reason) {
            throw Unsupported(
                text("gemm: ", label(), " is ", shape_text(given_), ", a scale for each block, ", reason));
        };
        if (factor_type == DType::f32 || factor_type == DType::f64) {
            refuse(text("but the inputs are ", name(factor_type),
                        "; such scales are for inputs of 16 bits or fewer, so multiply them in first"));
        }
        if (shape_.cut == Cut::k) {
            refuse("but the groups cut K; give one for each group, or for each of its rows or columns");
        }
        if (is_fp8(given_.dtype()) || is_integer(given_.dtype())) {
            refuse(text("of ", name(given_.dtype()), "; these must be f16, bf16, f32, f64 or e8m0"));
        }
    }

    const Tensor& given_;
    const GemmShape& shape_;
    bool is_a_;
    /// The rows of A or the columns of B.
    std::int64_t lines_;
};

} // namespace

FactorScale read_scale(const Scale& scale, Factor factor, DType dtype, const GemmShape& shape,
                       const TensorChecks& checks) {
    if (!scale.tensor) {
        return {.number = scale.number};
    }
    const ScaleReader reader(*scale.tensor, factor, shape);
    check_one_value(scale, reader.label());
    check_operand_type("gemm", scale.tensor->dtype(), reader.label());
    const FactorScale result = reader.read(dtype);
    checks.input(*scale.tensor, reader.label());
    return result;
}

void check_one_value(const Scale& scale, std::string_view label) {
    if (scale.tensor && scale.number != 1) {
        throw InvalidArgument(
            text("gemm: ", label, " has both a tensor and the number ", scale.number, "; give one of them"));
    }
}

} // namespace tilework::detail
