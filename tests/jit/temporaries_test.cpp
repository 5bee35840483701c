// What a killed writer leaves is removed by a later one, and nothing else is.
#include "core/temporaries.hpp"

#include <chrono>
#include <fstream>

#include <gmock/gmock.h>

#include "core/files.hpp"
#include "jit/child.hpp"
#include "jit/disk_cache.hpp"
#include "jit/process.hpp"
#include "jit/scratch_folder.hpp"

namespace tilework::test {
namespace {

namespace fs = std::filesystem;
namespace temporaries = detail::temporaries;
using detail::jit::BuildFolder;
using detail::jit::DiskCache;
using testing::SizeIs;

class Temporaries : public testing::Test {
protected:
    void let_time_pass() const {
        for (const fs::path& file : folder.files()) {
            fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::minutes(2));
        }
    }

    static void kill_during(const std::function<void()>& write) {
        const int status = status_of(start_child([&] {
            die_at_next_write();
            write();
            return true;
        }));
        EXPECT_EQ(WTERMSIG(status), SIGKILL);
    }

    ScratchFolder folder;
};

TEST_F(Temporaries, AKilledWriterOfTheCacheLosesNoEntryAndIsClearedUpAfter) {
    const DiskCache cache(folder.path);
    cache.keep("key", {"old", ""});
    kill_during([&] { cache.keep("key", {"new", ""}); });
    EXPECT_EQ(cache.find("key").value_or(detail::jit::Binary{}).code, "old");
    ASSERT_THAT(folder.files(), SizeIs(2));
    let_time_pass();
    cache.keep("key", {"new", ""});
    EXPECT_THAT(folder.files(), SizeIs(1));
}

TEST_F(Temporaries, SoIsOneOfATuningFileOrAPack) {
    const fs::path file = folder.path / "tuning.txt";
    detail::replace_file(file, "old");
    kill_during([&] { detail::replace_file(file, "new"); });
    EXPECT_EQ(detail::jit::read_file(file), "old");
    ASSERT_THAT(folder.files(), SizeIs(2));
    let_time_pass();
    detail::replace_file(file, "new");
    EXPECT_THAT(folder.files(), testing::ElementsAre(file));
}

TEST_F(Temporaries, AKilledCompilationsFolderIsRemovedAndALongOnesIsNot) {
    const auto use_folder = [&] { setenv("TMPDIR", folder.path.c_str(), 1); };
    kill_during([&] {
        use_folder();
        const BuildFolder killed;
    });
    ASSERT_THAT(folder.files(), SizeIs(1));
    const pid_t child = start_child([&] {
        use_folder();
        const BuildFolder long_running;
        let_time_pass();
        const BuildFolder next;
        return fs::exists(long_running.path());
    });
    EXPECT_EQ(status_of(child), 0);
    EXPECT_THAT(folder.files(), testing::IsEmpty());
}

TEST_F(Temporaries, RecentOnesSimilarNamesAndLinksAreLeftAlone) {
    const ScratchFolder elsewhere;
    std::ofstream(elsewhere.path / "file") << "kept";
    for (const char* name : {".tilework-notes.part", ".tilework-0123456789abcdeg.part",
                             "_tilework-0123456789abcdef.part", ".tilework-0123456789abcdef.page"}) {
        std::ofstream(folder.path / name) << "kept";
    }
    fs::create_directory_symlink(elsewhere.path, temporaries::next_in(folder.path));
    let_time_pass();
    std::ofstream(temporaries::next_in(folder.path)) << "recent";
    temporaries::sweep(folder.path);
    EXPECT_THAT(folder.files(), SizeIs(6));
    EXPECT_THAT(elsewhere.files(), SizeIs(1));
}

} // namespace
} // namespace tilework::test
