// A call made up from its sizes, for `bench` and `compile`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "arrays/array.hpp"
#include "commands/commands.hpp"
#include "tilework/plan.hpp"
#include "tuning/timing.hpp"
#include "verify/reference.hpp"

namespace tilework::cli {

using detail::Contender;
using detail::copies_to_rotate;
using detail::Timing;

/// Memory that holds a call's inputs, and then its outputs.
struct Block {
    /// Each tensor starts on a multiple of this, as it would in a Buffer of its own.
    static constexpr std::size_t alignment = 256;

    /// The default is for planning alone, which looks at addresses but not at memory.
    std::uintptr_t address = alignment;
    Device device = {};

    static Block of(const Buffer& buffer, std::size_t offset = 0) {
        return {reinterpret_cast<std::uintptr_t>(buffer.data()) + offset, buffer.device()};
    }
};

/// A tensor's place in a block.
struct Slot {
    DType dtype = DType::f32;
    Dimensions shape;
    /// None is negative.
    Dimensions strides;
    std::size_t offset = 0;
    /// The elements from its first to its last, with the gaps.
    std::int64_t span = 0;

    [[nodiscard]] std::size_t bytes() const { return dense_bytes(dtype, {span}); }

    [[nodiscard]] Tensor at(Block block) const {
        return {address(block), dtype, shape, strides, block.device};
    }
    /// The span as a dense vector.
    [[nodiscard]] Tensor span_at(Block block) const { return {address(block), dtype, {span}, block.device}; }

    [[nodiscard]] const void* address(Block block) const {
        return reinterpret_cast<const void*>(block.address + offset);
    }
};

/// The options of every operator that say where it runs, and with which kernel.
struct Placement {
    std::optional<Device> device = std::nullopt;
    std::string target = {};
    std::string kernel = {};

    template <class Options>
    void apply_to(Options& options) const {
        options.device = device;
        options.target = target;
        options.kernel = kernel;
    }
};

class Synthetic {
public:
    using Value = std::variant<std::nullptr_t, bool, std::int64_t, double, std::string_view, Dimensions>;
    using Fields = std::vector<std::pair<const char*, Value>>;
    /// Takes the outputs on the host.
    using Judge = std::function<Verdict(const std::vector<Tensor>&)>;

    Synthetic() = default;
    Synthetic(const Synthetic&) = delete;
    Synthetic& operator=(const Synthetic&) = delete;
    virtual ~Synthetic() = default;

    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    /// They take in the first output if that is also read.
    [[nodiscard]] std::size_t input_bytes() const;
    [[nodiscard]] virtual bool reads_its_output() const { return false; }
    [[nodiscard]] virtual std::vector<Slot> outputs() const = 0;
    [[nodiscard]] virtual double operations() const = 0;
    /// With those that go on the empty parts of tiles of this extent.
    [[nodiscard]] virtual double tiled_operations(std::int64_t /*tile*/) const { return operations(); }

    /// The call described for people, and for JSON. The fields' texts last as long as this object.
    [[nodiscard]] virtual std::string title() const = 0;
    [[nodiscard]] virtual Fields fields() const = 0;

    /// Fills the inputs of a host block with random numbers.
    virtual void draw_inputs(Block block) const = 0;
    /// Holds results against those inputs, which must outlive it. `device` is what computes the results.
    [[nodiscard]] virtual Judge judge_for(Block inputs, DeviceKind device) const = 0;

    [[nodiscard]] virtual Plan plan(Block block, const Placement& placement) const = 0;
    /// One for each plan, able to run on any of the blocks. It is built beforehand, because the CPU's timing
    /// would include that.
    [[nodiscard]] virtual std::vector<Contender> contenders(const std::vector<Plan>& plans,
                                                            const std::vector<Block>& blocks,
                                                            Workspace workspace) const = 0;

protected:
    /// How large the random numbers of a product's factors and scales are, and the result that they give.
    struct Deviations {
        double a;
        double b;
        double scale;
        double product;
    };

    /// Dense and row-major.
    Slot append(DType dtype, const Dimensions& shape);
    Slot append(DType dtype, const Dimensions& shape, const Dimensions& strides);

    /// The deviation at which normal numbers use the type's range and seldom saturate.
    static double natural_deviation(DType dtype);

    /// For sums of `k` terms with so many scales. `output` is the type that the sums must fit as they are.
    static Deviations deviations_for(DType a, DType b, std::int64_t k, int scales, DType output);

    /// Of so many products of M×K by K×N, in whole tiles.
    static double operations_in_tiles(std::int64_t tile, std::int64_t count, std::int64_t m, std::int64_t n,
                                      std::int64_t k);

private:
    std::size_t bytes_ = 0;
};

/// One contender for each plan. `call_at` gives a block's call, which has `options` and can `run` a plan.
template <class CallAt>
std::vector<Contender> contenders_for(const std::vector<Plan>& plans, const std::vector<Block>& blocks,
                                      Workspace workspace, const CallAt& call_at) {
    using Call = decltype(call_at(Block{}));
    const auto calls = std::make_shared<std::vector<Call>>();
    for (const Block block : blocks) {
        calls->push_back(call_at(block));
        calls->back().options.workspace = workspace;
    }
    std::vector<Contender> contenders;
    contenders.reserve(plans.size());
    for (const Plan& plan : plans) {
        contenders.emplace_back([calls, plan](Stream stream, std::int64_t copy) {
            Call& call = calls->at(static_cast<std::size_t>(copy));
            call.options.stream = stream;
            call.run(plan);
        });
    }
    return contenders;
}

} // namespace tilework::cli
