// What became of a replayed call.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "bench/measurement.hpp"

namespace tilework::cli {

enum class Status : std::uint8_t { verified, refused, failed };

inline std::string_view name(Status status) {
    return std::array{"verified", "refused", "failed"}.at(static_cast<std::size_t>(status));
}

struct Outcome {
    Status status = Status::verified;
    std::string reason = {};
    /// Null if the line was refused before it gave a call.
    std::shared_ptr<const Synthetic> problem = nullptr;
    /// Of a verified call.
    std::optional<Measurement> measurement = std::nullopt;
};

struct Replayed {
    std::int64_t line;
    std::string program;
    /// Where the same call came first. Only that one is run.
    std::optional<std::int64_t> first_line;
    std::shared_ptr<const Outcome> outcome;
};

} // namespace tilework::cli
