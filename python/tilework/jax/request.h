// What the handler asks of the extension. They may be built by different compilers, so it has only C's types.
#pragma once

#include <cstddef>
#include <cstdint>

struct TileworkRequest {
    const char* call;
    std::size_t call_bytes;
    /// For host buffers, the device that runs the call. Empty for the CPU.
    const char* device;
    std::size_t device_bytes;
    /// For each buffer: its type's number, its rank, its extents and its strides.
    const std::int64_t* layouts;
    std::size_t layout_words;
    /// The inputs, and then the outputs.
    void* const* buffers;
    std::size_t inputs;
    std::size_t outputs;
    /// The CUDA device that has the buffers, or -1 for the host.
    int gpu;
    void* stream;
    /// Gives memory that is safe to use on the stream, or null.
    void* (*allocate)(void* allocator, std::size_t bytes);
    void* allocator;
};
