// The options that several subcommands take. Only this folder includes CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <CLI/CLI.hpp>

#include "commands/commands.hpp"

namespace tilework::cli {

/// Refuses an empty value, which is what an unset shell variable gives, so that it cannot pass for an option
/// left out.
CLI::Option* add_word(CLI::App& command, const std::string& flag, const std::string& placeholder,
                      std::string& value, const std::string& help);

/// A whole number of at least 1.
CLI::Option* add_size(CLI::App& command, const std::string& flag, std::int64_t& size,
                      const std::string& help);

CLI::Option* add_device(CLI::App& command, std::string& device);

void add_common_choices(CLI::App& command, Choices& choices, const std::string& dtype_help);

/// Each adds the common ones too.
void add_choices(CLI::App& command, GemmChoices& choices, const std::string& dtype_help);
void add_choices(CLI::App& command, DistanceChoices& choices, const std::string& dtype_help);
void add_choices(CLI::App& command, ConvChoices& choices, const std::string& dtype_help);
void add_choices(CLI::App& command, AttentionChoices& choices, const std::string& dtype_help);

/// Throws, with the group's help, if none was given.
void require_subcommand(const CLI::App& group);

CLI::App& with_subcommands(CLI::App& group);

/// Makes `run` the command's action, and returns the arguments for its options to fill.
template <class Arguments>
Arguments& on_run(CLI::App& command, void (*run)(const Arguments&)) {
    const auto arguments = std::make_shared<Arguments>();
    command.callback([arguments, run] { run(*arguments); });
    return *arguments;
}

} // namespace tilework::cli
