// How plans use winners, and how the files stand up to other writers, crashes and full disks.
#include "tuning/winners.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <latch>
#include <thread>

#include <gmock/gmock.h>

#include "core/files.hpp"
#include "core/lines.hpp"
#include "core/text.hpp"
#include "jit/scratch_folder.hpp"
#include "ops/planner.hpp"
#include "support/refusal.hpp"
#include "tilework/tilework.hpp"
#include "tuning/recording.hpp"

namespace tilework::test {
namespace {

namespace fs = std::filesystem;
using detail::text;
using testing::HasSubstr;

std::string line_with(int rows) {
    return text("gemm m=", rows, " n=256 k=512 a=f16(512,1) b=f16(256,1) d=f16(256,1)");
}

/// The plan of `line_with(rows)`.
Plan plan_with(int rows, const std::string& kernel = "", const char* device = "emu:gfx942") {
    const auto tensor = [](std::uintptr_t place, const Dimensions& shape) {
        return Tensor(reinterpret_cast<void*>(place << 32U), DType::f16, shape);
    };
    return plan_gemm(tensor(1, {rows, 512}), tensor(2, {512, 256}), tensor(3, {rows, 256}),
                     {.device = parse_device(device), .kernel = kernel});
}

void remember(int rows, const std::string& kernel) {
    detail::remember_winner({line_with(rows), "emu:gfx942"}, kernel, "by a test");
}

std::string contents_of(const std::string& path) {
    return detail::read_existing_file(path, detail::max_text_file_bytes);
}

pid_t start_child(const std::function<void()>& work) {
    const pid_t child = fork();
    if (child == 0) {
        try {
            work();
        } catch (const Error&) {
            _exit(1);
        }
        _exit(0);
    }
    return child;
}

int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

class Winners : public testing::Test {
protected:
    Winners() { use_tuning_file(file); }
    void TearDown() override {
        use_tuning_file("");
        unsetenv("TILEWORK_RECORD");
    }

