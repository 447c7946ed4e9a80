// Keeps a loop with a slow actuator from oscillating. Clipping a high gain at max_rate adds lag
// that grows with the error, which destabilises even a stable plant. So the governor keeps a ladder
// of actors and critics on the state (x, last u) that pay ever more for a change of action, and
// uses the boldest that can bring the present state home without asking too much of the actuator.
// Every rung also pays the user's move weights, and with any the first pays nothing else.

#ifndef WARY_CORE_POLICY_REGULATOR_RATE_GOVERNOR_H_
#define WARY_CORE_POLICY_REGULATOR_RATE_GOVERNOR_H_

#include <Eigen/Cholesky>
#include <deque>
#include <limits>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/model.h"
#include "core/policy/regulator/regulator.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction.
class RateGovernor {
 public:
  // Whether some action has a max_rate or a move weight.
  static bool Needed(const Problem& problem);

  explicit RateGovernor(const Problem& problem);

  // Adapts one rung to the policy's model.
  void Rehearse(const Tangent& tangent);

  // Replaces `action`, the policy's choice, if the rate limit or a move weight calls for a gentler
  // one. Leaves it where the plant is too far from linear for the ladder to know better.
  void Govern(const Vector& state, const Vector& last_action, const Tangent& tangent,
              Predictor& predictor, Vector& action);

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  struct Rung {
    explicit Rung(Problem posed);
    void Transfer(Archive& archive);

    Problem problem;
    Regulator regulator;
    // The largest sᵀHs from which the rung keeps to the rate.
    double reach = std::numeric_limits<double>::max();
  };

  bool NearlyLinear(const Vector& state, const Vector& last_action, const Tangent& tangent,
                    Predictor& predictor);

  const Problem& problem_;
  std::deque<Rung> rungs_;
  int next_ = 0;

  Prediction prediction_;
  Vector offset_, change_;
  Matrix state_weights_, change_weights_, slope_, spread_;
  Eigen::LLT<Matrix> cholesky_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_REGULATOR_RATE_GOVERNOR_H_
