// Several sinks as one, for a function with several results.
#pragma once

#include "tilework/kernel/epilogue/epilogue.hpp"

namespace tilework::kernel {

/// The function returns an Array, with a value for each sink in turn.
template <class... None>
struct Sinks {
    struct Arguments {};
    static constexpr int shared_bytes = 0;

    TW_DEVICE Sinks(const Arguments& /*arguments*/, SharedAddress /*shared*/) {}

    template <int index, class Results>
    TW_DEVICE void tile(const Results& /*results*/, Coordinate /*origin*/, const Work& /*work*/) const {}
    TW_DEVICE void end() const {}
};

template <Sink First, Sink... Rest>
struct Sinks<First, Rest...> {
    /// References, since a tensor map must stay among the kernel's parameters.
    struct Arguments {
        const typename First::Arguments& first;
        typename Sinks<Rest...>::Arguments rest;
    };
    static constexpr int shared_bytes = (First::shared_bytes + ... + Rest::shared_bytes);

    TW_DEVICE Sinks(const Arguments& arguments, SharedAddress shared)
        : first_(arguments.first, shared), rest_(arguments.rest, shared + First::shared_bytes) {}

    template <int index = 0, class Real, int count, Layout layout>
    TW_DEVICE void tile(const Tile<Array<Real, count>, layout>& results, Coordinate origin,
                        const Work& work) {
        Tile<Real, layout> own;
        TW_UNROLL
        for (int i = 0; i < own.size; ++i) {
            own.values[i] = results.values[i].values[index];
        }
        first_.tile(own, origin, work);
        rest_.template tile<index + 1>(results, origin, work);
    }

    TW_DEVICE void end() {
        first_.end();
        rest_.end();
    }

private:
    First first_;
    Sinks<Rest...> rest_;
};

} // namespace tilework::kernel
