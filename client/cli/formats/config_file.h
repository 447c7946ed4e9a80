// A session's config in a YAML or JSON file, whose keys are the fields of v1::SessionConfig.

#ifndef WARY_CLIENT_CLI_FORMATS_CONFIG_FILE_H_
#define WARY_CLIENT_CLI_FORMATS_CONFIG_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "wary/v1/session.pb.h"

namespace wary::cli {

// Every failure is INVALID_ARGUMENT, and names the file and the key.
absl::StatusOr<v1::SessionConfig> ReadConfigFile(const std::string& path);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_CONFIG_FILE_H_
