#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <filesystem>
#include <iostream>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/report_page.h"
#include "client/cli/formats/log_file.h"
#include "client/cli/output/output_file.h"
#include "client/cli/output/summaries.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

constexpr int kRowsPerRequest = 500;
// A report takes a session through its rows again, one call each.
constexpr std::size_t kMostReportedRows = 10'000;
// An action's effect counts as known if it is this many times the model's doubt.
constexpr double kKnownEffect = 3;

// On standard error: redrawn in a terminal, and a line for each tenth elsewhere.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (terminal_ && percent_ >= 0) std::cerr << '\n';
  }

  void Show(double share, std::int64_t rows) {
    constexpr int kWidth = 30;
    const int percent = static_cast<int>(100 * share);
    if (terminal_ ? percent == percent_ : percent_ >= 0 && percent / 10 == percent_ / 10) return;
    percent_ = percent;
    std::cerr << absl::StrFormat("%s[%-*s] %3d%%  %d rows%s", terminal_ ? "\r" : "", kWidth,
                                 std::string(percent * kWidth / 100, '#'), percent, rows,
                                 terminal_ ? "" : "\n");
  }

 private:
  const bool terminal_ = isatty(STDERR_FILENO) == 1;
  int percent_ = -1;
};

std::string DescribeTime(const LogEntries& entries, const LogOptions& options) {
  const std::optional<LogClock>& clock = entries.clock();
  if (!clock) return "No time column: taking the rows as oldest first, and evenly spaced";
  const auto name = [&](const TimeCourse& course) {
    const std::string& text = entries.table().header().names[course.column];
    return text.empty() ? absl::StrCat(course.column + 1) : Quote(text);
  };
  std::string line = "Time from column " + name(clock->time);
  if (clock->date) line += ", on the date in " + name(*clock->date);
  if (clock->time.order == Order::kNewestFirst) line += ", newest first: reading from the end";
  if (clock->time.order == Order::kMixed) line += ": sorting the rows by it";
  if (options.period) {
    absl::StrAppend(&line, "\nResampling to a period of ", *options.period,
                    clock->time.style.is_number() ? " in that column's unit" : " s");
  }
  return line;
}

void ShowColumns(const LogEntries& entries, const LogOptions& options) {
  std::cerr << DescribeTime(entries, options) << '\n';
  const LogHeader& header = entries.table().header();
  for (const auto& [role, column] : {std::pair{"Episodes", header.episode},
                                     {"Terminal states", header.terminal},
                                     {"Tags", header.tag},
                                     {"Qualities", header.quality}}) {
    if (column) std::cerr << role << " from column " << Quote(header.names[*column]) << '\n';
  }
  const std::optional<LogClock>& clock = entries.clock();
  Row ignored;
  for (std::size_t c = 0; c < header.names.size(); ++c) {
    const bool timing =
        clock && (c == clock->time.column || (clock->date && c == clock->date->column));
    if (!timing && !header.Uses(c) && !header.names[c].empty()) {
      ignored.push_back(Quote(header.names[c]));
    }
  }
  if (!ignored.empty()) std::cerr << "Ignoring " << absl::StrJoin(ignored, ", ") << '\n';
}

// The log's last rows, for its report.
void KeepRow(const LogFile& log, const LogRow& row, std::deque<PlantStep>& kept) {
  const std::optional<LogClock>& clock = log.entries().clock();
  const bool dated = clock && (clock->date || clock->time.style.kind() == TimeStyle::Kind::kDate);
  PlantStep step = {.number = kept.empty() ? 1 : kept.back().number + 1,
                    .time = dated ? log.time() : NAN,
                    .state = ToVector(row.state),
                    .action = ToVector(row.action),
                    .disturbance = ToVector(row.disturbance),
                    .follows = !row.episode_start,
                    .terminal = row.terminal};
  kept.push_back(std::move(step));
  if (kept.size() > kMostReportedRows) kept.pop_front();
}

// A numeric time column does not say its unit.
std::optional<double> PeriodOfLog(const LogFile& log, const LogOptions& options) {
  const std::optional<LogClock>& clock = log.entries().clock();
  if (!clock || clock->time.style.is_number()) return std::nullopt;
  const double period = options.period.value_or(clock->time.period);
  return period > 0 ? std::optional(period) : std::nullopt;
}

