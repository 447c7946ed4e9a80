// The state of a plant whose readings y are not the whole of it. With z for the filters of a Past,
//
//   s = (y, z, last u),   s' = known (s, u) + input y',
//
// so only the next readings y' are left to learn. They depend on (y, z, u) = reads (s, u), where z
// has by then taken in u.

#ifndef WARY_CORE_MODEL_LIFTED_LIFTING_H_
#define WARY_CORE_MODEL_LIFTED_LIFTING_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/memory/past.h"
#include "core/problem/problem.h"

namespace wary {

// Whether a planner's state has room for this session's filters. It has none for disturbances.
bool CanLift(const Problem& problem);
// The filters that it gets.
BankShape LiftedShape(const Problem& problem);

// Sets `lifted` to s, for a Past that has seen the latest reading.
inline void Pack(const Past& past, Eigen::Ref<Vector> lifted) {
  lifted << past.reading(), past.filters(), past.action();
}

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction.
class Lifting {
 public:
  explicit Lifting(const Problem& problem);

  // Gives the filters this time constant, in steps.
  void Retime(double time);
  // Copies into the two Problems below what a running session can change in its own. Until then
  // they have unit weights and no setpoint, so what is built on them is the same whenever it is.
  void FollowProblem();

  // What a policy solves: its states are s.
  const Problem& planned() const { return planned_; }
  // What a model learns: its states are y, and its actions are the Inputs().
  const Problem& learned() const { return learned_; }

  const Matrix& known() const { return known_; }
  const Matrix& input() const { return input_; }
  const Matrix& reads() const { return reads_; }

  // Begins a step from s under u, and returns (z, u).
  const Vector& Inputs(VectorView state, VectorView action);
  // Ends that step at these readings, which continue from the last without wrapping.
  void Finish(VectorView readings, Eigen::Ref<Vector> next);

  double time() const { return past_.time(); }
  void Transfer(Archive& archive);

 private:
  void FollowLimits();

  const Problem& problem_;
  Past past_;
  Problem planned_, learned_;
  Matrix known_, input_, reads_;
  Matrix state_weights_, action_weights_;
  Vector inputs_, point_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_LIFTED_LIFTING_H_
