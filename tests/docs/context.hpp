// Makes what the manual's C++ fragments take as given.
#pragma once

#include <array>
#include <cstdlib>
#include <iostream>
#include <vector>

#include <tilework/tilework.hpp>

namespace tw = tilework;

/// Its memory lasts as long as the process.
inline tw::Tensor zeros(const tw::Dimensions& shape, tw::DType dtype = tw::DType::f32) {
    static std::vector<std::vector<double>> memory;
    std::size_t elements = 1;
    for (const std::int64_t extent : shape) {
        elements *= static_cast<std::size_t>(extent);
    }
    return {memory.emplace_back(elements).data(), dtype, shape};
}

inline tw::Tensor like(const tw::Tensor& tensor) {
    return zeros(tensor.shape(), tensor.dtype());
}

/// A, B and D. The Python examples emulate the same product, so its kernel is compiled once.
inline std::array<tw::Tensor, 3> f16_product() {
    const tw::Tensor a = zeros({64, 32}, tw::DType::f16);
    return {a, a.transposed(), zeros({64, 64}, tw::DType::f16)};
}

inline std::vector<tw::graph::Node> graph_of_a_product() {
    using tw::graph::Kind;
    return {{.kind = Kind::input, .dtype = tw::DType::f32, .shape = {4, 8}},
            {.kind = Kind::input, .dtype = tw::DType::f32, .shape = {8, 6}},
            {.kind = Kind::dot,
             .inputs = {0, 1},
             .dtype = tw::DType::f32,
             .shape = {4, 6},
             .contraction = {.a_summed = {1}, .b_summed = {0}},
             .is_output = true}};
}

/// A call that fails has thrown by now.
inline int status() {
    return 0;
}
