// Child processes get their arguments as they are, and each way of ending is told apart.
#include "jit/process.hpp"

#include <csignal>

#include <gmock/gmock.h>

#include "hip/tools.hpp"
#include "jit/headers.hpp"
#include "support/refusal.hpp"

namespace tilework::test {
namespace {

namespace fs = std::filesystem;
using namespace detail::jit;
using testing::HasSubstr;

TEST(Process, ArgumentsAreNotInterpreted) {
    const Outcome outcome = run_program({find_program("printf"), "%s|", "two words", "$HOME", "*"});
    EXPECT_TRUE(outcome.succeeded()) << outcome.failure;
    EXPECT_EQ(outcome.output, "two words|$HOME|*|");
}

TEST(Process, BothStreamsAreCapturedWhateverTheirLength) {
    const Outcome outcome = run_program({"/bin/sh", "-c", "head -c 300000 /dev/zero; echo end >&2"});
    EXPECT_EQ(outcome.output, std::string(300000, '\0').append("end\n"));
}

TEST(Process, EachEndingIsNamed) {
    EXPECT_EQ(run_program({"/bin/sh", "-c", "exit 3"}).failure, "exited with status 3");
    EXPECT_THAT(run_program({"/bin/sh", "-c", "kill -KILL $$"}).failure, HasSubstr("killed by signal 9"));
    EXPECT_THAT(run_program({"/no/such/program"}).failure, HasSubstr("could not be started"));
    EXPECT_EQ(find_program("no-such-program"), "");
}

TEST(Process, IsAwaitedWhereTheApplicationIgnoresItsChildren) {
    const auto previous = std::signal(SIGCHLD, SIG_IGN);
    EXPECT_EQ(run_program({"/bin/sh", "-c", "sleep 0.1; echo late"}).output, "late\n");
    std::signal(SIGCHLD, previous);
}

TEST(BuildFolder, IsPrivateHoldsTheHeadersAndGoesAway) {
    fs::path path;
    {
        const BuildFolder folder;
        path = folder.path();
        EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
        EXPECT_EQ(read_file(path / headers().back().name), headers().back().text);
    }
    EXPECT_FALSE(fs::exists(path));
}

TEST(BuildFolder, NamesATemporaryFolderThatCannotBeUsed) {
    const Setting temporary("TMPDIR", "/no/such/folder");
    EXPECT_THAT([] { const BuildFolder folder; }, is_refused_with<Error>("/no/such/folder", "Set TMPDIR"));
}

} // namespace
} // namespace tilework::test