    ScratchFolder folder;
    std::string file = folder.path / "tuning.txt";
    Plan untuned = plan_with(64);
    std::string rival = untuned.rejected().front().kernel;
};

TEST_F(Winners, ReachEveryThreadThatHasAlreadyPlanned) {
    std::latch planned(1);
    std::latch remembered(1);
    const std::jthread other([&] {
        EXPECT_EQ(plan_with(64).kernel(), untuned.kernel());
        planned.count_down();
        remembered.wait();
        EXPECT_EQ(plan_with(64).kernel(), rival);
    });
    planned.wait();
    remember(64, rival);
    remembered.count_down();

    const Plan tuned = plan_with(64);
    EXPECT_EQ(tuned.kernel(), rival);
    EXPECT_TRUE(is_tuned(tuned) && !is_outdated(tuned));
    EXPECT_TRUE(!is_tuned(untuned) && is_outdated(untuned));
    EXPECT_THAT(tuned.notes().back(), testing::StartsWith("tuned"));
    EXPECT_EQ(tuned.rejected().front().kernel, untuned.kernel());
    EXPECT_THAT(tuned.rejected().front().reason, testing::StartsWith("tuned"));
}

TEST_F(Winners, OffersAreListedAgainIfAWinnerArrivesMeanwhile) {
    struct Interrupted final : detail::Call {
        std::string_view operation() const override { return "interrupted"; }
        Device memory() const override { return {}; }
        bool is_empty() const override { return false; }
        std::vector<std::int64_t> form() const override { return {}; }
        std::string summary() const override { return ""; }
        bool touches(const detail::Footprint& /*footprint*/) const override { return false; }
        void run(const detail::Choice& /*choice*/, Stream /*stream*/, void* /*workspace*/) const override {}
        std::vector<detail::Offer> offers(const detail::Request& /*request*/) const override {
            const bool is_stale = !detail::has_winners();
            if (is_stale) {
                remember(64, "any");
            }
            return {{.name = is_stale ? "stale" : "fresh",
                     .refusal = "",
                     .make = [] { return std::make_shared<detail::Kernel>(); },
                     .problem_line = [] { return line_with(65); }}};
        }
    };
    EXPECT_EQ(choose({"interrupted", {}, {}, "", ""}, Interrupted{})->name, "fresh");
}

TEST_F(Winners, ServeOnlyTheirProblemAndDeviceAndYieldToANamedKernel) {
    remember(64, rival);
    EXPECT_FALSE(is_tuned(plan_with(65)));
    EXPECT_FALSE(is_tuned(plan_with(64, "", "emu:gfx942:8")));
    const Plan named = plan_with(64, untuned.kernel());
    EXPECT_EQ(named.kernel(), untuned.kernel());
    EXPECT_FALSE(is_tuned(named));
}

TEST_F(Winners, AKernelThatIsGoneIsSkippedWithOneWarning) {
    remember(64, "retired_kernel");
    testing::internal::CaptureStderr();
    const Plan plan = plan_with(64);
    std::jthread([] { std::ignore = plan_with(64); }).join();
    const std::string warnings = testing::internal::GetCapturedStderr();
    EXPECT_EQ(plan.kernel(), untuned.kernel());
    EXPECT_FALSE(is_tuned(plan));
    EXPECT_THAT(warnings, HasSubstr("'retired_kernel', which does not exist"));
    EXPECT_EQ(std::ranges::count(warnings, '\n'), 1);
}

TEST_F(Winners, EightProcessesLoseNoEntryOfEitherFile) {
    constexpr int writers = 8;
    constexpr int each = 6;
    const std::string recording = folder.path / "run.txt";
    setenv("TILEWORK_RECORD", recording.c_str(), 1);
    std::vector<pid_t> children;
    children.reserve(writers);
    for (int writer = 0; writer < writers; ++writer) {
        children.push_back(start_child([&] {
            for (int rows = 100 + writer * each; rows < 100 + (writer + 1) * each; ++rows) {
                remember(rows, plan_with(rows).kernel());
            }
        }));
    }
    for (const pid_t child : children) {
        EXPECT_EQ(status_of(child), 0);
    }
    const detail::Winners winners = detail::parse_winners(contents_of(file), file);
    const detail::Recorded recorded = detail::parse_recording(contents_of(recording), recording);
    EXPECT_EQ(std::ssize(winners.kernels), writers * each);
    EXPECT_EQ(std::ssize(recorded.problems), writers * each);
    EXPECT_TRUE(winners.warnings.empty() && recorded.warnings.empty());
}

TEST_F(Winners, AWriterThatDiesOrRunsOutOfRoomLosesNothing) {
    remember(64, rival);
    const std::string before = contents_of(file);
    const auto with_little_room = [&](void (*handler)(int), const std::function<void()>& work) {
        return status_of(start_child([&] {
            const rlimit room{before.size() + 10, before.size() + 10};
            const rlimit no_core{0, 0};
            setrlimit(RLIMIT_FSIZE, &room);
            setrlimit(RLIMIT_CORE, &no_core);
            std::signal(SIGXFSZ, handler);
            work();
        }));
    };
    EXPECT_EQ(WTERMSIG(with_little_room(SIG_DFL, [&] { remember(65, rival); })), SIGXFSZ);
    EXPECT_EQ(WEXITSTATUS(with_little_room(SIG_IGN, [&] { remember(65, rival); })), 1);
    EXPECT_EQ(WEXITSTATUS(with_little_room(SIG_IGN, [&] { detail::append_line(file, "", line_with(65)); })),
              1);
    EXPECT_EQ(contents_of(file), before);
    remember(66, rival);
    EXPECT_EQ(detail::parse_winners(contents_of(file), file).kernels.size(), 2U);
}

TEST_F(Winners, FilesThatMustNotBeReplacedAreRefusedBeforeAnyTiming) {
    const auto tune_once = [&] { tune(untuned, {[](auto, auto) { FAIL() << "it began"; }}); };
    std::ofstream(file) << "tilework-tuning 2\nsomething new\n";
    EXPECT_THAT(tune_once, is_refused_with<Unsupported>("tilework-tuning 2", "reads up to 1"));
    EXPECT_THAT([&] { remember(64, rival); }, is_refused_with<Unsupported>("reads up to 1"));
    EXPECT_EQ(contents_of(file), "tilework-tuning 2\nsomething new\n");
    std::ofstream(file) << "my notes\n";
    EXPECT_THAT(tune_once, is_refused_with("starts with 'my notes'"));
    fs::permissions(file, fs::perms::owner_read);
    EXPECT_THAT(tune_once, is_refused_with("read-only"));
    fs::remove(file);
    fs::create_directory(file);
    EXPECT_THAT(tune_once, is_refused_with("not a regular file"));
}

TEST_F(Winners, ALinkStaysALinkAndItsFileKeepsItsPermissions) {
    const fs::path real = folder.path / "real.txt";
    std::ofstream(real) << "# mine";
    fs::permissions(real, fs::perms::owner_read | fs::perms::owner_write);
    fs::create_symlink(real, file);
    remember(64, rival);
    EXPECT_TRUE(fs::is_symlink(file));
    EXPECT_EQ(fs::status(real).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_THAT(contents_of(real), testing::StartsWith("# mine\ntilework-tuning 1\nemu:gfx942 | gemm m=64"));
}

TEST_F(Winners, RecordingLeavesAForeignFileAloneAndTheCallGoesOn) {
    std::ofstream(file) << "tilework-recording 2\n";
    setenv("TILEWORK_RECORD", file.c_str(), 1);
    testing::internal::CaptureStderr();
    EXPECT_NE(plan_with(70).kernel(), "");
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("problems are not recorded"));
    EXPECT_EQ(contents_of(file), "tilework-recording 2\n");
}

} // namespace
} // namespace tilework::test
