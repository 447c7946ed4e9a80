#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/exit_code.h"
#include "client/cli/commands/remote_session.h"
#include "client/cli/commands/report_page.h"
#include "client/cli/formats/plant_file.h"
#include "client/cli/output/output_file.h"
#include "client/cli/output/summaries.h"
#include "client/cli/output/trace.h"
#include "client/cli/text/text.h"
#include "client/plants/catalogue.h"
#include "client/plants/rollout.h"
#include "client/plants/scores.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

constexpr int kProgressLines = 10;
constexpr int kExactCosts = 50;
constexpr int kTestEpisodes = 20;

absl::StatusOr<Plant> LoadPlant(const SimulateOptions& options) {
  const bool is_file = options.plant.find_first_of("./") != std::string::npos;
  WARY_ASSIGN_OR_RETURN(
      Plant plant, is_file ? ReadPlantFile(options.plant) : MakePlant(options.plant, options.seed));
  if (plant.linear && plant.linear->additive_covariance.isZero(0)) {
    return absl::InvalidArgumentError(absl::StrCat(
        plant.name, ": a simulation needs additive_stddev or additive_covariance above zero"));
  }
  for (const auto& [flag, path] :
       {std::pair{"--trace", &options.trace_path}, {"--report", &options.report_path}}) {
    if (std::error_code missing; std::filesystem::equivalent(options.plant, *path, missing)) {
      return absl::InvalidArgumentError(absl::StrCat(flag, " would overwrite the plant file"));
    }
  }
  if (!options.report_path.empty() && options.report_path == options.trace_path) {
    return absl::InvalidArgumentError("--report would overwrite the trace");
  }
  if (options.ranges && plant.ranges.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--ranges is for reversal and the setpoint plants; ", plant.name, " has none to add"));
  }
  plant.config.seed = options.seed;
  plant.config.method = options.method;
  if (options.steps > 0) plant.steps = options.steps;
  return options.ranges ? WithRanges(plant) : plant;
}

// One run, and what is measured along it.
class Run {
 public:
  Run(const Plant& plant, const SimulateOptions& options, plants::Session& session)
      : plant_(plant),
        session_(session),
        simulation_(plant, options.seed, options.noise),
        coverage_(plant.config),
        tracking_(plant) {
    if (!plant.baseline.empty()) rival_.emplace(plant, options.seed, options.noise);
  }

  // `history` is null unless there is to be a report.
  absl::Status Play(Trace& trace, History* history) {
    const std::int64_t interval = (plant_.steps + kProgressLines - 1) / kProgressLines;
    Trace::Step step;
    while (simulation_.steps() < plant_.steps && !Interrupted()) {
      const Observation observation = simulation_.Observe();
      const absl::Status status = session_.Follow(simulation_);
      // The server refuses only one thing that a simulation can send: an absurd state.
      if (absl::IsInvalidArgument(status)) return Diverged();
      WARY_RETURN_IF_ERROR(status);
      step = {step.number + 1, step.episode + (observation.episode_start ? 1 : 0),
              simulation_.reading(), simulation_.setpoint()};
      if (history != nullptr) WARY_RETURN_IF_ERROR(RecordExactCost(step.number));
      Answer answer = session_.answer();
      if (history != nullptr) Record(step, observation, *history);
      step.cost = simulation_.Step(answer.action);
      // Until a handover, what reaches the plant is not the session's action.
      if (plant_.handover) answer.action = Flatten(simulation_.applied());
      WARY_RETURN_IF_ERROR(trace.Write(step, answer));
      if (simulation_.diverged()) return Diverged();
      paid_ += step.cost;
      recent_paid_ += step.cost;
      ++recent_steps_;
      coverage_.Record(session_.answer(), simulation_);
      tracking_.Record(simulation_);
      if (rival_) rival_->Record(simulation_);
      if (recent_steps_ == interval || step.number == plant_.steps) {
        WARY_RETURN_IF_ERROR(ShowProgress());
      }
    }
    return absl::OkStatus();
  }

