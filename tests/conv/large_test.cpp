// What needs real hardware: every kernel of problems that fill a GPU, huge tensors, graphs and staging.
#include "conv/cases.hpp"
#include "support/plans.hpp"

namespace tilework::test {
namespace {

using EveryKernel = CaseTest;

TEST_P(EveryKernel, IsRightAndRepeatsWhenAskedForByName) {
    const Call call(device(), variant().recipe);
    const std::vector<std::string> kernels = applicable_kernels(call.plan());
    prepare(kernels, [&](const std::string& kernel) { return call.plan(kernel); });
    for (const std::string& kernel : kernels) {
        const Plan plan = call.plan(kernel);
        EXPECT_EQ(plan.kernel(), kernel);
        EXPECT_TRUE(call.runs_right(plan));
        EXPECT_TRUE(call.repeats(plan));
    }
}

// clang-format off
const std::vector<Case> layers = in_each_direction({
    {"wide_images", {.n = 6, .k = 72, .pixels = {56, 57}, .finish = Finish::bias_relu}},
    {"many_channels", {.type = DType::bf16, .data = Data::reals, .n = 5, .c = 256, .k = 320, .pixels = {14, 14}}},
    {"strided", {.n = 4, .c = 96, .k = 160, .pixels = {29, 28}, .stride = {2}, .finish = Finish::in_place}},
    {"depthwise", {.data = Data::reals, .n = 2, .c = 40, .k = 40, .groups = 40, .pixels = {28, 57}}},
});
// clang-format on

TW_ON_HARDWARE(EveryKernel, layers);

using Calls = CaseTest;

TEST_P(Calls, RunWithoutAPlanAndWithOneMadeForOtherTensors) {
    const Call planned(small_device(), variant().recipe);
    const Call other(small_device(), variant().recipe);
    const Plan plan = planned.plan();
    EXPECT_TRUE(other.is_right_when_called());
    EXPECT_TRUE(other.is_right_when_called(&plan));
    EXPECT_TRUE(planned.output().is_untouched());
}

const std::vector<Case> small_layers = in_each_direction({
    {"bias", {.finish = Finish::bias_relu}, full("sm_90a")},
    {"planar_strided", {.stride = {2}, .x = planar, .w = planar, .y = planar}, full("sm_90a")},
    {"cropped_in_place", {.x = cropped, .w = mirrored, .y = cropped, .finish = Finish::in_place}},
    {"long_sums", {.data = Data::reals, .n = 16, .c = 256, .pixels = {7, 7}}},
    {"depthwise", {.groups = 64, .finish = Finish::residual, .operand = {.broadcast = "hw"}}},
});

TW_ON_HARDWARE(Calls, small_layers);
TW_ON_DEVICES(full_emu, Calls, emulated(small_layers, false));

using GpuCalls = CaseTest;

TEST_P(GpuCalls, InReplayedGraphsEqualEagerOnes) {
    const Call call(device(), variant().recipe);
    const Plan plan = call.plan();
    ASSERT_TRUE(call.runs_right(plan));
    // A replay runs the work twice, which shows in an output that is also an operand.
    plan.run();
    synchronize(device());
    const GuardedTensor::Image eager = call.output().download();

    const auto work = [&](Stream stream) { plan.run(stream); };
    const std::array graphs = {record(device(), work), record(device(), work)};
    for (int round = 0; round < 4; ++round) {
        for (const Replay& replay : graphs) {
            call.output().reset();
            replay();
            ASSERT_TRUE(call.output().download() == eager) << "replay " << round << " of " << plan.kernel();
        }
    }
}

TEST_P(GpuCalls, StageTensorsOfTheHost) {
    const Call call(device(), variant().recipe, Device{});
    EXPECT_TRUE(call.suits(call.plan()));
    EXPECT_TRUE(call.is_right_when_called());
}

TW_ON_REAL_GPUS(GpuCalls, small_layers);

/// Dense channels-last images, as many times over as takes them past 2³¹ elements.
class Repeated {
public:
    static constexpr std::int64_t period = 101;
    static constexpr std::int64_t side = 16;
    static constexpr std::int64_t channels = 64;
    static constexpr std::int64_t elements = period * side * side * channels;
    static constexpr std::int64_t copies = (std::int64_t{1} << 31) / elements + 2;

    /// The copies before `first_copy` are zeros.
    explicit Repeated(const GuardedTensor& images, std::int64_t first_copy = 0)
        : buffer_(images.tensor().device(), copies * bytes) {
        const GuardedTensor::Image zeros(bytes);
        const GuardedTensor::Image copy = images.elements();
        for (std::int64_t index = 0; index < copies; ++index) {
            buffer_.upload((index < first_copy ? zeros : copy).data(), bytes, index * bytes);
        }
    }

    /// If `stacked`, they are one tall image.
    [[nodiscard]] Tensor tensor(bool stacked) const {
        const std::int64_t images = stacked ? 1 : copies * period;
        const std::int64_t height = copies * period * side / images;
        return {buffer_.data(),
                DType::f16,
                {images, channels, height, side},
                {height * side * channels, 1, side * channels, channels},
                buffer_.device()};
    }

    void expect_copies_of(const GuardedTensor& images) const {
        const GuardedTensor::Image wanted = images.elements();
        GuardedTensor::Image found(bytes);
        for (std::int64_t index = 0; index < copies; ++index) {
            buffer_.download(found.data(), bytes, index * bytes);
            ASSERT_TRUE(found == wanted) << "copy " << index << " of " << copies;
        }
    }

private:
    static constexpr std::size_t bytes = 2 * elements;

    Buffer buffer_;
};

using Past31Bits = CaseTest;

TEST_P(Past31Bits, GiveWhatTheirPartsGive) {
    if (describe(device()).memory_bytes < std::size_t{15} << 30) {
        GTEST_SKIP() << "the tensors need 9 GB";
    }
    Recipe recipe = variant().recipe;
    recipe.n = Repeated::period;
    recipe.pixels = {Repeated::side, Repeated::side};
    // Windows of one row are the same in a stack of images.
    const bool stacked = along(recipe.taps, 0) == 1;
    const Call part(device(), recipe);
    const bool of_weights = recipe.direction == Direction::backward_weight;
    const Repeated first(part.first(), of_weights ? Repeated::copies - 1 : 0);
    const Repeated other(of_weights ? part.second() : part.output());
    ASSERT_TRUE(part.runs_right(part.plan()));

    if (of_weights) {
        const GuardedTensor::Image wanted = part.output().download();
        part.output().reset();
        conv_backward_weight(first.tensor(stacked), other.tensor(stacked), part.output().tensor(),
                             recipe.geometry());
        EXPECT_TRUE(part.output().values() == part.output().values(wanted));
    } else {
        plan_of(recipe.direction, first.tensor(stacked), part.second().tensor(), other.tensor(stacked),
                recipe.geometry())
            .run();
        other.expect_copies_of(part.output());
    }
}

TW_ON_REAL_GPUS(Past31Bits, in_each_direction({{"many_images", {}},
                                               {"one_image", {.taps = {1, 3}, .padding = {0, 1}}},
                                               {"depthwise", {.groups = 64}}}));

} // namespace
} // namespace tilework::test
