#include "client/cli/commands/report_page.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/commands/exit_code.h"
#include "client/cli/commands/remote_session.h"
#include "client/cli/commands/replay.h"
#include "client/cli/design/learned_model.h"
#include "client/cli/output/output_file.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

constexpr int kMapCells = 48;
// A page with more pairs of an action and a state has their responses in a table only.
constexpr std::size_t kMostCurves = 24;
constexpr int kShortestHorizon = 10;
// A response that does not settle is followed until a state has moved this many scales.
constexpr double kFarthestResponse = 10;

// One scale, the size of a harmless probe, toward the farther limit and no farther than that.
double TrialChange(const Signal& action, double from) {
  const double up = action.max.value_or(HUGE_VAL) - from;
  const double down = from - action.min.value_or(-HUGE_VAL);
  const double scale = action.scale.value_or(1);
  return up >= std::min(scale, down) ? std::min(scale, up) : -std::min(scale, down);
}

// How many steps it takes a change of an action to show its whole effect.
int Horizon(const Config& config, const v1::Report& report, const LearnedModel& model) {
  const Index m = std::ssize(config.actions);
  int horizon = kShortestHorizon;
  int dead_steps = 0;
  bool settles = true;
  for (const v1::Response& response : report.responses()) {
    horizon = std::max(horizon, response.settling_steps());
    dead_steps = std::max(dead_steps, response.dead_steps());
    settles = settles && response.has_settling_steps();
  }
  // A model can be far slower than anything that has been seen of the plant.
  int limit = static_cast<int>(
      std::clamp<std::int64_t>(report.steps() / 2, kShortestHorizon, kMaxForecastSteps));
  if (settles) return std::min(horizon, limit);
  Vector scales(std::ssize(config.states));
  for (Index i = 0; i < scales.size(); ++i) scales(i) = config.states[i].scale.value_or(1);
  for (Index j = 0; j < m; ++j) {
    const Matrix path =
        model.StepResponse(config.actions[j].scale.value_or(1) * Vector::Unit(m, j), limit);
    int near = 0;
    while (near < limit &&
           (path.col(near).array().abs() < kFarthestResponse * scales.array()).all())
      ++near;
    limit = near;
  }
  return std::clamp(std::max(limit, 2 * dead_steps), kShortestHorizon, kMaxForecastSteps);
}

// The state's range, else most of where it has been, and at least a scale around its target.
std::pair<double, double> MapSpan(const History& history, Index i) {
  const Signal& signal = history.config().states[i];
  std::vector<double> seen;
  for (const History::Step& step : history.overview()) seen.push_back(step.state(i));
  std::erase_if(seen, [](double value) { return std::isnan(value); });
  std::ranges::sort(seen);
  double low = signal.target.value_or(0) - signal.scale.value_or(1);
  double high = signal.target.value_or(0) + signal.scale.value_or(1);
  if (!seen.empty()) {
    low = std::min(low, seen[seen.size() / 200]);
    high = std::max(high, seen[seen.size() - 1 - seen.size() / 200]);
  }
  return {signal.min.value_or(low), signal.max.value_or(high)};
}

// Fills in a page for a session that the server still has.
class Inquiry {
 public:
  Inquiry(const Client& client, const History& history, Page& page)
      : client_(client),
        history_(history),
        config_(history.config()),
        page_(page),
        report_(page.session.report()),
        model_(config_, ToReport(report_)),
        horizon_(Horizon(config_, report_, model_)) {}

  void AddForecasts(const absl::StatusOr<std::string>& snapshot, const std::deque<PlantStep>& steps,
                    History* watched) {
    Note("The forecasts are incomplete",
         snapshot.ok() ? Replay{*snapshot, steps, horizon_, watched}.Run(client_, page_)
                       : snapshot.status());
  }

  void AddResponsesAndMap(const absl::StatusOr<std::string>& snapshot) {
    const bool learned = report_.steps() > 0 && report_.policy_kind() != v1::POLICY_KIND_STEP_TEST;
    if (learned && config_.states.size() * config_.actions.size() <= kMostCurves) {
      Note("The step responses are not drawn",
           snapshot.ok() ? AddResponses(*snapshot) : snapshot.status());
    }
    // With memory, the action is no function of the two readings.
    if (config_.states.size() == 2 && !report_.has_memory()) Note("There are no maps", AddMap());
  }

 private:
  void Note(const char* loss, const absl::Status& status) {
    if (!status.ok()) page_.notes.push_back(absl::StrCat(loss, ": ", status.message()));
  }

