// Takes a passing copy of a session through steps that a plant has already taken. That is how a
// forecast can be made under the actions that really followed.

#ifndef WARY_CLIENT_CLI_COMMANDS_REPLAY_H_
#define WARY_CLIENT_CLI_COMMANDS_REPLAY_H_

#include <deque>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/output/history.h"
#include "client/cli/output/html_report.h"
#include "client/client.h"

namespace wary::cli {

// As Forecast takes them, the actions have a row for each step, or are empty for the policy's.
// The disturbances are a preview's.
absl::StatusOr<Course> AskForecast(const Client& client, const std::string& id, int steps,
                                   const std::vector<double>& actions,
                                   const std::vector<double>& disturbances = {});

struct Replay {
  // Sets the page's hindcasts and outlook. The copy is gone when this returns.
  absl::Status Run(const Client& client, Page& page) const;

  const std::string& snapshot;
  const std::deque<PlantStep>& steps;
  int horizon;  // Of each forecast, if the steps have unbroken stretches three times as long.
  // If set, the copy takes every step, this records its answers, and an interrupt ends the run.
  // Otherwise it takes only the steps that the forecasts need.
  History* watched = nullptr;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_COMMANDS_REPLAY_H_
