// What lies ahead of a session, as a table with a row for each step. docs/cli.md gives the format.

#ifndef WARY_CLIENT_CLI_FORMATS_PREVIEW_FILE_H_
#define WARY_CLIENT_CLI_FORMATS_PREVIEW_FILE_H_

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "core/config.h"
#include "wary/v1/controller_service.pb.h"

namespace wary::cli {

// What the file leaves out holds: at first the resolved config's value, or the latest of the
// disturbances. Every failure is INVALID_ARGUMENT, with the line and column where there is one.
absl::StatusOr<v1::Preview> ReadPreviewFile(const std::string& path, const Config& config,
                                            std::span<const double> disturbance);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_PREVIEW_FILE_H_
