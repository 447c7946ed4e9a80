// Units of the critic and the actor placed along one trajectory of the learned model.

#ifndef WARY_CORE_POLICY_PATH_PATH_H_
#define WARY_CORE_POLICY_PATH_PATH_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/local.h"

namespace wary {

struct Path {
  static constexpr Index kLongest = 150;

  Path(Index states, Index actions);

  // Unit t's [u K], as Backup defines it.
  auto law(Index t) { return laws.middleCols(t * (centres.rows() + 1), centres.rows() + 1); }
  auto law(Index t) const { return laws.middleCols(t * (centres.rows() + 1), centres.rows() + 1); }

  // Copies only the units in use.
  void Assign(const Path& other);
  void Transfer(Archive& archive);

  Index length = 0;  // Units. 0 if the path is unused.
  Matrix centres;    // Each unit's, then the state in which the path ends.
  Matrix laws;
  Vector costs;          // Of each unit's step, discounted to the first. Then of the end.
  double cost = 0;       // Their sum, on the model as it then was.
  bool arrives = false;  // It ends at the setpoint, or where the critic knows the way there.
  double damping;
};

// Theorem 1's targets at each unit of a path, a column each.
class PathCritics {
 public:
  explicit PathCritics(Index states)
      : states_(states), table_(1 + states * (1 + states), Path::kLongest) {}

  double& value(Index t) { return table_(0, t); }
  auto costate(Index t) { return table_.col(t).segment(1, states_); }
  Eigen::Map<Matrix> slope(Index t) { return {&table_(1 + states_, t), states_, states_}; }

  void Transfer(Archive& archive) {
    archive.Count("length", length, Path::kLongest);
    auto used = table_.leftCols(length);
    archive.Array("table", used);
  }

  Index length = 0;

 private:
  Index states_;
  Matrix table_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_PATH_PATH_H_
