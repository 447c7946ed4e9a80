#include "client/cli/design/pid_design.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/design/learned_model.h"
#include "client/plants/plant.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

// Differential evolution: the usual ten members for each gain, and the usual step.
constexpr std::size_t kMembers = 30;
constexpr int kGenerations = 50;
constexpr double kStride = 0.6;

class Search {
 public:
  struct Candidate {
    std::array<double, 3> logarithms = {};  // Of the three parallel gains, without their sign.
    double sign = 1;
    PidDesign::Choice choice = {};
    // How far the larger peak is over the bound, and then the logarithm of the costs' product.
    double excess = HUGE_VAL, cost = HUGE_VAL;

    bool operator<(const Candidate& other) const {
      return std::tie(excess, cost) < std::tie(other.excess, other.cost);
    }
  };

  Search(const LoopSpectrum& loop, double max_peak) : loop_(loop), max_peak_(max_peak) {}

  // Starts from loops that cross over at each frequency. Each derivative time is in radians there.
  Candidate Best(const std::vector<double>& derivatives) {
    std::vector<Candidate> members;
    for (int k = 0; k < 20; ++k) {
      const double frequency = 2 * std::pow(0.55, k);
      for (const double reset : {0.1, 1.0, 3.0, 10.0}) {
        for (const double derivative : derivatives) {
          const PidTuning shape = {1, reset / frequency, derivative / frequency};
          const double gain = loop_.CrossingGain(shape, frequency);
          const std::array logarithms = {std::log(gain), std::log(gain / shape.reset_steps),
                                         std::log(gain * shape.derivative_steps)};
          for (const double sign : {1, -1}) members.push_back(Judge(logarithms, sign));
        }
      }
    }
    std::stable_sort(members.begin(), members.end());
    members.resize(kMembers);
    for (int generation = 0; generation < kGenerations; ++generation) Evolve(members);
    return *std::min_element(members.begin(), members.end());
  }

 private:
  Candidate Judge(const std::array<double, 3>& logarithms, double sign) const {
    const auto [proportional, integral, derivative] = logarithms;
    const PidTuning tuning = {sign * std::exp(proportional), std::exp(proportional - integral),
                              std::exp(derivative - proportional)};
    const LoopScore score = loop_.Score(tuning);
    Candidate candidate = {logarithms, sign, {tuning, score}};
    const double cost =
        std::log(score.setpoint_cost) + std::log(score.load_cost) + std::log(score.noise_cost);
    if (!score.stable || !std::isfinite(cost)) return candidate;
    candidate.excess =
        std::max({score.sensitivity_peak, score.complementary_peak, max_peak_}) - max_peak_;
    candidate.cost = cost;
    return candidate;
  }

  // Moves each member toward the best, and by the difference of two others.
  void Evolve(std::vector<Candidate>& members) {
    const Candidate best = *std::min_element(members.begin(), members.end());
    for (Candidate& member : members) {
      const Candidate& one = members[random_() % kMembers];
      const Candidate& other = members[random_() % kMembers];
      std::array<double, 3> trial = member.logarithms;
      for (std::size_t k = 0; k < trial.size(); ++k) {
        if (std::isinf(trial[k])) continue;  // A PI's derivative stays at 0.
        trial[k] +=
            kStride * (best.logarithms[k] - trial[k] + one.logarithms[k] - other.logarithms[k]);
      }
      member = std::min(member, Judge(trial, best.sign));
    }
  }

  const LoopSpectrum& loop_;
  double max_peak_;
  std::mt19937 random_;  // The same gains every time.
};

absl::Status NoPid(const std::string& why) {
  return absl::FailedPreconditionError("no PID can be designed: " + why);
}

// A session with memory reports learning for a while after a load or a large move, as it checks its
// model, and saturated whenever a limit binds. Neither undoes what long probing has shown.
bool Seasoned(const Config& config, const Report& report, std::uint64_t live_steps) {
  constexpr std::uint64_t kSettlingTimes = 10;
  const bool calm =
      report.condition == Condition::kLearning || report.condition == Condition::kSaturated;
  if (!calm || config.mode != Mode::kControl || report.model_kind != ModelKind::kMemory ||
      report.policy_kind == PolicyKind::kStepTest || report.plant_changes > 0 ||
      report.responses.empty()) {
    return false;
  }
  const std::optional<int> settling = report.responses[0].settling_steps;
  return settling && live_steps >= kSettlingTimes * *settling;
}

absl::Status CheckLoop(const Config& config, const Report& report, std::uint64_t live_steps) {
  if (config.states.size() != 1 || config.actions.size() != 1) {
    return NoPid(absl::StrFormat("it takes one state and one action, and the session has %d and %d",
                                 config.states.size(), config.actions.size()));
  }
  const Signal& state = config.states[0];
  if (state.limit_min || state.limit_max) {
    return NoPid(state.name + " has a limit, and a PID does not look ahead to keep one");
  }
  if (state.band_min || state.band_max) {
    return NoPid(state.name + " has a band, and a PID needs one setpoint");
  }
  if (config.actions[0].price.value_or(0) != 0) {
    return NoPid(config.actions[0].name + " has a price, which a PID cannot weigh");
  }
  if (!config.disturbances.empty()) {
    return NoPid(config.disturbances[0].name +
                 " is a measured disturbance, and a PID has no feedforward");
  }
  if (!(CostOf(config).state(0, 0) > 0)) return NoPid("the state has no weight");
  if (report.model_kind == ModelKind::kRbf || report.model_kind == ModelKind::kRbfMemory) {
    return NoPid("the plant was found to be nonlinear, so no one set of gains is known to hold it");
  }
  if (report.condition == Condition::kNominal || Seasoned(config, report, live_steps)) {
    return absl::OkStatus();
  }
  return NoPid("the model is not to be relied on until the session's status is nominal. " +
               absl::StrJoin(report.advice, " "));
}

}  // namespace

absl::StatusOr<PidDesign> DesignPid(const Config& config, const Report& report,
                                    std::uint64_t live_steps, double max_peak) {
  WARY_RETURN_IF_ERROR(CheckLoop(config, report, live_steps));
  const LoopSpectrum loop(config, LearnedModel(config, report));
  Search search(loop, max_peak);
  const Search::Candidate pi = search.Best({0});
  const Search::Candidate pid = std::min(pi, search.Best({0.1, 0.5, 2}));
  if (std::isinf(pid.excess)) return NoPid("none stabilises the learned model");
  if (pid.excess > 0) {
    return NoPid(absl::StrFormat(
        "the most robust has a sensitivity peak of %.3g on the learned model, and --max_peak is %g",
        max_peak + pid.excess, max_peak));
  }
  return PidDesign{pi.excess > 0 ? std::nullopt : std::optional(pi.choice), pid.choice,
                   loop.ScorePolicy()};
}

}  // namespace wary::cli
