// The states that end an episode, as far as they have been seen.

#ifndef WARY_CORE_POLICY_PLANNER_TERMINALS_H_
#define WARY_CORE_POLICY_PLANNER_TERMINALS_H_

#include <algorithm>
#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// Episodes mostly end when some state passes a threshold. So each recent terminal state stands for
// all that lie at least as far out in every direction in which it went beyond the states that the
// plant has survived. One that went beyond none stands for its close neighbours.
// Keeps a reference to the Problem. Allocates only on construction.
class Terminals {
 public:
  explicit Terminals(const Problem& problem);

  void Survive(VectorView state);
  void Add(VectorView state);

  bool empty() const { return added_ == 0; }
  bool Contains(VectorView state);

  // The critic of a terminal state, which pays its own cost for good.
  void Critic(VectorView state, LocalCritic& critic);

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  Index size() const { return std::min<Index>(added_, states_.cols()); }
  // Sets place_ to the state's offset from origin_.
  void Place(VectorView state);
  void DrawBoxes();

  const Problem& problem_;
  Vector origin_;  // The middle of a periodic state's range, which no update moves. Otherwise 0.
  std::int64_t added_ = 0;
  Matrix states_;  // A ring of places.
  Vector lowest_, highest_;
  Matrix box_min_, box_max_;
  Vector place_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_PLANNER_TERMINALS_H_
