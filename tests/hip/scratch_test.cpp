// Scratch stays with its stream, within bounds, and gives way when memory runs out.
#include <array>
#include <thread>

#include <gmock/gmock.h>

#include "backend/hip/driver.hpp"
#include "hip/fixture.hpp"
#include "support/refusal.hpp"
#include "tilework/tilework.hpp"

namespace tilework::test {
namespace {

using stand_in::memory_bytes;
using stand_in::state;
using testing::ElementsAre;

constexpr Device first_gpu{DeviceKind::hip, 0};

class Scratch : public Hip {
protected:
    static std::shared_ptr<void> take(Stream stream, std::size_t bytes = 1000) {
        return detail::hip::take_scratch(first_gpu.index, bytes, stream);
    }

    std::array<char, 1000> streams{};
};

TEST_F(Scratch, IsReusedAfterItsLastWork) {
    const void* first = take(&streams[0]).get();
    const std::shared_ptr<void> again = take(&streams[0]);
    EXPECT_EQ(again.get(), first);
    EXPECT_THAT(state().order[&streams[0]], ElementsAre("record", "wait"));
    EXPECT_NE(take(&streams[0]).get(), first) << "it is still held";
}

TEST_F(Scratch, NeverPassesToAnotherStream) {
    const void* first = take(&streams[0]).get();
    EXPECT_NE(take(&streams[1]).get(), first);
    EXPECT_THAT(state().order[&streams[1]], ElementsAre("record"));
    EXPECT_EQ(take(&streams[0]).get(), first);
}

TEST_F(Scratch, OfTheDefaultStreamServesEveryThread) {
    const void* first = take(nullptr).get();
    std::jthread([&] { EXPECT_EQ(take(nullptr).get(), first); }).join();
}

TEST_F(Scratch, OfAThreadsOwnStreamServesNoOtherThread) {
    auto* const own_stream = reinterpret_cast<Stream>(detail::hip::per_thread_stream);
    // The second thread is likely to get the id of the first.
    for (int thread = 0; thread < 2; ++thread) {
        std::jthread([&] {
            const void* first = take(own_stream).get();
            EXPECT_EQ(take(own_stream).get(), first);
        }).join();
    }
    EXPECT_EQ(state().allocations.size(), 2U);
}

TEST_F(Scratch, OfAThousandStreamsStaysBoundedAndABusyStreamKeepsItsOwn) {
    const void* busy = take(nullptr).get();
    for (char& stream : streams) {
        take(&stream);
        ASSERT_TRUE(state().allocations.contains(const_cast<void*>(busy)));
        ASSERT_EQ(take(nullptr).get(), busy);
    }
    EXPECT_EQ(state().allocations.size(), 64U);
}

TEST_F(Scratch, OfOtherStreamsTakesAtMostAnEighthOfTheDevice) {
    for (int stream = 0; stream < 20; ++stream) {
        take(&streams.at(stream), memory_bytes / 16);
    }
    EXPECT_EQ(state().allocations.size(), 3U);
}

TEST_F(Scratch, IsNotRoundedUpPastWhatIsFree) {
    const Buffer taken(first_gpu, memory_bytes / 4);
    const std::shared_ptr<void> scratch = take(nullptr, memory_bytes / 4 * 3);
    EXPECT_EQ(state().allocations.at(scratch.get()), memory_bytes / 4 * 3);
}

TEST_F(Scratch, ThatIsIdleMakesRoom) {
    take(&streams[0]);
    EXPECT_NE(take(&streams[1], memory_bytes), nullptr);
    EXPECT_NE(Buffer(first_gpu, memory_bytes).data(), nullptr);
}

TEST_F(Scratch, ThatDoesNotFitIsNamedAndTheNextCallWorks) {
    {
        const Buffer everything(first_gpu, memory_bytes);
        EXPECT_THAT([] { take(nullptr); }, is_refused_with<Error>("hip:0 is out of memory", "1000 bytes"));
    }
    EXPECT_NE(take(nullptr), nullptr);
}

} // namespace
} // namespace tilework::test