  absl::Status Summarise() {
    WARY_ASSIGN_OR_RETURN(const Report report, session_.MakeReport());
    std::vector<Row> rows = {{"Steps", absl::StrCat(simulation_.steps())}};
    if (!std::isnan(coverage_.percent())) {
      rows.push_back({"Cost paid per step, learning included",
                      FormatNumber(paid_ / static_cast<double>(simulation_.steps()))});
      rows.push_back({"Inside the 95% interval", absl::StrFormat("%.1f%%", coverage_.percent())});
    }
    if (HasMemory(report.model_kind)) rows.push_back({"Model", "memory"});
    rows.push_back({"Plant changes detected", absl::StrCat(report.plant_changes)});
    if (plant_.setpoint) AddTracking(rows);
    if (rival_) AddBaseline(rows);
    if (plant_.episode_steps > 0) WARY_RETURN_IF_ERROR(AddTestEpisodes(rows));
    std::cout << '\n' << FormatTable(rows);
    return HasExactCost(report) ? CompareGains(GainOf(report)) : absl::OkStatus();
  }

  const std::vector<ExactCosts>& exact_costs() const { return exact_costs_; }

 private:
  absl::Status Diverged() const {
    return UnstableError(absl::StrFormat("the plant ran away: after %d steps a state reached %g",
                                         simulation_.steps(),
                                         simulation_.state().cwiseAbs().maxCoeff()));
  }

  void Record(const Trace::Step& step, Observation observation, History& history) const {
    if (simulation_.handing_over()) {
      Config config = history.config();
      config.mode = Mode::kControl;
      history.Reprice(config);
    }
    const std::vector<double> setpoint = Flatten(step.setpoint);
    observation.setpoint = setpoint;
    history.Add(step.number, observation, session_.answer());
  }

  // With memory, the report's gain is only a part of the policy.
  bool HasExactCost(const Report& report) const {
    return plant_.linear && !HasMemory(report.model_kind);
  }

  Matrix GainOf(const Report& report) const {
    return Unflatten(report.gain, std::ssize(plant_.config.actions),
                     std::ssize(plant_.config.states));
  }

  absl::StatusOr<std::optional<double>> ExactCost() {
    if (!plant_.linear) return std::nullopt;
    WARY_ASSIGN_OR_RETURN(const Report report, session_.MakeReport());
    if (!HasExactCost(report)) return std::nullopt;
    return StationaryCost(LinearAfter(plant_, simulation_.steps()), CostOf(plant_.config),
                          GainOf(report));
  }

  absl::Status RecordExactCost(std::int64_t step) {
    // Counting from the end puts the last of these at the last step.
    const std::int64_t interval = (plant_.steps + kExactCosts - 1) / kExactCosts;
    if ((plant_.steps - step) % interval != 0) return absl::OkStatus();
    WARY_ASSIGN_OR_RETURN(const std::optional<double> learned, ExactCost());
    if (!learned) return absl::OkStatus();
    const absl::StatusOr<GainScore> optimum =
        ScoreOptimalGain(LinearAfter(plant_, simulation_.steps()), CostOf(plant_.config));
    exact_costs_.push_back({step, *learned, optimum.ok() ? optimum->cost : HUGE_VAL});
    return absl::OkStatus();
  }

  absl::Status ShowProgress() {
    std::string line = absl::StrFormat(
        "step %*d of %d   cost per step %-10.4g", absl::StrCat(plant_.steps).size(),
        simulation_.steps(), plant_.steps, recent_paid_ / static_cast<double>(recent_steps_));
    WARY_ASSIGN_OR_RETURN(const std::optional<double> exact, ExactCost());
    if (exact) {
      absl::StrAppendFormat(&line, "  the gain's exact cost %-10s",
                            std::isfinite(*exact) ? absl::StrFormat("%.4g", *exact) : "unstable");
    }
    std::cerr << line << "  " << EnumWords(v1::Condition_Name(ToProto(session_.answer().condition)))
              << '\n';
    recent_paid_ = 0;
    recent_steps_ = 0;
    return absl::OkStatus();
  }

  void AddTracking(std::vector<Row>& rows) const {
    if (!tracking_.offsets().empty()) {
      const Vector offsets = ToVector(tracking_.offsets());
      rows.push_back({"Steady offset after a setpoint change",
                      absl::StrFormat("%.3f%% of the change on average, %.3f%% at worst",
                                      offsets.mean(), offsets.maxCoeff())});
    }
    if (plant_.fault && simulation_.steps() > plant_.fault->step) {
      const double steps = tracking_.recovery_steps();
      rows.push_back({"Steps to recover from the fault",
                      std::isfinite(steps) ? FormatNumber(steps) : "not recovered"});
    }
  }

