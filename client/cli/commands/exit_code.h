// How the `wary` command ends.

#ifndef WARY_CLIENT_CLI_COMMANDS_EXIT_CODE_H_
#define WARY_CLIENT_CLI_COMMANDS_EXIT_CODE_H_

#include <string>

#include "absl/status/status.h"

namespace wary::cli {

inline constexpr const char* kExitCodeHelp = R"(Exit codes:
  0    success
  1    any other failure
  2    a bad argument or file
  3    the server cannot be reached, or is not serving
  4    no such session, or the id is taken
  5    the server refused the credentials
  6    the plant cannot be stabilised, or the run ended unstable
  130  interrupted)";

// A failure of control, as opposed to one of the program.
absl::Status UnstableError(const std::string& message);
absl::Status InterruptedError();

// From now on a signal or a closed pipe only sets Interrupted(), so a command can end in good
// order.
void CatchInterrupts();
bool Interrupted();

int ExitCode(const absl::Status& status);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_COMMANDS_EXIT_CODE_H_
