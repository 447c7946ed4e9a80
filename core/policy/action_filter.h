// The last stage of a step: holds the action to its limits and its rate, and adds the probe.

#ifndef WARY_CORE_POLICY_ACTION_FILTER_H_
#define WARY_CORE_POLICY_ACTION_FILTER_H_

#include <Eigen/Cholesky>
#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/base/random.h"
#include "core/policy/policy.h"
#include "core/problem/problem.h"

namespace wary {

// Keeps a reference to the Problem. Not thread-safe. Allocates only on construction.
class ActionFilter {
 public:
  ActionFilter(const Problem& problem, std::uint64_t seed);

  // Sets where the action after `last` may lie. If max_rate cannot reach the limits, they win.
  void Bound(const Vector& last);
  const Vector& lower() const { return lower_; }
  const Vector& upper() const { return upper_; }

  // Holds the action within the bounds. Returns whether it is on one.
  bool Hold(Vector& action) const;

  // The plant receives u + e (eq. 11). This draws e, `share` times the actor's error and the probe
  // together, and holds the sum within the bounds. The decision's covariance becomes e's.
  void Perturb(const Matrix& probe, double share, Decision& decision);

  void Save(Record& record) const { record.continuity.random_draws = random_.draws(); }
  void Load(const Record& record) { random_.Resume(record.continuity.random_draws); }
  void Transfer(Archive& archive) { archive.Part("random", random_); }

 private:
  const Problem& problem_;
  Random random_;

  Vector lower_, upper_, draws_;
  Eigen::LLT<Matrix> cholesky_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_ACTION_FILTER_H_
