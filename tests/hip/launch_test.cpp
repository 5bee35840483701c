// The back end against the stand-in runtime: discovery, launches of real code objects, and graphs.
#include <algorithm>

#include <gmock/gmock.h>

#include "backend/gpu/function.hpp"
#include "backend/hip/device.hpp"
#include "core/text.hpp"
#include "hip/fixture.hpp"
#include "support/refusal.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

namespace gpu = detail::gpu;
using stand_in::state;
using testing::ElementsAre;
using testing::HasSubstr;

Device device_of(std::string_view chip) {
    const auto* found = std::ranges::find_if(stand_in::chips, [&](const stand_in::Chip& each) {
        return std::string_view(each.architecture).starts_with(chip);
    });
    return {DeviceKind::hip, static_cast<int>(found - stand_in::chips)};
}

template <class T>
std::string bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

/// f16 on a device, with B stored as N×K.
struct Product {
    explicit Product(Device on, std::int64_t k = 512)
        : device(on), a(tensor({256, k})), b(tensor({256, k}).transposed()), d(tensor({256, 256})),
          bias(tensor({256})) {}

    Tensor tensor(const Dimensions& shape) {
        return {memory.emplace_back(device, 1 << 20).data(), DType::f16, shape, device};
    }

    Device device;
    std::vector<Buffer> memory;
    Tensor a, b, d, bias;
};

TEST_F(Hip, DevicesAreListedWithTheirTargets) {
    std::vector<std::string> listed;
    for (const DeviceInfo& info : devices()) {
        if (info.device.kind == DeviceKind::hip) {
            listed.push_back(info.name + " " + info.target + (info.has_kernels ? "" : " without kernels"));
        }
    }
    EXPECT_THAT(listed, ElementsAre("hip:0 gfx90a", "hip:1 gfx950", "hip:2 gfx1030", "hip:3 gfx1100",
                                    "hip:4 gfx1201", "hip:5 gfx11-generic", "hip:6 gfx1250 without kernels",
                                    "hip:7 gfx906 without kernels"));
    EXPECT_EQ(describe(device_of("gfx90a")).processors, 104);
    EXPECT_EQ(describe(device_of("gfx1100")).processors, 96);
    EXPECT_THAT([] { describe(parse_device("hip:8")); }, is_refused_with<Unsupported>("hip:8", "8 GPUs"));
}

TEST_F(Hip, OnlyALaterSteppingOfRdnaRunsGenericCode) {
    using detail::hip::target_for;
    EXPECT_STREQ(target_for("gfx1037")->name, "gfx10-3-generic");
    EXPECT_STREQ(target_for("gfx1104")->name, "gfx11-generic");
    EXPECT_STREQ(target_for("gfx1202")->name, "gfx12-generic");
    for (const char* chip : {"gfx900", "gfx951", "gfx1010", "gfx1170", "gfx1300", "sm_80", ""}) {
        EXPECT_EQ(target_for(chip), nullptr) << chip;
    }
}

TEST_F(Hip, APlanSaysThatItRunsGenericCode) {
    const Product newer(device_of("gfx1159"));
    EXPECT_THAT(
        plan_gemm(newer.a, newer.b, newer.d).notes(),
        testing::Contains("gfx1159 is newer than the table of targets, so it runs gfx11-generic code"));
}

TEST_F(Hip, AChipOfNoKnownFamilyIsRefusedByName) {
    const Product unknown(device_of("gfx1250"));
    EXPECT_THAT([&] { gemm(unknown.a, unknown.b, unknown.d); },
                is_refused_with<Unsupported>("hip:6", "gfx1250", "not in the table"));
}

TEST_F(Hip, MemoryIsCopiedAndItsLackIsNamed) {
    const Buffer buffer(device_of("gfx1100"), 8);
    std::string copy(4, ' ');
    buffer.upload("abcdefgh", 8);
    buffer.download(copy.data(), 4, 2);
    EXPECT_EQ(copy, "cdef");
    EXPECT_THAT([] { Buffer(device_of("gfx1100"), stand_in::memory_bytes + 1); },
                is_refused_with<Error>("hip:3 is out of memory", "1073741825 bytes"));
}

TEST_F(Hip, AFailedRecordingEndsItsCapture) {
    EXPECT_THAT([] { record(device_of("gfx1100"), [](Stream) { throw InvalidArgument("the cause"); }); },
                is_refused_with("the cause"));
}

class HipLaunch : public Hip, public testing::WithParamInterface<const char*> {
protected:
    void SetUp() override { SKIP_FOR(absence_of_compiler(describe(device_of(GetParam())).target)); }

    Stream stream = this;
};

