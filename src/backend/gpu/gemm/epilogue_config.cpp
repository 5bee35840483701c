// What follows from an epilogue's configuration.
#include "backend/gpu/gemm/epilogue_config.hpp"

#include "tilework/kernel/epilogue/resources.hpp"

namespace tilework::detail::gpu {

kernel::Coordinate EpilogueConfig::piece() const {
    return (gated ? layout.halved(pairs) : layout).piece(piece_registers).shape();
}

int EpilogueConfig::shared_bytes() const {
    int of_warp = staged_bytes + (nearest ? nearest->shared_bytes(key_bytes) : 0);
    for (const StorePath& store : stores) {
        of_warp +=
            (store.by_tma ? tma_buffer_bytes : 0) + (store.rearranged ? kernel::store_buffer_bytes / 2 : 0);
    }
    return warps * of_warp;
}

std::vector<Sink> outputs_of(const Program& program, const Matrix& d) {
    std::vector<Sink> outputs = {{.kind = program.nearest ? Sink::Kind::nearest : Sink::Kind::store,
                                  .step = static_cast<int>(program.steps.size()) - 1,
                                  .matrix = d}};
    outputs.insert(outputs.end(), program.sinks.begin(), program.sinks.end());
    return outputs;
}

const Program& identity_program(DType sum) {
    const auto of = [](DType real) {
        return Program{.steps = {Step{}}, .operands = {}, .constants = {}, .real = real};
    };
    // Never destroyed, so that plans still run in the destructors of other statics.
    static const auto& programs = *new std::array{of(DType::f32), of(DType::f64), of(DType::i32)};
    return programs.at(sum == DType::f32 ? 0 : sum == DType::f64 ? 1 : 2);
}

} // namespace tilework::detail::gpu
