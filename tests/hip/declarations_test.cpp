// Our declarations of the HIP runtime and of hipRTC agree with AMD's headers.
#include <type_traits>

#include "backend/hip/driver.hpp"
#include "hip/tools.hpp"
#include "jit/hiprtc_child/hiprtc.hpp"

#define __HIP_PLATFORM_AMD__          // NOLINT(bugprone-reserved-identifier)
#define __HIP_DISABLE_CPP_FUNCTIONS__ // NOLINT(bugprone-reserved-identifier)
#if __has_include(<hip/hip_runtime_api.h>)
#include <hip/hip_runtime_api.h>
#endif
#if __has_include(<hip/hiprtc.h>)
#include <hip/hiprtc.h>
#endif

namespace tilework::test {
namespace {

using namespace detail::gpu;
using namespace detail::hip;

/// What the calling convention sees of a type. An opaque handle is a plain address.
template <class T>
std::string passed_as() {
    if constexpr (std::is_pointer_v<T>) {
        using Pointee = std::remove_pointer_t<T>;
        if constexpr (std::is_scalar_v<Pointee>) {
            return "address of " + passed_as<Pointee>();
        } else {
            return "address";
        }
    } else {
        return (std::is_floating_point_v<T> ? "float" : "integer") + std::to_string(8 * sizeof(T));
    }
}

template <class Function>
struct Signature;

template <class Returned, class... Parameters>
struct Signature<Returned(Parameters...)> {
    static std::vector<std::string> types() { return {passed_as<Returned>(), passed_as<Parameters>()...}; }
};

#define EXPECT_SAME_SIGNATURE(Table, function)                                                               \
    EXPECT_EQ(Signature<std::remove_pointer_t<decltype(Table::function)>>::types(),                          \
              Signature<std::remove_pointer_t<decltype(function)>>::types())                                 \
        << #function;

#if HIP_VERSION_MAJOR >= 6

TEST(HipDeclarations, FunctionsHaveAmdsSignatures){
#define EXPECT_SAME_AS_IN_DRIVER(function) EXPECT_SAME_SIGNATURE(Driver, function)
    TILEWORK_FOR_EACH_HIP_FUNCTION(EXPECT_SAME_AS_IN_DRIVER)}

TEST(HipDeclarations, TheListOfFunctionsCoversTheDriver) {
    std::size_t listed = 0;
#define COUNT(function) listed += sizeof(Driver::function);
    TILEWORK_FOR_EACH_HIP_FUNCTION(COUNT)
    EXPECT_EQ(listed, sizeof(Driver));
}

TEST(HipDeclarations, ConstantsHaveAmdsValues) {
    EXPECT_EQ(out_of_memory, hipErrorOutOfMemory);
    EXPECT_EQ(no_device, hipErrorNoDevice);
    EXPECT_EQ(copy_in_either_direction, hipMemcpyDefault);
    EXPECT_EQ(event_without_timing, hipEventDisableTiming);
    EXPECT_EQ(relaxed_capture, hipStreamCaptureModeRelaxed);
    EXPECT_EQ(non_blocking_stream, hipStreamNonBlocking);
    EXPECT_EQ(reinterpret_cast<void*>(per_thread_stream), hipStreamPerThread);
    EXPECT_EQ(reinterpret_cast<void*>(argument_buffer_key), HIP_LAUNCH_PARAM_BUFFER_POINTER);
    EXPECT_EQ(reinterpret_cast<void*>(argument_size_key), HIP_LAUNCH_PARAM_BUFFER_SIZE);
    EXPECT_EQ(reinterpret_cast<void*>(last_key), HIP_LAUNCH_PARAM_END);
}

TEST(HipDeclarations, StructuresHaveAmdsLayout) {
    EXPECT_EQ(sizeof(DeviceProperties), sizeof(hipDeviceProp_tR0600));
    EXPECT_EQ(sizeof(DeviceProperties::name), sizeof(hipDeviceProp_tR0600::name));
    EXPECT_EQ(offsetof(DeviceProperties, memory_bytes), offsetof(hipDeviceProp_tR0600, totalGlobalMem));
    EXPECT_EQ(offsetof(DeviceProperties, processors), offsetof(hipDeviceProp_tR0600, multiProcessorCount));
    EXPECT_EQ(offsetof(DeviceProperties, cache_bytes), offsetof(hipDeviceProp_tR0600, l2CacheSize));
    EXPECT_EQ(offsetof(DeviceProperties, architecture), offsetof(hipDeviceProp_tR0600, gcnArchName));
}

#else

TEST(HipDeclarations, AgreeWithAmdsHeader) {
    SKIP_FOR("hip/hip_runtime_api.h of HIP 6 or later was not found");
}

#endif

TEST(HiprtcDeclarations, FunctionsHaveAmdsSignatures) {
#if __has_include(<hip/hiprtc.h>)
    using detail::jit::Hiprtc;
    EXPECT_SAME_SIGNATURE(Hiprtc, hiprtcGetErrorString)
    EXPECT_SAME_SIGNATURE(Hiprtc, hiprtcCreateProgram)
    EXPECT_SAME_SIGNATURE(Hiprtc, hiprtcCompileProgram)
    EXPECT_SAME_SIGNATURE(Hiprtc, hiprtcGetProgramLogSize)
    EXPECT_SAME_SIGNATURE(Hiprtc, hiprtcGetProgramLog)
    EXPECT_SAME_SIGNATURE(Hiprtc, hiprtcGetCodeSize)
    EXPECT_SAME_SIGNATURE(Hiprtc, hiprtcGetCode)
#else
    SKIP_FOR("hip/hiprtc.h was not found");
#endif
}

} // namespace
} // namespace tilework::test
