// Attention and its gradients for a block of rows at a time, with GEMM's micro-kernels.
#include "backend/cpu/attention/task.hpp"

#include "backend/cpu/attention/blocks.hpp"

namespace tilework::detail::cpu {
namespace {

/// A strip's scores are weighed and summed while they are in the first-level cache.
template <class Real>
class Forward : public AttentionBlocks<Real> {
    using Softmax = kernel::OnlineSoftmax<Real>;

public:
    Forward(const AttentionSetting& setting, std::byte* scratch)
        : AttentionBlocks<Real>(setting, scratch), scores_(this->sheet(this->strip_rows_, setting.keys)),
          sums_(this->sheet(setting.rows, this->width_)),
          value_panels_(this->panels(setting.keys, this->width_)),
          softmax_(reinterpret_cast<Softmax*>(this->sheet(1, 2 * setting.rows).data)) {}

    void run(const AttentionTask& task) {
        const AttentionProblem& problem = this->problem_;
        this->start(task);
        this->load_rows(task.first_row);
        std::fill(sums_[0], sums_[this->rows_], 0);
        std::fill_n(softmax_, this->rows_, Softmax{});
        this->for_each_key_block({0, task.keys.length}, [&] {
            const Matrix block = this->block_of(problem.v);
            const RightFactor values = this->setting_.packs
                                           ? this->pack(block, value_panels_)
                                           : RightFactor{&this->setting_.multiplier.streamed, block};
            this->for_each_strip([&](std::int64_t first, std::int64_t height, int count) {
                if (count > 0) {
                    this->score(first, height, count, scores_);
                    for (std::int64_t row = 0; row < height; ++row) {
                        weigh(scores_[row], this->padded(count), first + row);
                    }
                    values.multiply(scores_.from(0), height, count, this->width_, sums_.from(first), true);
                }
            });
        });
        for (std::int64_t row = 0; row < this->rows_; ++row) {
            this->scale(sums_[row], this->width_, softmax_[row].share());
            this->store(sums_.from(row), this->row_of(problem.o, row));
            if (problem.lse) {
                *static_cast<Real*>(this->row_of(*problem.lse, row).data) = softmax_[row].log_sum();
            }
        }
    }

private:
    void weigh(Real* scores, std::int64_t count, std::int64_t row) const {
        Softmax& softmax = softmax_[row];
        if (const auto highest = static_cast<Real>(this->arithmetic_.find_peak(scores, count));
            highest > softmax.peak) {
            this->scale(sums_[row], this->width_, softmax.raise(highest));
        }
        softmax.total += static_cast<Real>(this->arithmetic_.weigh_scores(scores, count, softmax.base()));
    }

    Sheet<Real> scores_;
    Sheet<Real> sums_;
    Real* value_panels_;
    Softmax* softmax_;
};

/// The formulas are those of kernel/attention/gradients.hpp.
template <class Real>
class Backward : public AttentionBlocks<Real> {
    struct Statistics {
        Real base;
        Real mean;
        Real share;
    };

public:
    Backward(const AttentionSetting& setting, const AttentionProblem::Gradients& gradients,
             std::byte* scratch)
        : AttentionBlocks<Real>(setting, scratch), gradients_(gradients),
          weights_(this->sheet(setting.rows, setting.keys)), slopes_(this->sheet(setting.rows, setting.keys)),
          turned_(this->sheet(setting.keys, setting.rows)),
          of_output_(this->sheet(setting.rows + 1, this->width_)),
          of_queries_(this->sheet(setting.rows, this->depth_)),
          of_keys_(this->sheet(setting.written_keys, this->depth_)),
          of_values_(this->sheet(setting.written_keys, this->width_)),
          panels_{this->panels(this->width_, setting.keys), this->panels(setting.keys, this->depth_),
                  this->panels(setting.rows, this->depth_), this->panels(setting.rows, this->width_)},
          statistics_(reinterpret_cast<Statistics*>(this->sheet(1, 3 * setting.rows).data)) {}

    void run(const AttentionTask& task) {
        const kernel::Interval written = task.written_keys;
        this->start(task);
        std::fill(of_keys_[0], of_keys_[written.end - written.begin], 0);
        std::fill(of_values_[0], of_values_[written.end - written.begin], 0);
        for (std::int64_t first = task.first_row; first < task.end_row; first += this->setting_.rows) {
            this->load_rows(first);
            take_rows(task);
        }
        this->store(of_keys_.from(0), this->block_of(gradients_.k, written));
        this->store(of_values_.from(0), this->block_of(gradients_.v, written));
    }

private:
    void take_rows(const AttentionTask& task) {
        const kernel::Interval written = task.written_keys;
        const std::int64_t rows = this->rows_;
        find_statistics();
        RightFactor queries;
        RightFactor of_output;
        if (written.end > written.begin) {
            queries = this->pack(this->queries_.matrix(rows, this->depth_), panels_[2]);
            of_output = this->pack(of_output_.matrix(rows, this->width_), panels_[3]);
        }
        std::fill(of_queries_[0], of_queries_[rows], 0);
        this->for_each_key_block(task.writes_rows ? kernel::Interval{0, task.keys.length} : written, [&] {
            differentiate_block(task.writes_rows);
            if (written.end > written.begin) {
                add_transposed(weights_, of_output, of_values_, this->keys_.begin - written.begin);
                add_transposed(slopes_, queries, of_keys_, this->keys_.begin - written.begin);
            }
        });
        for (std::int64_t row = 0; row < rows && task.writes_rows; ++row) {
            this->scale(of_queries_[row], this->depth_, static_cast<Real>(this->problem_.scale));
            this->store(of_queries_.from(row), this->row_of(gradients_.q, row));
        }
    }

