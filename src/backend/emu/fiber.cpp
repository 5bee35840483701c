// Switches fibers with Boost.Context, or else with ucontext, which makes a system call at each switch.
#include "backend/emu/fiber.hpp"

#include <sys/mman.h>

#ifdef TILEWORK_HAS_BOOST_CONTEXT
// Boost's fiber class unwinds a dropped fiber with an exception, which a kernel's frames cannot pass on.
#include <boost/context/detail/fcontext.hpp>
#endif

#include "core/sanitizers.hpp"
#include "core/text.hpp"
#include "tilework/error.hpp"

namespace tilework::detail::emu {

#ifdef TILEWORK_HAS_BOOST_CONTEXT

namespace context = boost::context::detail;

void Fiber::start(std::span<std::byte> stack, void (*body)()) {
    body_ = body;
    context_ =
        context::make_fcontext(stack.data() + stack.size(), stack.size(), [](context::transfer_t from) {
            const Fiber& self = *static_cast<Fiber*>(from.data);
            self.resumed_by_->context_ = from.fctx;
            self.body_();
        });
}

void Fiber::switch_to(Fiber& next) {
    next.resumed_by_ = this;
    const context::transfer_t from = context::jump_fcontext(next.context_, &next);
    resumed_by_->context_ = from.fctx;
}

#else

void Fiber::start(std::span<std::byte> stack, void (*body)()) {
    getcontext(&context_);
    context_.uc_stack.ss_sp = stack.data();
    context_.uc_stack.ss_size = stack.size();
    makecontext(&context_, body, 0);
}

void Fiber::switch_to(Fiber& next) {
    swapcontext(&context_, &next.context_);
}

#endif

namespace {

/// Lanes run the same code, so stacks a power of two apart would all compete for the same cache sets.
constexpr std::size_t stack_pitch = fiber_stack_bytes + 4096 + 320;

} // namespace

Stacks::Stacks(std::size_t count)
    : count_(count), memory_(mmap(nullptr, count * stack_pitch, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (memory_ == MAP_FAILED) {
        throw Error(text("the emulator is out of memory for the stacks of ", count, " threads"));
    }
#ifdef MADV_NOHUGEPAGE
    madvise(memory_, count * stack_pitch, MADV_NOHUGEPAGE);
#endif
}

Stacks::~Stacks() {
    sanitizers::allow_only(static_cast<std::byte*>(memory_), count_ * stack_pitch, count_ * stack_pitch);
    munmap(memory_, count_ * stack_pitch);
}

std::span<std::byte> Stacks::operator[](std::size_t index) const {
    std::byte* const stack = static_cast<std::byte*>(memory_) + index * stack_pitch;
    // A dropped fiber's frames have left their marks on it.
    sanitizers::allow_only(stack, fiber_stack_bytes, fiber_stack_bytes);
    return {stack, fiber_stack_bytes};
}

} // namespace tilework::detail::emu
