// A GEMM as BLAS describes one: each matrix with its own pitches, and any epilogue.
#include "replay/strided_gemm.hpp"

#include <algorithm>

#include "arrays/random.hpp"
#include "commands/scale_recipe.hpp"
#include "commands/synthetic_gemm.hpp"
#include "terminal/format.hpp"
#include "verify/gemm_reference.hpp"

namespace tilework::cli {
namespace {

class StridedGemm : public SyntheticProduct {
public:
    explicit StridedGemm(const GemmDescription& about) : about_(about) {
        a_ = append_matrix(about.a, about.m, about.k);
        b_ = append_matrix(about.b, about.k, about.n);
        if (!about.scale_a.empty()) {
            const ScaleRecipe recipe = parse_recipe(about.scale_a, "A's scale", "row", about.m, about.k);
            scale_a_ = append_scales(recipe.dtype, recipe.across, recipe.along_k);
        }
        if (!about.scale_b.empty()) {
            const ScaleRecipe recipe = parse_recipe(about.scale_b, "B's scale", "column", about.n, about.k);
            scale_b_ = append_scales(recipe.dtype, recipe.along_k, recipe.across);
        }
        if (about.scale_d) {
            scale_d_ = append(DType::f32, {1});
        }
        add_operand("c", about.in_place ? std::nullopt : about.c);
        add_operand("bias", about.bias);
        add_operand("scale_c", about.scale_c);
        add_operand("scale_alpha", about.scale_alpha);
        add_operand("e", about.e);
        d_ = append_matrix(about.d, about.m, about.n);
        if (reads_d()) {
            operands_.emplace_back("c", d_);
        }
        if (about.preactivation) {
            preactivation_ = append_matrix(*about.preactivation, about.m, about.n);
        }
    }

    [[nodiscard]] bool reads_its_output() const override { return reads_d(); }

    [[nodiscard]] std::vector<Slot> outputs() const override {
        return preactivation_ ? std::vector{d_, *preactivation_} : std::vector{d_};
    }

    [[nodiscard]] double operations() const override {
        return 2 * static_cast<double>(about_.batch * about_.m * about_.n) * static_cast<double>(about_.k);
    }

    [[nodiscard]] double tiled_operations(std::int64_t tile) const override {
        return operations_in_tiles(tile, about_.batch, about_.m, about_.n, about_.k);
    }

    [[nodiscard]] std::string title() const override {
        std::string words =
            text("gemm ", about_.batch > 1 ? text(about_.batch, " of ") : "",
                 to_string({about_.m, about_.n, about_.k}), " in ", name(a_.dtype),
                 b_.dtype != a_.dtype ? text(" by ", name(b_.dtype)) : "",
                 d_.dtype != a_.dtype ? text(" to ", name(d_.dtype)) : "",
                 about_.precision != Precision::f32 ? text(" as ", name(about_.precision)) : "");
        words += text(", A ", storage(a_), ", B ", storage(b_), ", D ", storage(d_));
        words += about_.scale_a.empty() ? "" : ", A scaled by " + about_.scale_a;
        words += about_.scale_b.empty() ? "" : ", B scaled by " + about_.scale_b;
        words += about_.scale_d ? ", D scaled" : "";
        words += about_.epilogue == "acc" ? "" : ", D = " + about_.epilogue;
        words += reads_d() ? ", in place" : "";
        return words + (preactivation_ ? ", with the activation's argument" : "");
    }

    [[nodiscard]] Fields fields() const override {
        const auto recipe = [](std::string_view word) { return word.empty() ? Value() : Value(word); };
        const auto type = [](const std::optional<StoredMatrix>& matrix) {
            return matrix ? Value(name(matrix->dtype)) : Value();
        };
        const auto strides = [&](const std::optional<StoredMatrix>& matrix) {
            return matrix ? Value(strides_of(*matrix)) : Value();
        };
        const std::optional<StoredMatrix>& e = about_.e ? about_.e : about_.preactivation;
        return {
            {"operator", "gemm"},
            {"m", about_.m},
            {"n", about_.n},
            {"k", about_.k},
            {"batch", about_.batch},
            {"dtype", name(a_.dtype)},
            {"b_dtype", name(b_.dtype)},
            {"out_dtype", name(d_.dtype)},
            {"a_strides", a_.strides},
            {"b_strides", b_.strides},
            {"d_strides", d_.strides},
            {"scale_a", recipe(about_.scale_a)},
            {"scale_b", recipe(about_.scale_b)},
            {"scale_d", about_.scale_d},
            {"precision", name(about_.precision)},
            {"epilogue", about_.epilogue},
            {"c_dtype", type(about_.c)},
            {"c_strides", strides(about_.c)},
            {"bias_dtype", type(about_.bias)},
            {"bias_strides", strides(about_.bias)},
            {"e_dtype", type(e)},
            {"e_strides", strides(e)},
            {"in_place", reads_d()},
            {"preactivation", preactivation_.has_value()},
        };
    }

