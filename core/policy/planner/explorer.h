// Makes excursions where what the model does not know could lower the cost.

#ifndef WARY_CORE_POLICY_PLANNER_EXPLORER_H_
#define WARY_CORE_POLICY_PLANNER_EXPLORER_H_

#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/base/random.h"
#include "core/policy/planner/planner.h"
#include "core/policy/planner/starts.h"

namespace wary {

// How a plant stands at a decision.
enum class Standing : std::uint8_t {
  kLost,  // The planner knows no way to the setpoint.
  kOnItsWay,
  kAtRest,
};

// An excursion holds a random action, and then another. There are two kinds:
//
// - An escape is for a plant that is stuck. It is rehearsed with hope: each step ends nearer to the
//   setpoint by as much as the model's ignorance allows. It pays if that would halve what the plant
//   has been costing, and the model's mean alone would not, for then the planner is to blame.
// - A survey is for a plant at rest. It goes as far as the first state in which a later episode may
//   start, and where the ignorance exceeds both the noise and what the actions can do.
//
// Both must keep to the ranges and the limits even if the ignorance turns against them. So they end
// once the model knows what they would show. Allocates only on construction.
class Explorer {
 public:
  explicit Explorer(const World& world);

  Starts& starts() { return starts_; }
  // Drops any excursion, and gives the planner its time again.
  void Restart() { stuck_for_ = left_ = 0; }
  // Call at each step that may probe. Replaces the action, and returns true, during an excursion.
  // Rehearses at most one new excursion.
  bool Explore(VectorView state, Standing standing, Vector& action);

  void Transfer(Archive& archive);

 private:
  // The action of the excursion when this many of its steps are left.
  auto Held(std::int64_t left) const { return actions_.col(left > turn_ ? 0 : 1); }
  double StateCost(VectorView state);
  // Whether the cost has stayed high for too long, counting this step.
  bool Stuck(VectorView state);
  void Draw(const Vector& action);
  // Each gives the steps for which the excursion drawn is worth taking, or 0.
  std::int64_t TryEscape(VectorView state);
  std::int64_t TrySurvey(VectorView state);
  // Takes drift_ through one step from state_.
  void CarryDrift(VectorView action);
  // The mean cost of the states in the later half of these last steps of the excursion, with each
  // step moved toward the setpoint by `hope` deviations. Infinite if it may leave the bounds.
  double Rehearse(VectorView state, std::int64_t steps, double hope);

  World world_;
  const Problem& problem_;
  Starts starts_;
  std::int64_t stuck_for_ = 0;  // Steps since the cost last halved.
  double mark_ = 0;             // The cost at that time.
  double cost_ = 0;             // Its recent mean.
  Matrix actions_;
  std::int64_t left_ = 0, turn_ = 0;
  bool surveys_ = false;
  Random random_{0};

  Vector state_, next_, offset_;
  LocalModel local_;
  // Column k is where a rehearsal's state would be moved, were the model wrong about state k by one
  // deviation at every step.
  Matrix drift_, carried_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_PLANNER_EXPLORER_H_
