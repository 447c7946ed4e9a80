// A user's own linear plant. docs/cli.md gives the format.

#ifndef WARY_CLIENT_CLI_FORMATS_PLANT_FILE_H_
#define WARY_CLIENT_CLI_FORMATS_PLANT_FILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "client/plants/plant.h"

namespace wary::cli {

// The result has `linear` set and a valid config. Fails with INVALID_ARGUMENT.
absl::StatusOr<Plant> ReadPlantFile(const std::string& path);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_PLANT_FILE_H_
