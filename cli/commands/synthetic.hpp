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
#include "bench/timing.hpp"
#include "commands/commands.hpp"
#include "tilework/plan.hpp"
#include "verify/reference.hpp"

namespace tilework::cli {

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
    std::size_t offset = 0;

    [[nodiscard]] Tensor at(Block block) const {
        return {reinterpret_cast<const void*>(block.address + offset), dtype, shape, block.device};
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
    using Value = std::variant<std::nullptr_t, bool, std::int64_t, double, std::string_view>;
    using Fields = std::vector<std::pair<const char*, Value>>;
    /// Takes the outputs on the host.
    using Judge = std::function<Verdict(const std::vector<Array>&)>;

    Synthetic() = default;
    Synthetic(const Synthetic&) = delete;
    Synthetic& operator=(const Synthetic&) = delete;
    virtual ~Synthetic() = default;

    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    [[nodiscard]] std::size_t input_bytes() const { return outputs().front().offset; }
    [[nodiscard]] virtual std::vector<Slot> outputs() const = 0;
    [[nodiscard]] virtual double operations() const = 0;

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
    Slot append(DType dtype, const Dimensions& shape) {
        const Slot slot{dtype, shape, bytes_};
        bytes_ += (dense_bytes(dtype, shape) + Block::alignment - 1) / Block::alignment * Block::alignment;
        return slot;
    }

    /// The deviation at which normal numbers use the type's range and seldom saturate.
    static double natural_deviation(DType dtype) {
        if (size_in_bits(dtype) < 8) {
            return 2;
        }
        return is_integer(dtype) ? 32 : 1;
    }

private:
    std::size_t bytes_ = 0;
};

} // namespace tilework::cli
