// One thread's copies of a patch, and the stencils that run on them.
#pragma once

#include "backend/cpu/conv/patches.hpp"

namespace tilework::detail::cpu {

/// It allocates nothing. Copies that the next patch can use are kept.
class Patch {
public:
    static std::int64_t scratch_bytes(const ConvProblem& problem, const Patching& patching);

    Patch(const ConvProblem& problem, const Patching& patching, std::byte* scratch);

    /// Copies the pixels of x for a patch of a block. Its index counts through all images.
    void load(std::int64_t block, std::int64_t index);

    /// Where the patch starts in y.
    [[nodiscard]] const GridIndex& first() const { return first_; }

    /// The sums for its part of y.
    Grid convolve();
    /// Its share of the block's sums for w, laid out by `filters_of`.
    const void* correlate();
    /// Adds up the lanes of such sums, where those are pixels. The result lasts until the next patch.
    void* add_lanes(void* sums);

private:
    /// Pixels of x that are `step` apart, and where the first goes in the copy.
    struct Stretch {
        std::int64_t first = 0;
        std::int64_t count = 0;
        std::int64_t step = 1;
        std::int64_t place = 0;
        /// Some more were wanted, which lie outside x.
        bool is_clipped = false;
    };

    [[nodiscard]] std::int64_t count_stretches(std::size_t spatial) const;
    [[nodiscard]] Stretch stretch(std::size_t spatial, std::int64_t tap) const;
    void clear_padding();
    void load_stretches(const Grid& from, const Grid& to, std::size_t spatial) const;
    void load_filters();
    void list_terms();
    void list_windows();
    /// With the copy of w as the weights and of y as the sums, or the reverse.
    void run_stencils(bool for_weights) const;
    [[nodiscard]] std::byte* element(std::byte* memory, std::int64_t offset) const;

    const ConvProblem& problem_;
    const Patching& patching_;
    const Arithmetic& arithmetic_;
    std::byte* inputs_ = nullptr;
    std::byte* filters_ = nullptr;
    std::byte* outputs_ = nullptr;
    std::int64_t* term_offsets_ = nullptr;
    std::int64_t* window_offsets_ = nullptr;
    std::int64_t terms_;
    std::int64_t steps_ = 0;

    /// In y.
    GridIndex first_{};
    GridIndex extents_{};
    /// What the kept copies were made for.
    std::int64_t first_group_of_filters_ = -1;
    std::optional<Spatial> cleared_for_;
    std::optional<Spatial> listed_windows_;
};

} // namespace tilework::detail::cpu
