// The subcommands of `wary`. Each prints its result on standard output.

#ifndef WARY_CLIENT_CLI_COMMANDS_COMMANDS_H_
#define WARY_CLIENT_CLI_COMMANDS_COMMANDS_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/cli/design/pid_design.h"
#include "client/cli/formats/log_header.h"
#include "client/client.h"
#include "client/plants/simulation.h"
#include "core/config.h"

namespace wary::cli {

struct SimulateOptions {
  std::string plant;       // A built-in plant's name, or a file.
  std::int64_t steps = 0;  // 0: the plant's own number.
  std::uint64_t seed = 1;
  Method method = Method::kProbabilistic;
  NoiseShape noise = NoiseShape::kGaussian;
  bool ranges = false;
  std::string session_id;   // Empty: a temporary session.
  std::string trace_path;   // Empty: no trace.
  std::string report_path;  // Empty: no report.
};

// Progress goes to standard error. A signal or a closed pipe ends the run early, in good order.
absl::Status Simulate(const Client& client, absl::Duration patience,
                      const SimulateOptions& options);

// Progress and warnings go to standard error. With an empty `report_path` there is no report.
absl::Status Train(const Client& client, const std::string& id, const std::string& path,
                   const LogOptions& options, const std::string& report_path);

struct WatchOptions {
  std::int64_t steps = 0;  // 0: no limit.
  double seconds = std::numeric_limits<double>::infinity();
  std::string report_path;  // Empty: no report.
};

// A signal is a normal way to end it.
absl::Status Watch(const Client& client, const std::string& id, const WatchOptions& options);

absl::Status Riccati(const std::string& path, double discount);

struct UpdateOptions {
  v1::Mode mode = v1::MODE_UNSPECIFIED;
  // Each entry is NAME=VALUE.
  std::vector<std::string> weight, target, min, max, max_rate, move_weight, price;
  // The same, or NAME=none.
  std::vector<std::string> limit_min, limit_max, band_min, band_max;
  std::optional<double> risk;
  std::vector<double> state_cost, action_cost, fallback_gain;
};

struct ForecastOptions {
  int steps = 20;
  std::vector<double> actions;  // Empty: the policy acts.
  std::string preview_path;     // Empty: no preview.
  bool json = false;
};

absl::Status ShowForecast(const Client& client, const std::string& id,
                          const ForecastOptions& options);

struct PidOptions {
  double max_peak = kDefaultMaxPeak;
  bool json = false;
};

absl::Status ShowPid(const Client& client, const std::string& id, const PidOptions& options);

absl::Status CreateSession(const Client& client, const std::string& path, const std::string& id);
absl::Status ListSessions(const Client& client);
absl::Status ShowSession(const Client& client, const std::string& id, bool json);
absl::Status UpdateSession(const Client& client, const std::string& id,
                           const UpdateOptions& options);
absl::Status ExportSession(const Client& client, const std::string& id, const std::string& path);
// As a C header if the path ends in .h, else as JSON.
absl::Status ExportPolicy(const Client& client, const std::string& id, const std::string& path);
absl::Status ImportSession(const Client& client, const std::string& path, const std::string& id);
absl::Status CloneSession(const Client& client, const std::string& id, const std::string& new_id);
absl::Status Health(const Client& client);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_COMMANDS_COMMANDS_H_
