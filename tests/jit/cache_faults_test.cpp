// Compiling gives the right binary whatever state the cache is in, and warns once if it cannot be used.
#include <algorithm>
#include <array>
#include <fstream>

#include <gmock/gmock.h>

#include "core/text.hpp"
#include "jit/child.hpp"
#include "jit/process.hpp"
#include "jit/scratch_folder.hpp"
#include "support/nvrtc.hpp"

namespace {

bool pretends_to_be_another_user = false;

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are the linker's.
extern "C" uid_t __real_geteuid();

extern "C" uid_t __wrap_geteuid() {
    return __real_geteuid() + (pretends_to_be_another_user ? 1 : 0);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace tilework::test {
namespace {

namespace fs = std::filesystem;
using testing::SizeIs;

constexpr uid_t nobody = 65534;

std::string compile(std::size_t number) {
    return detail::jit::compile_cubin(
               detail::text("extern \"C\" __global__ void set(int* x) { *x = ", number, "; }"), hopper())
        .code;
}

class CacheFaults : public NeedsNvrtc {
protected:
    void SetUp() override {
        NeedsNvrtc::SetUp();
        if (IsSkipped() || HasFatalFailure()) {
            return;
        }
        const ScratchFolder sound;
        setenv("TILEWORK_CACHE_DIR", sound.path.c_str(), 1);
        expected = {compile(0), compile(1), compile(2)};
        setenv("TILEWORK_CACHE_DIR", cache.path.c_str(), 1);
    }

    void TearDown() override {
        unsetenv("TILEWORK_CACHE_DIR");
        fs::permissions(cache.path, fs::perms::owner_all);
    }

    [[nodiscard]] bool all_are_right() const {
        return expected == std::array{compile(0), compile(1), compile(2)};
    }

    /// Root may write anywhere, so its child becomes a user who may not.
    void expect_right_with_one_warning(
        const char* cause, const std::function<void()>& prepare = [] {}, uid_t owner = nobody) const {
        const bool is_root = geteuid() == 0;
        if (is_root) {
            ASSERT_EQ(chown(cache.path.c_str(), owner, owner), 0);
            for (const fs::path& file : cache.files()) {
                ASSERT_EQ(chown(file.c_str(), owner, owner), 0);
            }
        }
        const auto is_right = [&] {
            pretends_to_be_another_user = !is_root && owner != nobody;
            prepare();
            return (!is_root || (setgid(nobody) == 0 && setuid(nobody) == 0)) && all_are_right();
        };
        // A plain fork keeps NVRTC open, which that user may be unable to read.
        GTEST_FLAG_SET(death_test_style, "fast");
        EXPECT_EXIT(std::_Exit(is_right() ? 0 : 1), testing::ExitedWithCode(0),
                    detail::text("^tilework: [^\n]*", cause, "[^\n]*TILEWORK_CACHE_DIR[^\n]*\n$"));
    }

    ScratchFolder cache;
    std::array<std::string, 3> expected;
};

TEST_F(CacheFaults, EightProcessesFillOneThatDoesNotExistYet) {
    const fs::path cold = cache.path / "not/yet/made";
    setenv("TILEWORK_CACHE_DIR", cold.c_str(), 1);
    std::array<int, 2> gate{};
    ASSERT_EQ(pipe(gate.data()), 0);
    std::array<pid_t, 8> children{};
    testing::internal::CaptureStderr();
    std::ranges::generate(children, [&] {
        return start_child([&] {
            // The read ends in all of them at once, when the parent closes the pipe.
            char nothing = 0;
            return close(gate[1]) == 0 && read(gate[0], &nothing, 1) == 0 && all_are_right();
        });
    });
    std::ranges::for_each(gate, close);
    for (const pid_t child : children) {
        EXPECT_EQ(status_of(child), 0);
    }
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    EXPECT_EQ(std::distance(fs::directory_iterator(cold), {}), std::ssize(expected));
    const pid_t reader = start_child([&] {
        die_at_next_write();
        return all_are_right();
    });
    EXPECT_EQ(status_of(reader), 0) << "an entry was missing or damaged";
}

TEST_F(CacheFaults, CorruptEntriesAreCompiledAgainAndMended) {
    ASSERT_TRUE(all_are_right());
    const std::vector<fs::path> entries = cache.files();
    const std::string whole = detail::jit::read_file(entries.at(0));
    fs::resize_file(entries.at(0), whole.size() / 2);
    fs::resize_file(entries.at(1), 0);
    std::fstream(entries.at(2)).seekp(-8, std::ios::end) << "damaged!";
    EXPECT_TRUE(all_are_right());
    // The log may hold the time that compiling took, so only the code is sure to be the same.
    EXPECT_THAT(detail::jit::read_file(entries.at(0)),
                testing::EndsWith(whole.substr(whole.find("\177ELF"))));
}

TEST_F(CacheFaults, AFolderInPlaceOfAnEntryIsLeftAlone) {
    compile(0);
    const fs::path entry = cache.files().at(0);
    fs::remove(entry);
    fs::create_directory(entry);
    expect_right_with_one_warning("Is a directory");
    EXPECT_THAT(cache.files(), SizeIs(expected.size()));
}

TEST_F(CacheFaults, AReadOnlyOneStillGivesWhatItHas) {
    detail::jit::DiskCache(cache.path).keep("key", {"code", ""});
    fs::permissions(cache.path, fs::perms::owner_read | fs::perms::owner_exec);
    expect_right_with_one_warning("Permission denied");
    EXPECT_THAT(cache.files(), SizeIs(1));
    const pid_t reader = start_child([&] {
        return (geteuid() != 0 || setuid(nobody) == 0) && detail::jit::DiskCache(cache.path).find("key");
    });
    EXPECT_EQ(status_of(reader), 0);
}

TEST_F(CacheFaults, AFullOneKeepsNoPartOfAnEntry) {
    expect_right_with_one_warning("No space left", [] {
        // Enough for the warning, which is captured in a file.
        const rlimit room{1024, 1024};
        setrlimit(RLIMIT_FSIZE, &room);
    });
    EXPECT_THAT(cache.files(), testing::IsEmpty());
}

TEST_F(CacheFaults, AnotherUsersIsNotUsed) {
    fs::permissions(cache.path, fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
    expect_right_with_one_warning("it belongs to another user", [] {}, nobody - 1);
    EXPECT_THAT(cache.files(), testing::IsEmpty());
}

} // namespace
} // namespace tilework::test