  // The curve is the report's model, on which the policy rests. Its band is that of the difference
  // of two forecasts, which takes a copy that stands still. With memory those can come from another
  // model, so the band is widened to hold the curve.
  absl::Status AddResponses(const std::string& snapshot) {
    const Index m = std::ssize(config_.actions);
    const int steps = std::min(horizon_ + horizon_ / 3, kMaxForecastSteps);
    WARY_ASSIGN_OR_RETURN(const auto copy, RemoteSession::Import(client_, snapshot));
    const std::string& id = copy->created().session_id();
    const Vector steady = ToVector(View(report_.steady_action()));
    WARY_ASSIGN_OR_RETURN(const Course held, AskForecast(client_, id, steps, Flatten(steady)));
    for (Index j = 0; j < m; ++j) {
      const double change = TrialChange(config_.actions[j], steady(j));
      const Vector step = change * Vector::Unit(m, j);
      Course course;
      course.mean = model_.StepResponse(step, steps);
      // RBF networks forecast from wherever the plant is, and a periodic state's forecast wraps.
      if (report_.model_kind() != v1::MODEL_KIND_RBF &&
          report_.model_kind() != v1::MODEL_KIND_RBF_MEMORY &&
          std::ranges::none_of(config_.states, &Signal::periodic)) {
        WARY_ASSIGN_OR_RETURN(const Course moved,
                              AskForecast(client_, id, steps, Flatten(steady + step)));
        course.lower = course.mean.cwiseMin(moved.lower - held.mean);
        course.upper = course.mean.cwiseMax(moved.upper - held.mean);
      }
      page_.responses.push_back({change, std::move(course)});
    }
    const bool few = config_.states.size() * config_.disturbances.size() <= kMostCurves;
    return few ? AddDisturbanceResponses(id, Flatten(steady)) : absl::OkStatus();
  }

  // The difference of two forecasts under the steady action, in which the disturbance steps one
  // row after the present.
  absl::Status AddDisturbanceResponses(const std::string& id, const std::vector<double>& steady) {
    const std::vector<double> now = {report_.disturbance().begin(), report_.disturbance().end()};
    if (now.empty()) return absl::OkStatus();
    int settled = horizon_;
    for (const v1::Response& response : report_.disturbance_responses()) {
      settled = std::max(settled, response.settling_steps());
    }
    const int steps = std::min(settled + settled / 3, kMaxForecastSteps - 1);
    WARY_ASSIGN_OR_RETURN(const Course held, AskForecast(client_, id, steps + 1, steady, now));
    for (std::size_t j = 0; j < now.size(); ++j) {
      const double change = config_.disturbances[j].scale.value_or(1);
      std::vector<double> preview = now;
      preview.insert(preview.end(), now.begin(), now.end());
      preview[now.size() + j] += change;
      WARY_ASSIGN_OR_RETURN(const Course moved,
                            AskForecast(client_, id, steps + 1, steady, preview));
      Course course;
      course.mean.resize(held.mean.rows(), steps);
      for (int k = 0; k < steps; ++k) {
        course.mean.col(k) = StateDifference(config_, moved.mean.col(k + 1), held.mean.col(k + 1));
      }
      course.lower = course.mean + (moved.lower - moved.mean).rightCols(steps);
      course.upper = course.mean + (moved.upper - moved.mean).rightCols(steps);
      page_.disturbance_responses.push_back({change, std::move(course)});
    }
    return absl::OkStatus();
  }

  absl::Status AddMap() {
    PolicyMap map = {kMapCells, {MapSpan(history_, 0), MapSpan(history_, 1)}, {}};
    v1::EvaluateRequest request;
    request.set_session_id(page_.session.session_id());
    for (int cell = 0; cell < kMapCells * kMapCells; ++cell) {
      v1::EvaluateRequest::Point& point = *request.add_points();
      for (const auto& [span, index] :
           {std::pair{map.spans[0], cell % kMapCells}, {map.spans[1], cell / kMapCells}}) {
        point.add_state(std::lerp(span.first, span.second, (index + 0.5) / kMapCells));
      }
    }
    WARY_ASSIGN_OR_RETURN(map.response, client_.Evaluate(request));
    page_.map = std::move(map);
    return absl::OkStatus();
  }

  const Client& client_;
  const History& history_;
  const Config& config_;
  Page& page_;
  const v1::Report& report_;
  LearnedModel model_;
  int horizon_;
};

absl::Status WritePage(const std::string& path, const Page& page, const History& history) {
  WARY_ASSIGN_OR_RETURN(const std::string html, MakeHtmlReport(page, history));
  return ReplaceFile(path, html);
}

}  // namespace

absl::Status WriteLiveReport(const std::string& path, Page page, const History& history,
                             const Client* client) {
  WARY_ASSIGN_OR_RETURN(const Config config, FromProto(page.session.config()));
  // A session that was replaced under its id need not have the signals that were seen.
  if (client != nullptr && config.states.size() == history.config().states.size() &&
      config.actions.size() == history.config().actions.size() &&
      config.disturbances.size() == history.config().disturbances.size()) {
    page.verdict = VerdictOn(config.mode, FromProto(page.session.report().status()));
    Inquiry inquiry(*client, history, page);
    const absl::StatusOr<std::string> snapshot = client->ExportSession(page.session.session_id());
    inquiry.AddResponsesAndMap(snapshot);
    inquiry.AddForecasts(snapshot, history.recent(), /*watched=*/nullptr);
  }
  return WritePage(path, page, history);
}

absl::Status WriteLogReport(const std::string& path, Page page, Config config,
                            const std::deque<PlantStep>& rows, const std::string& snapshot_before,
                            const Client& client) {
  config.mode = Mode::kWatch;
  page.verdict = VerdictOn(config.mode, FromProto(page.session.report().status()));
  History history(config);
  Inquiry inquiry(client, history, page);
  CatchInterrupts();
  inquiry.AddForecasts(snapshot_before, rows, &history);
  inquiry.AddResponsesAndMap(client.ExportSession(page.session.session_id()));
  WARY_RETURN_IF_ERROR(WritePage(path, page, history));
  return Interrupted() ? InterruptedError() : absl::OkStatus();
}

}  // namespace wary::cli
