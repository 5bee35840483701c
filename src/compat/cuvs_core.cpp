// cuVS's core entry points: errors, resources, streams and device memory.
#include "compat/cuvs_core.hpp"

#include <map>
#include <mutex>
#include <string>

#include "compat/cuvs_tensors.hpp"
#include "core/per_thread.hpp"

namespace tilework::detail::cuvs {
namespace {

struct ResourceState {
    Stream stream = nullptr;
};

struct ErrorText {
    std::string text;
};

thread_local const char* last_error = nullptr;

struct Allocations {
    std::mutex lock;
    std::map<void*, Buffer> buffers;
};

Allocations& allocations() {
    // Never destroyed, so that exit handlers can still free their memory.
    static auto& all = *new Allocations;
    return all;
}

/// In bytes. Refuses what is not a matrix whose rows have no gaps.
std::int64_t pitch_of(const tilework_tensor& matrix, const char* label) {
    if (matrix.ndim != 2 || matrix.shape == nullptr || matrix.shape[0] < 0 || matrix.shape[1] < 0 ||
        matrix.dtype.lanes != 1 || matrix.dtype.bits % 8 != 0 ||
        (matrix.strides != nullptr && matrix.shape[1] > 1 && matrix.strides[1] != 1)) {
        throw InvalidArgument(text(label, " must be a row-major matrix of whole bytes"));
    }
    if (matrix.shape[0] > 0 && matrix.shape[1] > 0 && matrix.data == nullptr) {
        throw InvalidArgument(text("the data of ", label, " is null"));
    }
    return (matrix.strides == nullptr ? matrix.shape[1] : matrix.strides[0]) * (matrix.dtype.bits / 8);
}

void copy_matrix(tilework_tensor from, tilework_tensor to, Stream stream) {
    const std::int64_t from_pitch = pitch_of(from, "src");
    const std::int64_t to_pitch = pitch_of(to, "dst");
    if (from.shape[0] != to.shape[0] || from.shape[1] != to.shape[1] || from.dtype.code != to.dtype.code ||
        from.dtype.bits != to.dtype.bits) {
        throw InvalidArgument("src and dst must have one shape and one type");
    }
    const std::int64_t row_bytes = from.shape[1] * (from.dtype.bits / 8);
    const std::int64_t rows_at_once = from_pitch == row_bytes && to_pitch == row_bytes ? from.shape[0] : 1;
    const auto bytes = static_cast<std::size_t>(rows_at_once * row_bytes);
    const Copier copy(place({&from, &to}, stream), stream, bytes);
    for (std::int64_t row = 0; row < from.shape[0] && bytes > 0; row += rows_at_once) {
        copy(static_cast<std::byte*>(to.data) + row * to_pitch,
             static_cast<std::byte*>(from.data) + row * from_pitch, bytes);
    }
}

} // namespace

Stream& stream_of(Resources resources) {
    return required(pointer_of<ResourceState>(resources), "res").stream;
}

void set_last_error(const char* function, const char* message) noexcept {
    last_error = nullptr;
    if (message == nullptr || *message == '\0') {
        return;
    }
    try {
        std::string& kept = per_thread<ErrorText>().text;
        kept = function == nullptr ? std::string(message) : std::string(function) + ": " + message;
        last_error = kept.c_str();
    } catch (const std::bad_alloc&) {
        last_error = "out of host memory";
    }
}

// NOLINTBEGIN(readability-identifier-naming): cuVS names them.

TILEWORK_CUVS_ENTRY const char* cuvsGetLastErrorText() {
    return last_error;
}

TILEWORK_CUVS_ENTRY void cuvsSetLastErrorText(const char* error) {
    set_last_error(nullptr, error);
}

TILEWORK_CUVS_ENTRY Status cuvsResourcesCreate(Resources* resources) {
    return guarded(__func__, [&] {
        Resources& handle = required(resources, "res");
        handle = reinterpret_cast<Resources>(new ResourceState);
    });
}

TILEWORK_CUVS_ENTRY Status cuvsResourcesDestroy(Resources resources) {
    return guarded(__func__, [&] { delete pointer_of<ResourceState>(resources); });
}

TILEWORK_CUVS_ENTRY Status cuvsStreamSet(Resources resources, Stream stream) {
    return guarded(__func__, [&] { stream_of(resources) = stream; });
}

TILEWORK_CUVS_ENTRY Status cuvsStreamGet(Resources resources, Stream* stream) {
    return guarded(__func__, [&] { required(stream, "stream") = stream_of(resources); });
}

TILEWORK_CUVS_ENTRY Status cuvsStreamSync(Resources resources) {
    return guarded(__func__, [&] { synchronize(current_gpu().value_or(Device{}), stream_of(resources)); });
}

TILEWORK_CUVS_ENTRY Status cuvsDeviceIdGet(Resources resources, int* device_id) {
    return guarded(__func__, [&] {
        stream_of(resources);
        int& index = required(device_id, "device_id");
        index = required_gpu().index;
    });
}

TILEWORK_CUVS_ENTRY Status cuvsRMMAlloc(Resources resources, void** pointer, std::size_t bytes) {
    return guarded(__func__, [&] {
        stream_of(resources);
        required(pointer, "ptr") = nullptr;
        const Buffer buffer(required_gpu(), bytes);
        const std::scoped_lock lock(allocations().lock);
        allocations().buffers.emplace(buffer.data(), buffer);
        *pointer = buffer.data();
    });
}

TILEWORK_CUVS_ENTRY Status cuvsRMMFree(Resources resources, void* pointer, std::size_t /*bytes*/) {
    return guarded(__func__, [&] {
        Stream stream = stream_of(resources);
        std::unique_lock lock(allocations().lock);
        const auto entry = allocations().buffers.extract(pointer);
        lock.unlock();
        if (entry) {
            synchronize(entry.mapped().device(), stream);
        } else if (pointer != nullptr) {
            throw InvalidArgument(text(pointer, " is not from cuvsRMMAlloc, or has been freed"));
        }
    });
}

TILEWORK_CUVS_ENTRY Status cuvsMatrixCopy(Resources resources, const ManagedTensor* from,
                                          const ManagedTensor* to) {
    return guarded(__func__, [&] {
        copy_matrix(read_tensor(from, "src"), read_tensor(to, "dst"), stream_of(resources));
    });
}

// NOLINTEND(readability-identifier-naming)

} // namespace tilework::detail::cuvs
