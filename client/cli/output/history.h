// What is kept of a run in order to draw it, in constant memory.

#ifndef WARY_CLIENT_CLI_OUTPUT_HISTORY_H_
#define WARY_CLIENT_CLI_OUTPUT_HISTORY_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "client/plants/plant.h"
#include "core/algebra.h"
#include "core/controller.h"

namespace wary::cli {

class History {
 public:
  // Of every step so far, so that the difference of two gives a mean however many lie between.
  struct Totals {
    double steps = 0;
    double cost = 0;
    Vector predicted;  // For each state, the readings that had been predicted,
    Vector inside;     // and how many of those fell inside the 95% interval.
  };

  struct Step {
    std::uint64_t number = 0;
    Vector state, setpoint, action;  // A missing reading is NaN.
    Vector lower, upper;  // The interval that the last step gave for this state; empty if none.
    Totals totals;
  };

  // The steps that had one condition.
  struct Spell {
    std::int64_t steps = 0;
    std::uint64_t first = 0, last = 0;
  };

  explicit History(const Config& config);

  // For the steps from now on.
  void Reprice(const Config& config);
  // The observation must have its setpoint. A jump in the numbers is a gap.
  void Add(std::uint64_t number, const Observation& observation, const Answer& answer);

  const Config& config() const { return config_; }
  const Totals& totals() const { return totals_; }
  const std::map<Condition, Spell>& conditions() const { return conditions_; }
  const std::deque<Step>& latest() const { return latest_; }
  // Every stride()-th step.
  const std::vector<Step>& overview() const { return overview_; }
  std::int64_t stride() const { return stride_; }

 private:
  Config config_;
  StageCost cost_;
  Totals totals_;
  std::map<Condition, Spell> conditions_;
  std::optional<Answer> last_answer_;
  std::deque<Step> latest_;
  std::vector<Step> overview_;
  std::int64_t stride_ = 1;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_OUTPUT_HISTORY_H_
