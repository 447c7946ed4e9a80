// A step that looks ahead, learning included, against OSQP's solve of the same problem.

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "tests/benchmarks/backend.h"
#include "tests/benchmarks/lookahead_rigs.h"
#include "tests/benchmarks/timing.h"

namespace wary::bench {
namespace {

// Both sides repeat exactly, so each step counts with the least of its times.
constexpr int kLookaheadRepeats = 3;

std::pair<std::vector<double>, KnownRun> TimeRig(const LookaheadRig& rig, std::uint64_t seed) {
  Config config = rig.config;
  config.seed = seed;
  std::vector<double> times;
  KnownRun known;
  for (int repeat = 0; repeat < kLookaheadRepeats; ++repeat) {
    const auto controller = Require(Controller::Create(config));
    std::size_t step = 0;
    const auto control = [&](const Observation& now) {
      if (repeat == 0) times.push_back(HUGE_VAL);
      double& least = times[step++];
      least = std::min(least, Microseconds([&] {
                         Require(controller->Step(now));
                         controller->CatchUp();
                       }));
      return ToVector(controller->answer().action);
    };
    known = rig.play(control, seed).known;
  }
  return {times, known};
}

// The fields of osqp_baseline.py's KnownRun.
std::vector<Matrix> Describe(const Config& resolved, const KnownRun& known) {
  Matrix states(known.a.rows(), 4);
  states.rowwise() = Eigen::RowVector4d(0, -HUGE_VAL, HUGE_VAL, HUGE_VAL);
  for (Index i = 0; const Signal& state : resolved.states) {
    states.row(i++) << state.weight.value_or(0), state.limit_min.value_or(-HUGE_VAL),
        state.limit_max.value_or(HUGE_VAL), state.band_max.value_or(HUGE_VAL);
  }
  Matrix actions(known.b.cols(), 4);
  for (Index j = 0; j < actions.rows(); ++j) {
    const Signal& action = resolved.actions[j];
    actions.row(j) << action.weight.value_or(0), action.min.value_or(-HUGE_VAL),
        action.max.value_or(HUGE_VAL), known.rest(j);
  }
  return {known.a,
          known.b,
          states,
          actions,
          known.states.transpose(),
          known.pushes.transpose(),
          known.setpoints.transpose(),
          known.prices.transpose(),
          known.band_mins.transpose()};
}

}  // namespace

void TimeLookahead(Bench& bench) {
  for (const auto& [name, rig] : {std::pair("building", Building()),
                                  {"capped-cart", CappedCart()},
                                  {"quadrotor", Quadrotor()}}) {
    const std::string subject = absl::StrFormat("Library, looking ahead, %s", name);
    if (!bench.Selected(subject)) continue;
    const auto [ours, known] = TimeRig(rig, bench.options().first_seed);
    const auto lines =
        RunPythonOn(bench, subject, "osqp", Describe(Require(Resolve(rig.config)), known));
    if (lines.empty()) continue;
    bench.Compare(subject, absl::StrFormat("OSQP, %d steps ahead", known.horizon), {ours, lines[0]},
                  {{Statistic::kMean, 1}, {Statistic::kMean, 0.5, /*aim=*/true}});
    bench.Compare(subject, "The same, tuned for this plant", {ours, lines[1]});
  }
}

}  // namespace wary::bench
