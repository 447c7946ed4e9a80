// A file that a command writes whole or not at all.

#ifndef WARY_CLIENT_CLI_OUTPUT_OUTPUT_FILE_H_
#define WARY_CLIENT_CLI_OUTPUT_OUTPUT_FILE_H_

#include <string>

#include "absl/status/status.h"

namespace wary::cli {

// A failure is INVALID_ARGUMENT, and leaves an earlier file of that name as it was.
absl::Status ReplaceFile(const std::string& path, const std::string& contents);

// Finds out before a long run whether ReplaceFile() could work. Leaves nothing behind.
absl::Status CheckReplaceable(const std::string& path);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_OUTPUT_OUTPUT_FILE_H_
