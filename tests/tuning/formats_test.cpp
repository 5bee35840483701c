// The three formats. The samples are version 1 as users have stored it: add to them, but never change them.
#include <gmock/gmock.h>

#include "core/checksum.hpp"
#include "core/lines.hpp"
#include "core/text.hpp"
#include "jit/pack.hpp"
#include "support/refusal.hpp"
#include "tilework/tuning.hpp"
#include "tuning/problem_line.hpp"
#include "tuning/recording.hpp"
#include "tuning/winners.hpp"

namespace tilework::test {
namespace {

using detail::parse_problem;
using detail::text;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string plain = "gemm m=8 n=16 k=32 a=f16(32,1) b=f16(1,32) d=f16(16,1)";

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long lines are split.
const std::vector<std::string> problems = {
    plain,
    "gemm m=8 n=16 k=32 batch=3 a=f32(256,32,1)+4 b=f32(0,-16,1) d=f32(128,16,1) precision=tf32 "
    "epilogue=acc;constant;multiply(0,1);operand;add(2,3);gelu(4) operand0=bf16(0,0,1) sink0=store(4) "
    "output0=f32(128,16,1) sink1=row_sums(5) output1=f32(8,1,0)",
    "gemm m=8 n=16 k=256 gated a=e4m3(256,1) b=e4m3(1,256) d=bf16(16,1) scale_a_block=1,128 scale_a=f32(2,1) "
    "scale_b_block=128,128 scale_b=f32(0,1) fast_accumulation epilogue=acc;acc1;silu(0);multiply(2,1)",
    "gemm m=8 n=16 k=32 batch=2 a=bf16(0,32,1) b=i4(512,1,32) d=bf16(0,16,1) groups=m ends=i32(0,1)",
    "pairwise_distance m=8 n=16 k=4 metric=minkowski p=2.5 precision=f32 x=f32(4,1) y=f32(4,1) "
    "distances=f32(16,1)",
    "knn m=8 n=16 k=4 neighbours=3 metric=cosine x=f16(4,1) y=f16(4,1) distances=f32(3,1) indices=i64(3,1) "
    "filter_bits=16 filter=u8(0,1)",
    "conv images=2 groups=2 channels=3 filters=4 x_size=1,8,8 taps=1,3,3 y_size=1,4,6 stride=1,2,1 "
    "dilation=1,1,2 padding=0,1,1 x=f16(192,384,64,0,8,1) w=f16(108,27,9,0,3,1) y=f16(96,192,24,0,6,1) "
    "epilogue=acc;operand;add(0,1) operand0=f16(4,0,1,0,0,0)",
    "conv_backward_data images=1 channels=2 filters=2 x_size=1,1,8 taps=1,1,3 y_size=1,1,6 "
    "x=f32(0,0,8,0,0,1) "
    "w=f32(0,6,3,0,0,1) y=f32(0,0,6,0,0,1)",
    "conv_backward_weight images=1 channels=2 filters=2 x_size=1,1,8 taps=1,1,3 y_size=1,1,6 "
    "x=f32(0,0,8,0,0,1) "
    "w=f32(0,6,3,0,0,1) y=f32(0,0,6,0,0,1)",
    "softmax axes=3 shape=2,4,8 x=f32(64,8,1) y=f32(32,8,1)",
    "layer_norm shape=4,8 x=f16(8,1) y=e4m3(8,1) weight=f32(1) bias=f32(1) residual=f16(8,1) sum=f16(8,1) "
    "scale_d=f32(0)",
    "rms_norm shape=4,8 x=bf16(8,1) y=bf16(8,1)",
    "attention sequences=2 heads=4 key_heads=2 queries=6 page_size=16 head_size=8 window_left=20 causal "
    "bottom_right cu_seqlens_q=i32(1) cu_seqlens_k=i32(1) pages=5 pages_of_each=2 page_table=i64(2,1) "
    "q=f16(0,8,32,1) k=f16(256,128,8,1) v=f16(256,128,8,1) o=f16(0,8,32,1)",
    "attention sequences=2 heads=1 queries=6 keys=9 head_size=8 cu_seqlens_k=i32(1) packed_keys "
    "q=f16(48,0,8,1) "
    "k=f16(0,0,8,1) v=f16(0,0,8,1) o=f16(48,0,8,1)",
    "attention_backward sequences=1 heads=1 queries=4 keys=6 head_size=8 value_size=16 window_right=2 "
    "odd_scale "
    "q=bf16(0,0,8,1) k=bf16(0,0,8,1) v=bf16(0,0,16,1) o=bf16(0,0,16,1) lse=f32(0,0,1,0) mask=u8(0,0,6,1) "
    "dq=bf16(0,0,8,1) dk=bf16(0,0,8,1) dv=bf16(0,0,16,1) do=bf16(0,0,16,1) dlse=f32(0,0,1,0)",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

const std::string device = "sm_90a:132 NVIDIA H100 80GB HBM3";
const std::string tuning =
    "tilework-tuning 1\n" + device + " | " + plain + " | quick  # 2.5 us, the default\n";

const std::string pack = "tilework-pack 1\nchecksum 6156991650306714119\ntilework 0.0.1 headers 00ff\n"
                         "sm_80,gfx942:228\n76\ntilework-recording 1\n" +
                         plain + "\nsm_80 6 4\nsourcecodegfx942 2 3\ns\nc\nc";

TEST(Formats, ARecordingOfEveryOperatorReadsAndWritesAsItIs) {
    std::string contents = "tilework-recording 1\n" + plain + " | named\n";
    for (const std::string& problem : problems) {
        contents += text(problem, "\n", problem, "\n");
    }
    const detail::Recorded recorded = detail::parse_recording(contents, "run");
    EXPECT_THAT(recorded.warnings, IsEmpty());
    ASSERT_EQ(recorded.problems.size(), problems.size() + 1);
    EXPECT_EQ(recorded.problems[0].kernel, "named");
    for (std::size_t index = 0; index < problems.size(); ++index) {
        EXPECT_EQ(recorded.problems[index + 1].problem, problems[index]);
    }
}

TEST(Formats, FieldsMeanWhatTheySay) {
    const auto product = std::get<detail::GemmProblem>(parse_problem(problems[1]));
    EXPECT_EQ(product.a, (detail::Matrix{reinterpret_cast<void*>(4), DType::f32, 8, 32, 32, 1, 3, 256}));
    EXPECT_EQ(product.b, (detail::Matrix{nullptr, DType::f32, 32, 16, -16, 1, 3, 0}));
    EXPECT_EQ(product.epilogue.steps.back().operation, detail::Operation::gelu);
    const auto conv = std::get<detail::ConvProblem>(parse_problem(problems[6]));
    EXPECT_THAT(conv.w.extents, ElementsAre(2, 4, 3, 1, 3, 3));
    const auto paged = std::get<detail::AttentionProblem>(parse_problem(problems[12]));
    EXPECT_THAT(paged.k.extents, ElementsAre(1, 1, 5, 2, 16, 8));
    EXPECT_EQ(paged.band, (kernel::Band{-20, 0, true}));
}

TEST(Formats, ALineThatBreaksAProblemsGuaranteesIsRefusedWithTheCause) {
    const auto with = [](const std::string& from, const std::string& to, std::string line = plain) {
        return line.replace(line.find(from), from.size(), to);
    };
    const std::vector<std::pair<std::string, const char*>> cases = {
        {with("gemm", "gem"), "operator's name"},
        {with("m=8 ", ""), "m is missing"},
        {plain + " m=8", "'m' is there twice"},
        {plain + " colour=red", "no field 'colour'"},
        {with("m=8", "m=0"), "from 1 to"},
        {with("m=8", "m=99999999999999999999"), "whole number"},
        {with("m=8", "m=281474976710656"), "more than 2^48"},
        {with("(32,1)", "(32, 1)"), "lacks a ')'"},
        {with("(32,1)", "(1)"), "2 strides"},
        {with("(32,1)", "(32,1)+1"), "not aligned"},
        {with("a=f16", "a=f32"), "one type"},
        {with("b=f16(1,32)", "b=i4(1,33)"), "4-bit"},
        {with("(16,1)", "(8,1)"), "overlaps itself"},
        {plain + " epilogue=acc;relu(1)", "from 0 to 0"},
        {plain + " epilogue=acc;system(0)", "unknown step"},
        {plain + " epilogue=acc1", "gated"},
        {plain + " sink0=amax(0) output0=f32(0,1)", "stride 0 along"},
        {with("i64", "i32", problems[5]), "these types"},
        {with("key_heads=2", "key_heads=3", problems[12]), "multiple of key_heads"},
    };
    for (const auto& bad : cases) {
        EXPECT_THAT([&] { parse_problem(bad.first); }, is_refused_with<Error>(bad.second)) << bad.first;
    }
}

TEST(Formats, ATuningFileReadsAsEditorsLeaveIt) {
    const std::string edited =
        "\xef\xbb\xbf# my winners\r\n\r\n tilework-tuning 1 \r\n" + device + "|" + plain +
        "|slow\r\n\tsm_90a:132  NVIDIA H100 80GB HBM3 |\tgemm d=float16(16,1) k=32  n=16 "
        "m=8 batch=1 b=f16(1,32) a=f16(32,1)+0 | quick";
    for (const std::string& contents : {tuning, edited, tuning + tuning}) {
        const detail::Winners winners = detail::parse_winners(contents, "mine");
        EXPECT_THAT(winners.kernels, ElementsAre(std::pair(detail::WinnerKey{plain, device}, "quick")));
        EXPECT_THAT(winners.warnings, IsEmpty());
    }
}

TEST(Formats, BadLinesAreSkippedByNumberAndSurviveAnUpdate) {
    const std::string bad =
        "a | gemm m=8 | b\nhalf a li\n" + std::string(detail::max_line_bytes + 1, 'x') + "\n";
    const detail::Winners winners = detail::parse_winners(tuning + bad, "mine");
    EXPECT_EQ(winners.kernels.size(), 1U);
    EXPECT_THAT(winners.warnings,
                ElementsAre(HasSubstr("line 3 of mine: n is missing"),
                            HasSubstr("line 4 of mine: it must be DEVICE | PROBLEM | KERNEL"),
                            HasSubstr("the limit is 16384")));
    EXPECT_EQ(detail::with_winner(tuning + bad + "# end", "mine", {plain, device}, "quicker", "now"),
              text("tilework-tuning 1\n", bad, "# end\n", device, " | ", plain, " | quicker  # now\n"));
}

TEST(Formats, AFileOfTooManyBadLinesIsRefusedWithTheFirst) {
    std::string contents = "tilework-recording 1\n" + plain + "\n";
    for (std::size_t line = 0; line < detail::max_bad_lines; ++line) {
        contents += "x\n";
    }
    EXPECT_EQ(detail::parse_recording(contents, "run").problems.size(), 1U);
    EXPECT_THAT([&] { detail::parse_recording(contents + "x", "run"); },
                is_refused_with("more than 10000 lines", "line 3 of run"));
}

TEST(Formats, OtherKindsAndNewerVersionsAreRefused) {
    EXPECT_THAT([] { detail::parse_recording(tuning, "f"); }, is_refused_with("'tilework-recording 1'"));
    EXPECT_THAT([] { detail::parse_winners("\xff\xfet", "f"); }, is_refused_with("UTF-16"));
    EXPECT_THAT([] { detail::parse_recording("tilework-recording 2", "f"); },
                is_refused_with<Unsupported>("reads up to 1"));
    EXPECT_THAT([] { detail::jit::parse_pack("tilework-pack 2\n", "f"); },
                is_refused_with<Unsupported>("reads up to 1"));
}

TEST(Formats, APackReadsBackAndShowsAnyDamage) {
    const detail::jit::Pack read = detail::jit::parse_pack(pack, "f");
    EXPECT_EQ(read.build, "tilework 0.0.1 headers 00ff");
    EXPECT_EQ(read.targets, "sm_80,gfx942:228");
    EXPECT_EQ(detail::parse_recording(read.recording, "f").problems.at(0).problem, plain);
    EXPECT_EQ(read.kernels,
              (detail::jit::PackedKernels{{{"sm_80", "source"}, "code"}, {{"gfx942", "s\n"}, "c\nc"}}));
    EXPECT_EQ(detail::jit::parse_pack(write_pack(read), "f").kernels, read.kernels);
    for (std::size_t place = 0; place < pack.size(); ++place) {
        std::string flipped = pack;
        flipped[place] ^= 2;
        EXPECT_THROW(detail::jit::parse_pack(flipped, "f"), Error) << place;
        EXPECT_THROW(detail::jit::parse_pack(pack.substr(0, place), "f"), Error) << place;
    }
    const std::string body = "a build\nsm_80\n1\nxsm_80 6 400\nsourcecode";
    const std::string too_long = text("tilework-pack 1\nchecksum ", detail::fnv1a(body), "\n", body);
    EXPECT_THAT([&] { detail::jit::parse_pack(too_long, "f"); }, is_refused_with("'400'", "from 1 to 4"));
}

TEST(Formats, APackIsRefusedAtItsFirstWrongBytes) {
    for (std::size_t bytes = 0; bytes <= pack.size(); ++bytes) {
        EXPECT_NO_THROW(detail::jit::check_start_of_pack(pack.substr(0, bytes), "f")) << bytes;
    }
    EXPECT_THAT([] { detail::jit::check_start_of_pack("tx", "f"); }, is_refused_with("'tilework-pack 1'"));
    EXPECT_THAT([] { load_pack("/dev/zero"); }, is_refused_with("'tilework-pack 1'"));
}

} // namespace
} // namespace tilework::test