TEST_P(HipLaunch, EachArgumentLiesWhereTheKernelReadsIt) {
    const Product product(device_of(GetParam()));
    gemm(product.a, product.b, product.d,
         {.alpha = 3, .bias = product.bias, .kernel = "128x128_split1", .stream = stream});
    ASSERT_EQ(state().launches.size(), 1);
    const stand_in::Launch& launch = state().launches[0];
    EXPECT_EQ(launch.device, product.device.index);
    EXPECT_EQ(launch.stream, stream);
    const auto starts_with = [](const auto& value) { return testing::StartsWith(bytes_of(value)); };
    EXPECT_THAT(launch.arguments,
                ElementsAre(AllOf(starts_with(product.a.data()), HasSubstr(bytes_of(product.b.data()))),
                            testing::_, bytes_of(3.0F), starts_with(product.bias.data()),
                            starts_with(product.d.data())));
}

TEST_P(HipLaunch, ScratchLastsFromRepackingToTheSumOfPartials) {
    const Product unaligned(device_of(GetParam()), 511);
    const Plan plan =
        plan_gemm(unaligned.a, unaligned.b, unaligned.d,
                  {.beta = 2, .c = unaligned.d, .bias = unaligned.bias, .kernel = "64x64_split2"});
    plan.run(stream);
    EXPECT_THAT(state().order[stream], ElementsAre("launch", "launch", "launch", "launch", "record"));
    EXPECT_EQ(state().launches.front().kernel, "tilework_repack");
    EXPECT_EQ(state().launches.back().kernel, "tilework_sum_partials");

    const int loaded = state().modules;
    const Replay replay = record(unaligned.device, [&](Stream captured) { plan.run(captured); });
    EXPECT_EQ(state().launches.size(), 4);
    EXPECT_DOUBLE_EQ(replay(), 4e-3);
    EXPECT_EQ(state().modules, loaded);
    kept_for_graphs = 1;
}

INSTANTIATE_TEST_SUITE_P(StandIn, HipLaunch,
                         testing::Values("gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1159"),
                         [](const auto& chip) { return chip.param; });

/// Launches that are wrong on purpose, of a kernel whose arguments need padding.
class StandInCatches : public Hip {
protected:
    void SetUp() override { SKIP_FOR(absence_of_compiler("gfx90a")); }

    static void launch(const gpu::LaunchShape& shape, std::initializer_list<gpu::Argument> arguments,
                       const char* target = "gfx90a") {
        const std::string source = detail::text(R"(#include "tilework/kernel/isa/device.hpp"
            extern "C" TW_KERNEL(128) padded(short, double, int) {} // )",
                                                target);
        const gpu::Function function({"padded", source}, {&detail::find_target(target), &gpu::hip_runtime()});
        function.launch(shape, nullptr, arguments);
    }

    static void launch(const gpu::LaunchShape& shape, const char* target = "gfx90a") {
        launch(shape, {gpu::argument(short{1}), gpu::argument(2.0), gpu::argument(3)}, target);
    }
};

TEST_F(StandInCatches, NothingInARightLaunch) {
    launch({.threads = 128, .shared_memory_bytes = 65536});
    EXPECT_THAT(state().launches.at(0).arguments,
                ElementsAre(bytes_of(short{1}), bytes_of(2.0), bytes_of(3)));
}

TEST_F(StandInCatches, CodeForAnotherTarget) {
    EXPECT_THAT([] { launch({.threads = 64}, "gfx942"); }, is_refused_with<Error>("the code is for gfx942"));
}

TEST_F(StandInCatches, AShapeThatTheKernelOrTheChipCannotTake) {
    EXPECT_THAT([] { launch({.threads = 32}); }, is_refused_with<Error>("waves of 64"));
    EXPECT_THAT([] { launch({.threads = 256}); }, is_refused_with<Error>("the kernel allows 128"));
    EXPECT_THAT([] { launch({.blocks = 1 << 26, .threads = 64}); }, is_refused_with<Error>("the grid has"));
    EXPECT_THAT([] { launch({.threads = 64, .shared_memory_bytes = 65537}); },
                is_refused_with<Error>("65537 bytes of LDS"));
}

TEST_F(StandInCatches, AMissingOrMisalignedArgument) {
    const short first = 1;
    const double second = 2;
    const gpu::Argument misaligned{&second, sizeof(second), 2};
    EXPECT_THAT(([&] { launch({.threads = 64}, {gpu::argument(first), gpu::argument(second)}); }),
                is_refused_with<Error>("have 16 bytes, and the kernel takes 20"));
    EXPECT_THAT(([&] { launch({.threads = 64}, {gpu::argument(first), misaligned, gpu::argument(3)}); }),
                is_refused_with<Error>("have 16 bytes, and the kernel takes 20"));
}

} // namespace
} // namespace tilework::test
