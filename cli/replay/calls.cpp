// Sends each pasted command to the reader of its program.
#include "replay/calls.hpp"

#include <algorithm>
#include <new>

#include "terminal/format.hpp"
#include "tilework/error.hpp"

namespace tilework::cli {
namespace {

Fp8Types fp8_types_of(const DeviceInfo& device) {
    const bool is_fnuz = std::ranges::any_of(targets(), [&](const TargetInfo& target) {
        return target.name == device.target && target.fp8 == "fnuz";
    });
    return is_fnuz ? Fp8Types{DType::e4m3fnuz, DType::e5m2fnuz} : Fp8Types{};
}

} // namespace

Log read_commands(const std::string& path) {
    Log log = read_log(path);
    if (log.commands.empty()) {
        throw InvalidArgument(text(path, " has no MIOpenDriver, hipblaslt-bench or ckProfiler line. It must "
                                         "be text: UTF-8, or UTF-16 with a byte-order mark."));
    }
    return log;
}

Calls calls_of(const PastedCommand& command, const DeviceInfo& device) {
    if (!command.fault.empty()) {
        throw InvalidArgument(command.fault);
    }
    if (command.program == "MIOpenDriver") {
        return miopen_driver_calls(command.words);
    }
    if (command.program == "hipblaslt-bench") {
        return hipblaslt_bench_calls(command.words, fp8_types_of(device));
    }
    if (command.program == "ckProfiler") {
        return ck_profiler_calls(command.words, fp8_types_of(device));
    }
    throw Unsupported(text("the program is ", command.program,
                           "; tilework replays MIOpenDriver, hipblaslt-bench and ckProfiler"));
}

Outcome outcome_of(const std::function<void()>& work) {
    try {
        work();
        return {};
    } catch (const InvalidArgument& error) {
        return {Status::refused, error.what()};
    } catch (const Unsupported& error) {
        return {Status::refused, error.what()};
    } catch (const std::bad_alloc&) {
        return {Status::failed, "out of host memory"};
    } catch (const std::exception& error) {
        return {Status::failed, error.what()};
    }
}

std::string identity_of(const Synthetic& problem) {
    std::string identity;
    for (const auto& [key, value] : problem.fields()) {
        identity += std::visit(
            []<class Held>(const Held& held) {
                if constexpr (std::is_same_v<Held, Dimensions>) {
                    return to_string(held) + ';';
                } else {
                    return text(held, ';');
                }
            },
            value);
    }
    return identity;
}

} // namespace tilework::cli