    void draw_inputs(Block block) const override {
        const Deviations sizes =
            deviations_for(a_.dtype, b_.dtype, about_.k, (scale_a_ ? 1 : 0) + (scale_b_ ? 1 : 0), d_.dtype);
        std::uint64_t seed = 0;
        const auto draw = [&](const std::optional<Slot>& slot, auto fill_random, double size) {
            if (slot) {
                fill_random(slot->span_at(block), size, ++seed);
            }
        };
        draw(a_, fill_normal, sizes.a);
        draw(b_, fill_normal, sizes.b);
        draw(scale_a_, fill_scales, sizes.scale);
        draw(scale_b_, fill_scales, sizes.scale);
        draw(scale_d_, fill_scales, 1);
        for (const auto& [label, slot] : operands_) {
            const bool is_scale = label.starts_with("scale");
            draw(slot, is_scale ? fill_scales : fill_normal, is_scale || label == "e" ? 1 : sizes.product);
        }
    }

    [[nodiscard]] Judge judge_for(Block inputs, DeviceKind device) const override {
        Judge of_d = SyntheticProduct::judge_for(inputs, device);
        if (!preactivation_) {
            return of_d;
        }
        GemmCall call = at(inputs);
        call.options.epilogue = parse_epilogue(about_.linear, operands_at(inputs));
        call.options.scale_d = {};
        return [of_d = std::move(of_d),
                reference = gemm_reference(call.a, call.b, preactivation_->dtype, call.options,
                                           device == DeviceKind::cpu)](const std::vector<Tensor>& outputs) {
            const Verdict first = of_d(outputs);
            const Verdict second = judge(outputs[1], reference);
            Verdict both = first.worst_share >= second.worst_share ? first : second;
            both.checked = first.checked + second.checked;
            both.wrong = first.wrong + second.wrong;
            return both;
        };
    }

private:
    [[nodiscard]] bool reads_d() const { return about_.in_place && about_.c; }

    [[nodiscard]] Dimensions strides_of(const StoredMatrix& matrix) const {
        return {about_.batch > 1 ? matrix.batch_stride : 0, matrix.row_stride, matrix.column_stride};
    }

    Slot append_matrix(const StoredMatrix& matrix, std::int64_t rows, std::int64_t columns) {
        return append(matrix.dtype, {about_.batch, rows, columns}, strides_of(matrix));
    }

    /// Each matrix of a batch has its own blocks' scales. The others are shared.
    Slot append_scales(DType dtype, std::int64_t rows, std::int64_t columns) {
        return append(dtype, {dtype == DType::e8m0 ? about_.batch : 1, rows, columns});
    }

    void add_operand(std::string_view label, const std::optional<StoredMatrix>& matrix) {
        if (matrix) {
            operands_.emplace_back(label, append_matrix(*matrix, about_.m, about_.n));
        }
    }

    /// "by rows", or "by columns 136 apart" if there are gaps.
    [[nodiscard]] static std::string storage(const Slot& slot) {
        const bool by_rows = slot.strides[2] == 1 && (slot.strides[1] != 1 || slot.shape[2] == 1);
        const std::int64_t pitch = slot.strides[by_rows ? 1 : 2];
        const bool is_shared = slot.shape[0] > 1 && slot.strides[0] == 0;
        return text(is_shared ? "shared " : "", by_rows ? "by rows" : "by columns",
                    pitch > slot.shape[by_rows ? 2 : 1] ? text(' ', pitch, " apart") : "");
    }

    [[nodiscard]] Operands operands_at(Block block) const {
        Operands operands;
        for (const auto& [label, slot] : operands_) {
            operands.emplace(label, Expression(slot.at(block), std::string(label)));
        }
        return operands;
    }

    [[nodiscard]] GemmCall at(Block block) const override {
        const auto scale = [&](const std::optional<Slot>& slot) {
            return slot ? Scale(slot->at(block)) : Scale();
        };
        return {a_.at(block),
                b_.at(block),
                d_.at(block),
                {.epilogue = parse_epilogue(about_.epilogue, operands_at(block)),
                 .scale_a = scale(scale_a_),
                 .scale_b = scale(scale_b_),
                 .scale_d = scale(scale_d_),
                 .preactivation = preactivation_ ? std::optional(preactivation_->at(block)) : std::nullopt,
                 .precision = about_.precision}};
    }

    GemmDescription about_;
    Slot a_;
    Slot b_;
    std::optional<Slot> scale_a_;
    std::optional<Slot> scale_b_;
    std::optional<Slot> scale_d_;
    std::vector<std::pair<std::string_view, Slot>> operands_;
    Slot d_;
    std::optional<Slot> preactivation_;
};

} // namespace

std::unique_ptr<Synthetic> make_gemm(const GemmDescription& description) {
    return std::make_unique<StridedGemm>(description);
}

} // namespace tilework::cli
