// A GPU function that is compiled and loaded at first use, and launched.
#pragma once

#include <atomic>
#include <initializer_list>

#include "backend/gpu/runtime.hpp"
#include "tilework/plan.hpp"

namespace tilework::detail::gpu {

/// Functions with one source share one module on each device.
class Function {
public:
    Function(Source source, const Gpu& gpu);

    [[nodiscard]] CompiledKernel compile(const LaunchShape& shape) const;
    void prepare() const;

    /// The device must be current.
    void launch(const LaunchShape& shape, Stream stream, std::span<const Argument> arguments) const;
    void launch(const LaunchShape& shape, Stream stream, std::initializer_list<Argument> arguments) const {
        launch(shape, stream, std::span(arguments.begin(), arguments.end()));
    }

private:
    Source source_;
    Gpu gpu_;
    mutable std::atomic<void*> handle_ = nullptr;
};

/// For a pass with work for this many threads.
LaunchShape pass_shape(const Gpu& gpu, std::int64_t threads);

} // namespace tilework::detail::gpu
