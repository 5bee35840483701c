// The CPU as a device.
#include "backend/backend.hpp"

#include <chrono>
#include <cstring>
#include <utility>

#include "backend/cpu/attention/kernels.hpp"
#include "backend/cpu/conv/kernels.hpp"
#include "backend/cpu/distance/kernels.hpp"
#include "backend/cpu/gemm/kernels.hpp"
#include "backend/cpu/instruction_sets.hpp"
#include "backend/cpu/processor.hpp"
#include "backend/cpu/rows.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/cpu/threads.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail {
namespace {

void check_index(int device) {
    if (device != 0) {
        throw Unsupported(text("there is no cpu:", device, "; all processors together are the device 'cpu'"));
    }
}

class CpuBackend final : public Backend {
public:
    [[nodiscard]] int device_count() const override { return 1; }

    [[nodiscard]] DeviceInfo describe(int device) const override {
        check_index(device);
        return {
            .device = {},
            .name = name(Device{}),
            .description = cpu::processor_name(),
            .target = std::string(cpu::default_instruction_set().name),
            .processors = cpu::available_threads(),
            .memory_bytes = static_cast<std::size_t>(cpu::memory_bytes()),
            .cache_bytes = static_cast<std::size_t>(cpu::caches().last_level_bytes),
            .has_kernels = true,
        };
    }

    [[nodiscard]] std::shared_ptr<void> allocate(int device, std::size_t bytes) const override {
        check_index(device);
        return cpu::allocate_aligned(bytes);
    }

    void copy(int /*device*/, void* to, const void* from, std::size_t bytes,
              Stream /*stream*/) const override {
        if (bytes != 0) {
            std::memmove(to, from, bytes);
        }
    }

    void synchronize(int device, Stream /*stream*/) const override { check_index(device); }

    [[nodiscard]] Replay record(int device, std::function<void(Stream)> work) const override {
        check_index(device);
        return [work = std::move(work)] {
            const auto start = std::chrono::steady_clock::now();
            work(nullptr);
            return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        };
    }

    [[nodiscard]] std::vector<GemmCandidate> gemm_candidates(int device,
                                                             const GemmProblem& problem) const override {
        check_index(device);
        return cpu::gemm_candidates(problem, cpu::instruction_sets(), cpu::requested_instruction_set());
    }

    [[nodiscard]] std::vector<DistanceCandidate>
    distance_candidates(int device, const DistanceProblem& problem) const override {
        check_index(device);
        return cpu::distance_candidates(problem, cpu::instruction_sets(), cpu::requested_instruction_set());
    }

    [[nodiscard]] std::vector<ConvCandidate> conv_candidates(int device,
                                                             const ConvProblem& problem) const override {
        check_index(device);
        return cpu::conv_candidates(problem, cpu::instruction_sets(), cpu::requested_instruction_set());
    }

    [[nodiscard]] std::vector<RowCandidate> row_candidates(int device,
                                                           const RowProblem& problem) const override {
        check_index(device);
        return cpu::row_candidates(problem, cpu::default_instruction_set());
    }

    [[nodiscard]] std::vector<AttentionCandidate>
    attention_candidates(int device, const AttentionProblem& problem) const override {
        check_index(device);
        return cpu::attention_candidates(problem, cpu::default_instruction_set());
    }
};

} // namespace

const Backend& cpu_backend() {
    // Never destroyed, so that calls still work in the destructors of other statics.
    static const auto& instance = *new CpuBackend;
    return instance;
}

} // namespace tilework::detail
