// Keeps and joins the partial results of reductions.
#include "backend/cpu/gemm/reductions.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/cpu/routines.hpp"
#include "backend/cpu/scratch.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

using kernel::divide_up;
using enum Sink::Kind;

template <class Real>
Real join(Sink::Kind kind, Real x, Real y) {
    if (kind != amax) {
        return x + y;
    }
    return std::isnan(x) || x > y ? x : y;
}

template <class Output, class Real>
void write_totals(const Sink& sink, std::int64_t batch, const Real* totals, std::int64_t count) {
    const Matrix& matrix = sink.matrix;
    const std::int64_t stride = sink.kind == row_sums ? matrix.row_stride : matrix.column_stride;
    for (std::int64_t index = 0; index < count; ++index) {
        Output& output = static_cast<Output*>(matrix.data)[batch * matrix.batch_stride + index * stride];
        const Real total = totals[index];
        output = static_cast<Output>(sink.continues ? join<double>(sink.kind, output, total) : total);
    }
}

} // namespace

bool has_sums(const Program& program) {
    return std::ranges::any_of(
        program.sinks, [](const Sink& sink) { return sink.kind == row_sums || sink.kind == column_sums; });
}

Reductions::Reductions(const GemmProblem& problem, Extent cell, int threads)
    : program_(problem.epilogue), cell_(cell), element_bytes_(size_in_bytes(program_.real)) {
    for (const Sink& sink : program_.sinks) {
        Partials& partials = partials_.emplace_back();
        if (sink.kind == store) {
            continue;
        }
        if (sink.kind == amax) {
            // Only the first element of each part counts. The rest keeps threads off each other's cache
            // lines.
            partials = {1, threads, cache_line_bytes / element_bytes_};
        } else if (sink.kind == row_sums) {
            partials = {problem.batches(), divide_up(problem.n(), cell.columns), problem.m()};
        } else {
            partials = {problem.batches(), divide_up(problem.m(), cell.rows), problem.n()};
        }
        const std::int64_t bytes = partials.batches * partials.parts * partials.length * element_bytes_;
        partials.memory = allocate_aligned(bytes);
        std::memset(partials.memory.get(), 0, bytes);
    }
}

void* Reductions::totals(std::size_t sink, Position position, int thread) const {
    const auto& [batch, row, column] = position;
    const Partials& partials = partials_[sink];
    std::int64_t offset = thread * partials.length;
    if (program_.sinks[sink].kind == row_sums) {
        offset = (batch * partials.parts + column / cell_.columns) * partials.length + row;
    } else if (program_.sinks[sink].kind == column_sums) {
        offset = (batch * partials.parts + row / cell_.rows) * partials.length + column;
    }
    return static_cast<std::byte*>(partials.memory.get()) + offset * element_bytes_;
}

template <class Real>
void Reductions::finish(const Sink& sink, const Partials& partials) const {
    const std::int64_t outputs = sink.matrix.batch_stride == 0 ? 1 : partials.batches;
    const std::int64_t parts = partials.parts * partials.batches / outputs;
    const std::int64_t count = sink.kind == amax ? 1 : partials.length;
    for (std::int64_t batch = 0; batch < outputs; ++batch) {
        Real* const totals = static_cast<Real*>(partials.memory.get()) + batch * parts * partials.length;
        for (std::int64_t part = 1; part < parts; ++part) {
            for (std::int64_t index = 0; index < count; ++index) {
                totals[index] = join(sink.kind, totals[index], totals[part * partials.length + index]);
            }
        }
        const auto write =
            sink.matrix.dtype == DType::f64 ? write_totals<double, Real> : write_totals<float, Real>;
        write(sink, batch, totals, count);
    }
}

void Reductions::finish() const {
    for (std::size_t index = 0; index < partials_.size(); ++index) {
        const Sink& sink = program_.sinks[index];
        if (sink.kind != store && program_.real == DType::f64) {
            finish<double>(sink, partials_[index]);
        } else if (sink.kind != store) {
            finish<float>(sink, partials_[index]);
        }
    }
}

} // namespace tilework::detail::cpu
