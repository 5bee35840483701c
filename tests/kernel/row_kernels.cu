// A held and a streamed row, for nvcc and clang-tidy, which never see the generated sources.
#include "tilework/kernel/ops/normalise.hpp"

namespace tilework::kernel {

constexpr RowShape held{
    .function = RowFunction::layer_norm, .team = 128, .held = 32, .run = 8, .has_residual = true};

TW_KERNEL(held.threads()) norm(TW_ARGUMENT NormaliseArguments arguments) {
    normalise<held, bf16, e4m3, f32, bf16>(arguments);
}

constexpr RowShape streamed{
    .function = RowFunction::softmax, .team = 512, .held = 0, .run = 1, .has_residual = false};

TW_KERNEL(streamed.threads()) softmax(TW_ARGUMENT NormaliseArguments arguments) {
    normalise<streamed, f64, f64, void, void>(arguments);
}

} // namespace tilework::kernel
