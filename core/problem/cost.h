// The cost of one step   (eq. 15):
//
//   U(x, u) = (x − setpoint)ᵀ O (x − setpoint) + (u − free)ᵀ G (u − free),
//
// where differences of periodic states wrap.

#ifndef WARY_CORE_PROBLEM_COST_H_
#define WARY_CORE_PROBLEM_COST_H_

#include <cmath>
#include <optional>
#include <vector>

#include "core/algebra.h"
#include "core/problem/local.h"

namespace wary {

// A difference, the short way round if `period` is not 0.
inline double WrappedBy(double period, double difference) {
  const bool wraps = period > 0 && std::abs(difference) > period / 2;
  return wraps ? std::remainder(difference, period) : difference;
}

// Not thread-safe. Allocates only on construction.
class Cost {
 public:
  Cost() = default;
  // From O, G and each state's period. The setpoint and the free action start at 0.
  Cost(const Matrix& state_weights, const Matrix& action_weights, Vector period);

  // U, where `free` is the free action in force.
  double Value(VectorView state, VectorView action, VectorView free) const;
  // Sets the expansion's value and gradient to U's at z = (x, u), and adds U's Hessian.
  void Expand(VectorView point, VectorView free, Expansion& expansion) const;

  // The two parts of U, given x − setpoint and u − free.
  double OfDeviation(VectorView deviation) const { return HalfForm(state_hessian_, deviation); }
  double OfMove(VectorView move) const { return HalfForm(action_hessian_, move); }

  const Matrix& state_hessian() const { return state_hessian_; }    // 2 O
  const Matrix& action_hessian() const { return action_hessian_; }  // 2 G
  bool Weighs(Index state) const { return state_hessian_(state, state) > 0; }
  bool WeighsEveryState() const { return state_hessian_.diagonal().minCoeff() > 0; }
  bool HasBand(Index state) const {
    return band_min(state) > -HUGE_VAL || band_max(state) < HUGE_VAL;
  }

  // Replaces O and G by others of the same sizes.
  template <typename StateWeights, typename ActionWeights>
  void Reweigh(const StateWeights& state_weights, const ActionWeights& action_weights) {
    state_hessian_ = 2 * state_weights;
    action_hessian_ = 2 * action_weights;
  }

  Vector setpoint;
  // Where learn_free_action is set, this is only a first guess, and the policy uses the steady
  // action that holds the setpoint.
  Vector free_action;
  std::vector<bool> learn_free_action;
  // Of the steady actions that hold the setpoint equally well, the nearest to this is used.
  Vector idle_action;
  // Per action: a step also costs this × (its change)², which only a policy that knows the last
  // action can price. Unset: the policy chooses.
  std::vector<std::optional<double>> move_weights;
  // What only a lookahead can price. A state with a band, which is infinite on a side that it
  // lacks, costs nothing inside it. Its setpoint is a point of the band, for the policies to rest
  // at.
  Vector band_min, band_max;
  Vector price;  // A step also costs priceᵀu.

 private:
  // ½ vᵀ form v. At these sizes plain loops are several times faster than Eigen's.
  static double HalfForm(const Matrix& form, VectorView v) {
    double sum = 0;
    for (Index j = 0; j < v.size(); ++j) {
      for (Index i = 0; i < v.size(); ++i) sum += form(i, j) * v(i) * v(j);
    }
    return sum / 2;
  }
  // Sets deviation_ and move_.
  void Offset(VectorView state, VectorView action, VectorView free) const;

  Matrix state_hessian_, action_hessian_;
  Vector period_;
  mutable Vector deviation_, move_;
};

}  // namespace wary

#endif  // WARY_CORE_PROBLEM_COST_H_
