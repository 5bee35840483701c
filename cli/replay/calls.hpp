// From a log to its calls, for `bench --replay` and `tune --replay`.
#pragma once

#include <functional>
#include <string>

#include "replay/log.hpp"
#include "replay/outcome.hpp"
#include "replay/programs.hpp"

namespace tilework::cli {

/// Throws InvalidArgument if there are none.
Log read_commands(const std::string& path);

/// Throws InvalidArgument or Unsupported unless it can honour the whole command.
Calls calls_of(const PastedCommand& command, const DeviceInfo& device);

/// What `work` throws becomes the outcome, so that the other lines go on.
Outcome outcome_of(const std::function<void()>& work);

/// Equal for calls that are the same in every field.
std::string identity_of(const Synthetic& problem);

} // namespace tilework::cli
