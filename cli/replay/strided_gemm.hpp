// A GEMM as BLAS describes one: each matrix with its own pitches, and any epilogue.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "commands/synthetic.hpp"
#include "tilework/gemm.hpp"

namespace tilework::cli {

struct StoredMatrix {
    DType dtype = DType::f32;
    /// The elements from one to the next of the batch's matrices, of the rows, and of the columns.
    std::int64_t batch_stride = 0;
    std::int64_t row_stride = 0;
    std::int64_t column_stride = 0;
};

struct GemmDescription {
    std::int64_t m = 0;
    std::int64_t n = 0;
    std::int64_t k = 0;
    std::int64_t batch = 1;
    StoredMatrix a = {};
    StoredMatrix b = {};
    StoredMatrix d = {};
    /// Recipes, as `bench gemm` takes them.
    std::string scale_a = {};
    std::string scale_b = {};
    bool scale_d = false;
    Precision precision = Precision::f32;

    /// What the activation is applied to, and the whole epilogue. Each operand below has its member's name.
    std::string linear = "acc";
    std::string epilogue = "acc";
    std::optional<StoredMatrix> c = std::nullopt;
    std::optional<StoredMatrix> bias = std::nullopt;
    std::optional<StoredMatrix> scale_c = std::nullopt;
    std::optional<StoredMatrix> scale_alpha = std::nullopt;
    std::optional<StoredMatrix> e = std::nullopt;
    /// `c` lies in D's memory.
    bool in_place = false;
    /// A second output, which gets `linear`.
    std::optional<StoredMatrix> preactivation = std::nullopt;
};

std::unique_ptr<Synthetic> make_gemm(const GemmDescription& description);

} // namespace tilework::cli
