#include <algorithm>
#include <cmath>
#include <iostream>
#include <optional>
#include <set>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/commands/commands.h"
#include "client/cli/formats/config_file.h"
#include "client/cli/output/output_file.h"
#include "client/cli/output/summaries.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"
#include "proto/files.h"

namespace wary::cli {
namespace {

using SignalChange = v1::UpdateSessionRequest::SignalChange;

using Column = std::pair<const char*, std::optional<double> Signal::*>;

bool AnyHas(const Config& config, std::optional<double> Signal::* field) {
  const auto has = [&](const Signal& signal) { return (signal.*field).has_value(); };
  return std::ranges::any_of(config.states, has) || std::ranges::any_of(config.actions, has);
}

std::string FormatSignals(const Config& config) {
  std::vector<Column> columns = {{"Scale", &Signal::scale},
                                 {"Weight", &Signal::weight},
                                 {"Target", &Signal::target},
                                 {"Min", &Signal::min},
                                 {"Max", &Signal::max},
                                 {"Max rate", &Signal::max_rate},
                                 {"Move weight", &Signal::move_weight}};
  for (const auto& column : {Column{"Limit min", &Signal::limit_min},
                             {"Limit max", &Signal::limit_max},
                             {"Band min", &Signal::band_min},
                             {"Band max", &Signal::band_max},
                             {"Price", &Signal::price}}) {
    if (AnyHas(config, column.second)) columns.push_back(column);
  }
  std::vector<Row> rows = {{"Signal", "Kind"}};
  for (const auto& [title, field] : columns) rows[0].emplace_back(title);
  for (const auto& [kind, signals] : {std::pair{"state", &config.states},
                                      {"action", &config.actions},
                                      {"disturbance", &config.disturbances}}) {
    for (const Signal& signal : *signals) {
      Row& row = rows.emplace_back(Row{signal.name, signal.periodic ? "periodic state" : kind});
      for (const auto& [title, field] : columns) {
        const std::optional<double>& value = signal.*field;
        row.push_back(value ? FormatNumber(*value) : "-");
      }
    }
  }
  std::string text = FormatTable(rows);
  if (config.risk && (AnyHas(config, &Signal::limit_min) || AnyHas(config, &Signal::limit_max))) {
    absl::StrAppend(&text, "Risk per step and limit: ", FormatNumber(*config.risk), "\n");
  }
  return text;
}

// The matrices that stand in for weights or a policy, where the config has them.
void PrintConfigMatrices(const Config& config) {
  const Row x = Names(config.states);
  const Row u = Names(config.actions);
  for (const auto& [title, values, rows, columns] :
       {std::tuple{"State cost", &config.state_cost, &x, &x},
        {"Action cost", &config.action_cost, &u, &u},
        {"Fallback gain", &config.fallback_gain, &u, &x}}) {
    if (values->empty()) continue;
    const Matrix matrix = Unflatten(*values, std::ssize(*rows), std::ssize(*columns));
    std::cout << '\n' << FormatMatrix(title, matrix, *rows, *columns);
  }
}

void PrintReport(const Config& config, const v1::Report& report) {
  const Row states = Names(config.states);
  const Index n = std::ssize(config.states);
  const Index m = std::ssize(config.actions);
  Row inputs = states;
  for (const Signal& action : config.actions) inputs.push_back(action.name);
  inputs.emplace_back("1");
  const auto joined = [&](const v1::AffineMap& map) {
    Matrix matrix(n, n + m + 1);
    matrix << Unflatten(View(map.state_matrix()), n, n), Unflatten(View(map.action_matrix()), n, m),
        ToVector(View(map.offset()));
    return matrix;
  };
  Matrix variance = Matrix::Zero(n, n + m + 1);
  variance.col(n + m) = Unflatten(View(report.additive_covariance()), n, n).diagonal();
  for (const v1::AffineMap& term : report.noise_terms()) variance += joined(term).cwiseAbs2();

  Matrix by_state(n, 4);
  by_state << ToVector(View(report.steady_state())), 100 * ToVector(View(report.coverage())),
      ToVector(View(report.skewness())), ToVector(View(report.kurtosis()));

  std::cout << '\n'
            << FormatGain(config, report) << '\n'
            << FormatMatrix(report.has_memory()
                                ? "Model of the next reading, without the memory's part"
                                : "Model of the next state",
                            joined(report.model()), states, inputs)
            << '\n'
            << FormatMatrix("Noise: the standard deviation of each of those coefficients",
                            variance.cwiseSqrt(), states, inputs)
            << '\n'
            << FormatMatrix("Steady state, and recent prediction errors", by_state, states,
                            {"Steady state", "Coverage %", "Skewness", "Kurtosis"});
  if (report.disturbance().empty()) return;
  std::cout << '\n'
            << FormatMatrix("The disturbances at which those hold",
                            ToVector(View(report.disturbance())), Names(config.disturbances),
                            {"Latest"});
}

// `none` is what that word stands for, if it is allowed.
absl::Status AddChanges(const char* flag, const std::vector<std::string>& assignments,
                        void (SignalChange::*set)(double), std::optional<double> none,
                        v1::UpdateSessionRequest& request) {
  std::set<std::string> names;
  for (const std::string& assignment : assignments) {
    const std::size_t split = assignment.rfind('=');  // A name may hold an equals sign too.
    const std::string text = split == std::string::npos ? "" : assignment.substr(split + 1);
    double value = none.value_or(0);
    if (!(none && text == "none") && !absl::SimpleAtod(text, &value)) {
      return absl::InvalidArgumentError(absl::StrFormat("%s is \"%s\", but must be NAME=NUMBER%s",
                                                        flag, assignment,
                                                        none ? " or NAME=none" : ""));
    }
    const std::string name = assignment.substr(0, split);
    if (!names.insert(name).second) {
      return absl::InvalidArgumentError(absl::StrFormat("%s names \"%s\" twice", flag, name));
    }
    auto& signals = *request.mutable_signals();
    const auto found = std::find_if(signals.begin(), signals.end(), [&](const SignalChange& other) {
      return other.name() == name;
    });
    SignalChange& change = found == signals.end() ? *signals.Add() : *found;
    change.set_name(name);
    (change.*set)(value);
  }
  return absl::OkStatus();
}

absl::Status PrintId(const absl::StatusOr<v1::Session>& session) {
  if (session.ok()) std::cout << Printable(session->session_id()) << '\n';
  return session.status();
}

}  // namespace

absl::Status CreateSession(const Client& client, const std::string& path, const std::string& id) {
  WARY_ASSIGN_OR_RETURN(const v1::SessionConfig config, ReadConfigFile(path));
  return PrintId(client.CreateSession(id, config));
}

absl::Status ListSessions(const Client& client) {
  WARY_ASSIGN_OR_RETURN(const auto sessions, client.ListSessions());
  std::vector<Row> rows = {
      {"Session", "States", "Actions", "Networks", "Mode", "Sequence", "Status"}};
  for (const v1::SessionSummary& s : sessions) {
    rows.push_back({s.session_id(), absl::StrCat(s.state_count()), absl::StrCat(s.action_count()),
                    EnumWords(v1::Approximator_Name(s.approximator())),
                    EnumWords(v1::Mode_Name(s.mode())), absl::StrCat(s.sequence()),
                    EnumWords(v1::Condition_Name(s.status()))});
  }
  std::cout << FormatTable(rows);
  return absl::OkStatus();
}

absl::Status ShowSession(const Client& client, const std::string& id, bool json) {
  WARY_ASSIGN_OR_RETURN(const v1::Session session, client.GetSession(id));
  if (json) {
    WARY_ASSIGN_OR_RETURN(const std::string text, ToJson(session, /*indent=*/true));
    std::cout << text;
    return absl::OkStatus();
  }
  WARY_ASSIGN_OR_RETURN(const Config config, FromProto(session.config()));
  const v1::Report& report = session.report();
  std::cout << FormatTable(
                   {{"Session", session.session_id()},
                    {"Status", EnumWords(v1::Condition_Name(report.status()))},
                    {"Mode", EnumWords(v1::Mode_Name(session.config().mode()))},
                    {"Method", EnumWords(v1::Method_Name(session.config().method()))},
                    {"Networks", EnumWords(v1::Approximator_Name(session.config().approximator()))},
                    {"Model", ModelWords(report)},
                    {"Policy", PolicyWords(report)},
                    {"Period", config.period_seconds ? FormatSteps(config, 1) : "-"},
                    {"Discount", FormatNumber(session.config().discount())},
                    {"Delay steps", absl::StrCat(config.delay_steps)},
                    {"Steps", absl::StrCat(report.steps())},
                    {"Sequence", absl::StrCat(session.sequence())},
                    {"Stability margin", FormatNumber(report.stability_margin())},
                    {"Outliers", absl::StrCat(report.outliers())},
                    {"Plant changes", absl::StrCat(report.plant_changes())},
                    {"Undone updates", absl::StrCat(report.undone_updates())}})
            << '\n'
            << FormatSignals(config);
  PrintConfigMatrices(config);
  PrintReport(config, report);
  std::cout << FormatFindings(config, report);
  return absl::OkStatus();
}

absl::Status UpdateSession(const Client& client, const std::string& id,
                           const UpdateOptions& options) {
  v1::UpdateSessionRequest request;
  request.set_mode(options.mode);
  for (const auto& [flag, assignments, set] :
       {std::tuple{"--weight", &options.weight, &SignalChange::set_weight},
        {"--target", &options.target, &SignalChange::set_target},
        {"--min", &options.min, &SignalChange::set_min},
        {"--max", &options.max, &SignalChange::set_max},
        {"--max_rate", &options.max_rate, &SignalChange::set_max_rate},
        {"--move_weight", &options.move_weight, &SignalChange::set_move_weight},
        {"--price", &options.price, &SignalChange::set_price}}) {
    WARY_RETURN_IF_ERROR(AddChanges(flag, *assignments, set, std::nullopt, request));
  }
  for (const auto& [flag, assignments, set, none] :
       {std::tuple{"--limit_min", &options.limit_min, &SignalChange::set_limit_min, -HUGE_VAL},
        {"--limit_max", &options.limit_max, &SignalChange::set_limit_max, HUGE_VAL},
        {"--band_min", &options.band_min, &SignalChange::set_band_min, -HUGE_VAL},
        {"--band_max", &options.band_max, &SignalChange::set_band_max, HUGE_VAL}}) {
    WARY_RETURN_IF_ERROR(AddChanges(flag, *assignments, set, none, request));
  }
  if (options.risk) request.set_risk(*options.risk);
  Assign(options.state_cost, request.mutable_state_cost());
  Assign(options.action_cost, request.mutable_action_cost());
  Assign(options.fallback_gain, request.mutable_fallback_gain());
  if (request.ByteSizeLong() == 0) {
    return absl::InvalidArgumentError("nothing to change; see wary sessions update --help");
  }
  request.set_session_id(id);
  WARY_ASSIGN_OR_RETURN(const v1::Session session, client.UpdateSession(request));
  WARY_ASSIGN_OR_RETURN(const Config config, FromProto(session.config()));
  std::cout << "Mode: " << EnumWords(v1::Mode_Name(session.config().mode())) << "\n\n"
            << FormatSignals(config);
  PrintConfigMatrices(config);
  return absl::OkStatus();
}

absl::Status ExportSession(const Client& client, const std::string& id, const std::string& path) {
  WARY_ASSIGN_OR_RETURN(const std::string snapshot, client.ExportSession(id));
  return ReplaceFile(path, snapshot);
}

absl::Status ImportSession(const Client& client, const std::string& path, const std::string& id) {
  const absl::StatusOr<std::string> snapshot = ReadFile(path, kMaxSnapshotBytes);
  if (!snapshot.ok()) return absl::InvalidArgumentError(snapshot.status().message());
  return PrintId(client.ImportSession(id, *snapshot));
}

absl::Status CloneSession(const Client& client, const std::string& id, const std::string& new_id) {
  return PrintId(client.CloneSession(id, new_id));
}

absl::Status Health(const Client& client) {
  WARY_RETURN_IF_ERROR(client.CheckHealth());
  std::cout << "serving\n";
  return absl::OkStatus();
}

}  // namespace wary::cli