  void AddBaseline(std::vector<Row>& rows) const {
    const bool derivative = std::ranges::any_of(
        plant_.baseline, [](const PidTuning& loop) { return loop.derivative_steps != 0; });
    for (const auto& [name, figure] :
         {std::pair{"Mean error", rival_->error()}, {"Mean move of an action", rival_->travel()}}) {
      if (std::isnan(figure.ours)) continue;
      rows.push_back({absl::StrCat(name, ", second half"),
                      absl::StrFormat("%.3g; a tuned %s on the same noise has %.3g", figure.ours,
                                      derivative ? "PID" : "PI", figure.baseline)});
    }
  }

  absl::Status AddTestEpisodes(std::vector<Row>& rows) {
    const std::vector<Vector> starts = TestStarts(plant_, kTestEpisodes);
    const ControlLaw idle = [&](const std::vector<Vector>& states) {
      return std::vector<Vector>(states.size(), Vector::Zero(std::ssize(plant_.config.actions)));
    };
    for (const auto& [name, episodes] :
         {std::pair{"learned policy", RollOut(plant_, session_, starts, plant_.episode_steps)},
          {"no control", RollOut(plant_, idle, starts, plant_.episode_steps)}}) {
      WARY_RETURN_IF_ERROR(episodes.status());
      rows.push_back({absl::StrFormat("Mean cost of %d test episodes, %s", kTestEpisodes, name),
                      FormatNumber(MeanCost(*episodes))});
    }
    return absl::OkStatus();
  }

  absl::Status CompareGains(const Matrix& gain) const {
    const LinearPlant linear = LinearAfter(plant_, simulation_.steps());
    const QuadraticCost cost = CostOf(plant_.config);
    const absl::StatusOr<GainScore> optimum = ScoreOptimalGain(linear, cost);
    if (!optimum.ok()) return UnstableError(std::string(optimum.status().message()));
    const GainScore learned = ScoreGain(linear, cost, gain);
    std::cout << '\n' << FormatComparison(linear, cost, *optimum, {{"learned", learned}});
    if (std::isfinite(learned.cost)) return absl::OkStatus();
    return UnstableError("the learned gain is mean-square unstable");
  }

  const Plant& plant_;
  plants::Session& session_;
  Simulation simulation_;
  CoverageMeter coverage_;
  TrackingMeter tracking_;
  std::optional<BaselineMeter> rival_;
  double paid_ = 0;
  double recent_paid_ = 0;
  std::int64_t recent_steps_ = 0;
  std::vector<ExactCosts> exact_costs_;
};

}  // namespace

absl::Status Simulate(const Client& client, absl::Duration patience,
                      const SimulateOptions& options) {
  WARY_ASSIGN_OR_RETURN(const Plant plant, LoadPlant(options));
  if (!options.report_path.empty()) WARY_RETURN_IF_ERROR(CheckReplaceable(options.report_path));
  CatchInterrupts();
  WARY_ASSIGN_OR_RETURN(const auto session,
                        RemoteSession::Create(client, options.session_id, plant.config, patience));
  Trace trace;
  if (!options.trace_path.empty()) {
    if (absl::Status status = trace.Open(options.trace_path, plant.config); !status.ok()) {
      client.DeleteSession(session->created().session_id()).IgnoreError();
      return status;
    }
  }
  const v1::SessionConfig& config = session->created().config();
  std::cout << absl::StrFormat("Plant %s, seed %d: %s method, %s networks\n", Printable(plant.name),
                               options.seed, EnumWords(v1::Method_Name(config.method())),
                               config.approximator() == v1::APPROXIMATOR_RBF ? "RBF" : "linear")
            << std::flush;
  Run run(plant, options, *session);
  WARY_ASSIGN_OR_RETURN(const Config resolved, FromProto(config));
  History history(resolved);
  const bool reporting = !options.report_path.empty();
  absl::Status played = run.Play(trace, reporting ? &history : nullptr);
  played.Update(trace.Close());
  // A run that ran away is as well worth a look.
  if (reporting && (played.ok() || absl::IsFailedPrecondition(played))) {
    WARY_ASSIGN_OR_RETURN(const v1::Session last,
                          client.GetSession(session->created().session_id()));
    WARY_RETURN_IF_ERROR(
        WriteLiveReport(options.report_path,
                        {.title = absl::StrCat(plant.name, ", seed ", options.seed),
                         .source = Page::Source::kSimulation,
                         .session = last,
                         .exact = run.exact_costs()},
                        history, &client));
  }
  WARY_RETURN_IF_ERROR(played);
  const absl::Status summary = run.Summarise();
  return Interrupted() ? InterruptedError() : summary;
}

}  // namespace wary::cli