    void find_statistics() {
        const auto number = [&](const std::optional<Grid>& grid, std::int64_t row) {
            return grid ? *static_cast<const Real*>(this->row_of(*grid, row).data) : 0;
        };
        bool any_hides_total = false;
        for (std::int64_t row = 0; row < this->rows_; ++row) {
            Real* const products = of_output_[this->rows_];
            this->load(this->row_of(gradients_.o, row), of_output_.from(row));
            this->load(this->row_of(this->problem_.o, row), {products, 0});
            this->arithmetic_.apply(Operation::multiply, products, of_output_[row], products,
                                    this->padded(this->width_));
            statistics_[row] = {kernel::base_of(number(this->problem_.lse, row)),
                                -number(gradients_.lse, row), 1};
            this->arithmetic_.reduce(Sink::Kind::row_sums, {products, 0}, 1, this->width_,
                                     &statistics_[row].mean);
            any_hides_total = any_hides_total || kernel::hides_total(statistics_[row].base);
        }
        if (any_hides_total) {
            add_weights_again();
        }
    }

    void add_weights_again() {
        // The queries' gradients are not yet in use.
        const auto total_of = [&](std::int64_t row) -> Real& { return *of_queries_[row]; };
        std::fill(of_queries_[0], of_queries_[this->rows_], 0);
        this->for_each_key_block({0, this->task_.keys.length}, [&] {
            this->for_each_strip([&](std::int64_t first, std::int64_t height, int count) {
                this->score(first, height, count, weights_);
                for (std::int64_t row = first; row < first + height; ++row) {
                    total_of(row) += static_cast<Real>(this->arithmetic_.weigh_scores(
                        weights_[row - first], this->padded(count), statistics_[row].base));
                }
            });
        });
        for (std::int64_t row = 0; row < this->rows_; ++row) {
            statistics_[row].share = kernel::share_of_hidden(statistics_[row].base, total_of(row));
        }
    }

    /// Makes the block's weights and the scores' gradients, which it calls slopes.
    void differentiate_block(bool adds_to_queries) {
        const int keys = this->keys_.end - this->keys_.begin;
        const RightFactor values = this->pack(transposed(this->block_of(this->problem_.v)), panels_[0]);
        const RightFactor key_rows =
            adds_to_queries ? this->pack(this->block_of(this->problem_.k), panels_[1]) : RightFactor{};
        this->for_each_strip([&](std::int64_t first, std::int64_t height, int count) {
            this->score(first, height, count, {weights_[first], weights_.stride});
            values.multiply(of_output_.from(first), height, this->width_, count, slopes_.from(first), false);
            for (std::int64_t row = first; row < first + height; ++row) {
                const auto [base, mean, share] = statistics_[row];
                Real* const weights = weights_[row];
                Real* const slopes = slopes_[row];
                this->arithmetic_.weigh_scores(weights, this->padded(count), base);
                if (share != 1) {
                    this->scale(weights, count, share);
                }
                std::transform(slopes, slopes + count, weights, slopes,
                               [by = mean](Real x, Real weight) { return (x - by) * weight; });
                std::fill(weights + count, weights + keys, 0);
                std::fill(slopes + count, slopes + keys, 0);
            }
            if (adds_to_queries) {
                key_rows.multiply(slopes_.from(first), height, count, this->depth_, of_queries_.from(first),
                                  true);
            }
        });
    }

    void add_transposed(Sheet<Real> block, const RightFactor& factor, Sheet<Real> sums,
                        std::int64_t first) const {
        const int keys = this->keys_.end - this->keys_.begin;
        this->setting_.multiplier.pack_a({transposed(block.matrix(this->rows_, keys))}, turned_.from(0));
        for (std::int64_t key = 0; key < keys; key += this->strip_rows_) {
            factor.multiply(turned_.from(key), std::min(this->strip_rows_, keys - key), this->rows_,
                            factor.matrix.columns, sums.from(first + key), true);
        }
    }

    const AttentionProblem::Gradients& gradients_;
    Sheet<Real> weights_;
    Sheet<Real> slopes_;
    Sheet<Real> turned_;
    /// These four are gradients. The first has a spare row.
    Sheet<Real> of_output_;
    Sheet<Real> of_queries_;
    Sheet<Real> of_keys_;
    Sheet<Real> of_values_;
    /// Of the values transposed, the keys, the queries and the output's gradient.
    std::array<Real*, 4> panels_;
    Statistics* statistics_;
};

template <class Use>
auto with_worker(const AttentionSetting& setting, std::byte* scratch, Use use) {
    const auto in = [&]<class Real>(Real /*type*/) {
        const auto& gradients = setting.problem.gradients;
        return gradients ? use(Backward<Real>(setting, *gradients, scratch))
                         : use(Forward<Real>(setting, scratch));
    };
    return setting.arithmetic.dtype == DType::f64 ? in(double{}) : in(float{});
}

} // namespace

std::size_t attention_scratch_bytes(const AttentionSetting& setting) {
    return with_worker(setting, nullptr, [](auto worker) { return worker.bytes(); });
}

void run_task(const AttentionSetting& setting, const AttentionTask& task, std::byte* scratch) {
    with_worker(setting, scratch, [&](auto worker) { worker.run(task); });
}

} // namespace tilework::detail::cpu
