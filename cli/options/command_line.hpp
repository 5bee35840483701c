// Reads the command line and runs the subcommand that it names.
#pragma once

namespace tilework::cli {

/// Throws InvalidArgument for a malformed one, and whatever the subcommand throws.
void run_command_line(int count, char** words);

} // namespace tilework::cli
