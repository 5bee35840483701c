// Allocates aligned memory, on huge pages where that pays.
#include "backend/cpu/scratch.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "core/per_thread.hpp"
#include "core/sanitizers.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"
#include "tilework/kernel/isa/compiler.hpp"

namespace tilework::detail::cpu {
namespace {

constexpr std::size_t least_alignment = 256;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

struct Scratch {
    std::shared_ptr<void> memory;
    std::size_t capacity = 0;
};

} // namespace

std::shared_ptr<void> allocate_aligned(std::size_t bytes) {
    const bool huge = bytes >= huge_page_bytes;
    void* memory = nullptr;
    if (posix_memalign(&memory, huge ? huge_page_bytes : least_alignment, std::max<std::size_t>(bytes, 1)) !=
        0) {
        throw Error(text("cpu: out of memory while allocating ", bytes, " bytes"));
    }
#ifdef MADV_HUGEPAGE
    if (huge) {
        madvise(memory, bytes, MADV_HUGEPAGE);
    }
#endif
    return {memory, [](void* pointer) { std::free(pointer); }};
}

std::byte* thread_scratch(std::size_t bytes) {
    auto& [memory, capacity] = per_thread<Scratch>();
    if (bytes > capacity) {
        memory.reset();
        capacity = 0;
        // Small pages land in the second-level cache at random, and a packed block would evict parts of
        // itself.
        const std::size_t rounded = kernel::round_up(bytes, huge_page_bytes);
        memory = allocate_aligned(rounded);
        capacity = rounded;
    }
    auto* const start = static_cast<std::byte*>(memory.get());
    sanitizers::allow_only(start, bytes, capacity);
    return start;
}

} // namespace tilework::detail::cpu
