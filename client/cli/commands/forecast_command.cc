#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/commands/commands.h"
#include "client/cli/formats/preview_file.h"
#include "client/cli/output/summaries.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

std::string FormatForecast(const Config& config, int steps, const v1::ForecastResponse& forecast) {
  const int n = static_cast<int>(config.states.size());
  const int m = static_cast<int>(config.actions.size());
  std::vector<Row> rows = {{"Ahead"}};
  for (const Signal& action : config.actions) rows[0].push_back(action.name);
  for (const Signal& state : config.states) rows[0].insert(rows[0].end(), {state.name, "With 95%"});
  for (int k = 0; k < steps; ++k) {
    Row& row = rows.emplace_back(Row{FormatSteps(config, k + 1)});
    for (int j = k * m; j < (k + 1) * m; ++j) row.push_back(FormatNumber(forecast.action(j)));
    for (int i = k * n; i < (k + 1) * n; ++i) {
      row.push_back(FormatNumber(forecast.predicted_state(i)));
      row.push_back(absl::StrCat(FormatNumber(forecast.predicted_lower(i)), " … ",
                                 FormatNumber(forecast.predicted_upper(i))));
    }
  }
  return FormatTable(rows);
}

}  // namespace

absl::Status ShowForecast(const Client& client, const std::string& id,
                          const ForecastOptions& options) {
  WARY_ASSIGN_OR_RETURN(const v1::Session session, client.GetSession(id));
  WARY_ASSIGN_OR_RETURN(const Config config, FromProto(session.config()));
  v1::ForecastRequest request;
  if (!options.preview_path.empty()) {
    WARY_ASSIGN_OR_RETURN(
        *request.mutable_preview(),
        ReadPreviewFile(options.preview_path, config, View(session.report().disturbance())));
  }
  request.set_session_id(id);
  request.set_steps(options.steps);
  Assign(options.actions, request.mutable_actions());
  WARY_ASSIGN_OR_RETURN(const v1::ForecastResponse forecast, client.Forecast(request));
  if (options.json) {
    WARY_ASSIGN_OR_RETURN(const std::string text, ToJson(forecast, /*indent=*/true));
    std::cout << text;
    return absl::OkStatus();
  }
  if (forecast.action_size() != options.steps * std::ssize(config.actions) ||
      forecast.predicted_state_size() != options.steps * std::ssize(config.states)) {
    return absl::AbortedError("the session was replaced meanwhile");
  }
  std::cout << FormatForecast(config, options.steps, forecast);
  return absl::OkStatus();
}

}  // namespace wary::cli
