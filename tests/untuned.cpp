// Keeps a test program away from the user's winners, recording and packs.
#include <cstdlib>

namespace {

[[gnu::constructor]] void leave_the_users_files_alone() {
    setenv("TILEWORK_TUNING", "none", 1);
    unsetenv("TILEWORK_RECORD");
    unsetenv("TILEWORK_PACK");
}

} // namespace