// `kept` is null unless there is to be a report.
absl::StatusOr<v1::TrainResponse> Send(const Client& client, const std::string& id, LogFile& log,
                                       std::deque<PlantStep>* kept) {
  ProgressBar bar;
  std::int64_t rows = 0;
  auto result = client.Train(id, [&](v1::TrainRequest& request) -> absl::Status {
    // The rest of the bar stands for the server's last batches, and its convergence.
    if (rows > 0) bar.Show(0.99 * log.entries().share_read(), rows);
    for (; request.rows_size() < kRowsPerRequest; ++rows) {
      WARY_ASSIGN_OR_RETURN(const std::optional<LogRow> row, log.Next());
      request.set_commit(!row);
      if (!row) break;
      if (kept != nullptr) KeepRow(log, *row, *kept);
      v1::TrainRequest::Row& sent = *request.add_rows();
      Assign(row->state, sent.mutable_state());
      Assign(row->action, sent.mutable_action());
      Assign(row->disturbance, sent.mutable_disturbance());
      sent.mutable_missing()->Assign(row->missing.begin(), row->missing.end());
      sent.set_episode_start(row->episode_start);
      sent.set_terminal(row->terminal);
    }
    return absl::OkStatus();
  });
  if (result.ok()) bar.Show(1, rows);
  return result;
}

// Where an action only ever followed the state, no log can tell its effect from the state's.
void WarnOfUnknownEffects(const Client& client, const v1::Session& session) {
  // With dead time an action has no effect on the next reading, and the advice says what is
  // unknown.
  if (session.report().has_memory()) return;
  const auto& actions = session.config().actions();
  v1::EvaluateRequest request;
  request.set_session_id(session.session_id());
  for (int j = 0; j < actions.size(); ++j) {
    for (const double side : {-1, 1}) {
      v1::EvaluateRequest::Point& point = *request.add_points();
      *point.mutable_state() = session.report().steady_state();
      *point.mutable_action() = session.report().steady_action();
      point.set_action(j, point.action(j) + side * actions[j].scale());
    }
  }
  const absl::StatusOr<v1::EvaluateResponse> response = client.Evaluate(request);
  for (int j = 0; response.ok() && j < actions.size(); ++j) {
    const v1::Evaluation& low = response->results(2 * j);
    const v1::Evaluation& high = response->results(2 * j + 1);
    bool known = false;
    for (int i = 0; i < low.predicted_state_size(); ++i) {
      const double effect = std::abs(high.predicted_state(i) - low.predicted_state(i)) / 2;
      known = known || effect > kKnownEffect * std::min(low.model_stddev(i), high.model_stddev(i));
    }
    if (known) continue;
    std::cerr << "Warning: the log shows little of what " << Quote(actions[j].name())
              << " does. Was it dithered, and is delay_steps right?\n";
  }
}

}  // namespace

absl::Status Train(const Client& client, const std::string& id, const std::string& path,
                   const LogOptions& options, const std::string& report_path) {
  const bool reporting = !report_path.empty();
  if (std::error_code missing; std::filesystem::equivalent(path, report_path, missing)) {
    return absl::InvalidArgumentError("--report would overwrite the log");
  }
  if (reporting) WARY_RETURN_IF_ERROR(CheckReplaceable(report_path));
  WARY_ASSIGN_OR_RETURN(const v1::Session before, client.GetSession(id));
  WARY_ASSIGN_OR_RETURN(Config config, FromProto(before.config()));
  WARY_ASSIGN_OR_RETURN(LogFile log, LogFile::Open(path, config, options));
  ShowColumns(log.entries(), options);
  WARY_ASSIGN_OR_RETURN(const std::string snapshot,
                        reporting ? client.ExportSession(id) : std::string());
  std::deque<PlantStep> kept;
  WARY_ASSIGN_OR_RETURN(const v1::TrainResponse result,
                        Send(client, id, log, reporting ? &kept : nullptr));

  const v1::Report& report = result.session().report();
  const v1::Report& old = before.report();
  std::cout << FormatTable(
                   {{"Rows", absl::StrCat(result.rows())},
                    {"Breaks", absl::StrCat(log.breaks())},
                    {"Steps", absl::StrCat(result.steps())},
                    {"Outliers", absl::StrCat(report.outliers() - old.outliers() +
                                              report.undone_updates() - old.undone_updates())},
                    {"Plant changes", absl::StrCat(report.plant_changes() - old.plant_changes())},
                    {"Status", EnumWords(v1::Condition_Name(report.status()))},
                    {"Model", ModelWords(report)},
                    {"Policy", PolicyWords(report)},
                    {"Stability margin", FormatNumber(report.stability_margin())}})
            << '\n'
            << FormatGain(config, report) << FormatFindings(config, report);
  if (log.missing_readings() > 0)
    std::cerr << "Missing readings: " << log.missing_readings() << '\n';
  if (const std::int64_t empty = log.entries().table().csv().empty_rows(); empty > 0) {
    std::cerr << "Empty rows skipped, and not taken for breaks: " << empty << '\n';
  }
  WarnOfUnknownEffects(client, result.session());
  if (!reporting) return absl::OkStatus();

  std::cout << std::flush;
  std::cerr << "Replaying " << kept.size() << " rows for the report\n";
  if (!config.period_seconds) config.period_seconds = PeriodOfLog(log, options);
  return WriteLogReport(report_path, {id, Page::Source::kLog, result.session()}, config, kept,
                        snapshot, client);
}

}  // namespace wary::cli
