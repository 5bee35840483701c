// State of a thread that can be used at any point of the thread's life.
#pragma once

#include <pthread.h>

#include <utility>

namespace tilework::detail {

/// The calling thread's own `State`, freed when the thread ends. A plain thread_local would be destroyed
/// while the destructors of others, and exit handlers, can still call. A key's destructor runs after those,
/// or not at all.
template <class State>
State& per_thread() {
    thread_local State* state = nullptr;
    if (state == nullptr) {
        static pthread_key_t key;
        static bool has_key = false;
        // Unlike a static's guard, this is reset in a child that is forked meanwhile.
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, [] {
            has_key = pthread_key_create(&key, [](void*) { delete std::exchange(state, nullptr); }) == 0;
        });
        state = new State;
        if (has_key) {
            pthread_setspecific(key, state);
        }
    }
    return *state;
}

} // namespace tilework::detail
