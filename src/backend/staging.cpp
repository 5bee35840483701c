// Copies the elements of host tensors to a GPU, and nothing that lies between them.
#include "backend/staging.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/text.hpp"
#include "ops/gemm_batches.hpp"

namespace tilework::detail {
namespace {

bool is_column_major(const Matrix& matrix) {
    return matrix.row_stride != 0 &&
           (matrix.column_stride == 0 || std::abs(matrix.row_stride) < std::abs(matrix.column_stride));
}

/// The matrix at `data` without gaps. It keeps its broadcast axes and its major axis.
Matrix packed(const Matrix& matrix, void* data = nullptr) {
    const bool flip = is_column_major(matrix);
    Matrix dense = flip ? transposed(matrix) : matrix;
    dense.data = data;
    std::int64_t pitch = dense.column_stride == 0 ? 1 : dense.columns;
    // Rows of 4-bit elements start on a byte.
    pitch += size_in_bits(matrix.dtype) < 8 ? pitch % 2 : 0;
    dense.batch_stride = dense.batch_stride == 0 ? 0 : pitch * (dense.row_stride == 0 ? 1 : dense.rows);
    dense.row_stride = dense.row_stride == 0 ? 0 : pitch;
    dense.column_stride = dense.column_stride == 0 ? 0 : 1;
    return flip ? transposed(dense) : dense;
}

/// Copies `count` elements that lie side by side. Of 4-bit ones the first is in the low half of its byte in
/// `from`, and a byte of `to` is written from its low half up.
void copy_run(const Matrix& to, std::int64_t to_offset, const Matrix& from, std::int64_t from_offset,
              std::int64_t count) {
    const std::byte* source = static_cast<std::byte*>(from.data) + bytes_of(from.dtype, from_offset);
    if (size_in_bits(to.dtype) < 8 && to_offset % 2 != 0) {
        std::byte& pair = static_cast<std::byte*>(to.data)[to_offset / 2];
        pair = (pair & std::byte{0x0f}) | (*source << 4U);
        return;
    }
    std::memcpy(static_cast<std::byte*>(to.data) + bytes_of(to.dtype, to_offset), source,
                static_cast<std::size_t>(bytes_of(to.dtype, count)));
}

/// Both are in host memory, with one shape, type and set of broadcast axes.
void copy_elements(Matrix to, Matrix from) {
    if (is_column_major(from)) {
        to = transposed(to);
        from = transposed(from);
    }
    const std::int64_t batches = from.batch_stride == 0 ? 1 : from.batches;
    const std::int64_t rows = from.row_stride == 0 ? 1 : from.rows;
    const std::int64_t columns = from.column_stride == 0 ? 1 : from.columns;
    const std::int64_t run = from.column_stride == 1 && to.column_stride == 1 ? columns : 1;
    for (std::int64_t batch = 0; batch < batches; ++batch) {
        for (std::int64_t row = 0; row < rows; ++row) {
            for (std::int64_t column = 0; column < columns; column += run) {
                const auto offset = [&](const Matrix& matrix) {
                    return batch * matrix.batch_stride + row * matrix.row_stride +
                           column * matrix.column_stride;
                };
                copy_run(to, offset(to), from, offset(from), run);
            }
        }
    }
}

/// A host matrix's packed twin on a device.
class Mirror {
public:
    Mirror(const Matrix& host, Device device)
        : host_(host), buffer_(device, static_cast<std::size_t>(span(packed(host)).bytes)) {}

    [[nodiscard]] Matrix matrix() const { return packed(host_, buffer_.data()); }

    void upload(Stream stream) const {
        if (needs_no_packing()) {
            buffer_.upload(host_.data, buffer_.size(), 0, stream);
            return;
        }
        std::vector<std::byte> dense(buffer_.size());
        copy_elements(packed(host_, dense.data()), host_);
        buffer_.upload(dense.data(), dense.size(), 0, stream);
    }

    void download(Stream stream) const {
        if (needs_no_packing()) {
            buffer_.download(host_.data, buffer_.size(), 0, stream);
            return;
        }
        std::vector<std::byte> dense(buffer_.size());
        buffer_.download(dense.data(), dense.size(), 0, stream);
        copy_elements(host_, packed(host_, dense.data()));
    }

private:
    [[nodiscard]] bool needs_no_packing() const {
        return buffer_.size() == 0 || host_ == packed(host_, host_.data);
    }

    Matrix host_;
    Buffer buffer_;
};

class StagedKernel final : public GemmKernel {
public:
    StagedKernel(std::shared_ptr<const GemmKernel> inner, Device device)
        : GemmKernel(*inner), inner_(std::move(inner)), device_(device) {
        notes.push_back(text("the tensors are in host memory, so each run copies them to ", name(device),
                             " and waits for the output"));
    }

    void prepare() const override { inner_->prepare(); }

    [[nodiscard]] std::vector<CompiledKernel> compile() const override { return inner_->compile(); }

    void run(const GemmProblem& problem, Stream stream, void* workspace) const override {
        inner_->prepare();
        GemmProblem staged = problem;
        staged.memory = device_;
        std::vector<Mirror> outputs = {Mirror(problem.d, device_)};
        std::vector<Mirror> inputs;
        for_each_matrix(staged, [&](Matrix& matrix, std::size_t index) {
            const bool is_sink = index >= slot::first_sink;
            const Mirror& mirror = is_sink               ? outputs.emplace_back(matrix, device_)
                                   : matrix == problem.d ? outputs.front()
                                                         : inputs.emplace_back(matrix, device_);
            if (is_sink ? problem.epilogue.sinks[index - slot::first_sink].continues : index != slot::d) {
                mirror.upload(stream);
            }
            matrix = mirror.matrix();
        });
        inner_->run(staged, stream, workspace);
        for (const Mirror& output : outputs) {
            output.download(stream);
        }
    }

private:
    std::shared_ptr<const GemmKernel> inner_;
    Device device_;
};

} // namespace

GemmProblem as_staged(GemmProblem problem) {
    for_each_matrix(problem, [](Matrix& matrix, std::size_t) { matrix = packed(matrix); });
    return problem;
}

std::shared_ptr<const GemmKernel> with_staging(std::shared_ptr<const GemmKernel> kernel, Device device) {
    return std::make_shared<StagedKernel>(std::move(kernel), device);
}

} // namespace tilework::detail
