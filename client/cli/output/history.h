// What is kept of a run in order to draw it, in constant memory.

#ifndef WARY_CLIENT_CLI_OUTPUT_HISTORY_H_
#define WARY_CLIENT_CLI_OUTPUT_HISTORY_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "client/plants/plant.h"
#include "core/algebra.h"
#include "core/controller.h"

namespace wary::cli {

// What the plant did at one step, which is enough to take another session through it.
struct PlantStep {
  std::uint64_t number = 0;
  double time = NAN;     // In seconds since 1970. NaN: not known.
  Vector state, action;  // A missing reading is NaN. The action is empty if it is not known.
  Vector disturbance;    // NaN where it is missing, or not known.
  bool follows = false;  // The state follows from the last step's action.
  bool terminal = false;
};

class History {
 public:
  // Of every step so far, so that the difference of two gives a mean however many lie between.
  struct Totals {
    double steps = 0;
    double cost = 0;
    Vector predicted;  // For each state, the readings that had been predicted,
    Vector inside;     // and how many of those fell inside the 95% interval.
    Vector travel;     // For each action, the sum of its moves' sizes.
    std::map<Condition, double> conditions;
  };

  struct Step : PlantStep {
    Vector setpoint;
    Vector limit_min, limit_max, band_min, band_max;  // Those in force. NaN: none.
    Vector price;
    Vector limit_risk;    // NaN if the session had no limit.
    Vector proposal;      // Wary's action while another controller drove; else empty.
    Vector lower, upper;  // The interval that the last step gave for this state; empty if none.
    // In the overview, the extremes up to its next step: of the states, the actions and then the
    // disturbances.
    Vector least, greatest, greatest_risk;
    Totals totals;
  };

  // The steps that had one condition.
  struct Spell {
    std::int64_t steps = 0;
    std::uint64_t first = 0, last = 0;
  };

  // Sums over the steps at which one controller drove.
  struct Usage {
    double steps = 0;
    Vector read, squared_error, outside;  // For each state. Outside its range, that is.
    Vector beyond_limit, out_of_band;     // For each state.
    Vector travel, reversals, at_limit;   // For each action.
  };

  // The disturbances' values hold until a step has its own. Empty: they are not known.
  explicit History(const Config& config, std::span<const double> disturbance = {});

  // For the steps from now on, which in watch mode another controller drives.
  void Reprice(const Config& config);
  // The observation must have its setpoint. A jump in the numbers is a gap. An applied action
  // replaces the last step's and, in watch mode, stands in for this step's until the next.
  void Add(std::uint64_t number, const Observation& observation, const Answer& answer,
           double time = NAN);

  const Config& config() const { return config_; }
  const Totals& totals() const { return totals_; }
  const std::map<Condition, Spell>& conditions() const { return conditions_; }
  const Usage& usage(bool watching) const { return usage_[watching ? 1 : 0]; }
  // How many steps in a row, up to the latest, have had its condition.
  std::int64_t streak() const { return streak_; }
  const std::deque<Step>& latest() const { return latest_; }
  // The same for many more steps, in less detail.
  const std::deque<PlantStep>& recent() const { return recent_; }
  // Every stride()-th step.
  const std::vector<Step>& overview() const { return overview_; }
  std::int64_t stride() const { return stride_; }

 private:
  void NoteReadings(const Observation& observation, Step& step);
  void NoteAims(const Observation& observation, Step& step) const;
  void SettleLastAction(std::span<const double> applied);
  void CheckPrediction(const Answer& answer, Step& step, Vector& priced);
  void CountReadings(const Step& step, Usage& usage) const;
  void Keep(Step step);

  Config config_;
  StageCost cost_;
  Totals totals_;
  std::map<Condition, Spell> conditions_;
  std::array<Usage, 2> usage_;
  std::optional<Answer> last_answer_;
  std::int64_t streak_ = 0;
  Vector disturbance_;  // The latest that were given.
  Vector last_move_;    // For each action, the last that was not 0.
  std::deque<Step> latest_;
  std::deque<PlantStep> recent_;
  std::vector<Step> overview_;
  std::int64_t stride_ = 1;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_OUTPUT_HISTORY_H_
