// The lasting critic and actor of a plant of any size: units that lie along kept paths.

#ifndef WARY_CORE_POLICY_PATH_CRITIC_NETWORK_H_
#define WARY_CORE_POLICY_PATH_CRITIC_NETWORK_H_

#include <cmath>
#include <cstdint>
#include <vector>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/policy/path/path.h"
#include "core/policy/planner/planner.h"
#include "core/problem/local.h"
#include "core/record.h"

namespace wary {

// A unit holds Theorem 2's target, an action and its gain, and on a path that arrives also Theorem
// 1's: a cost to go J, a costate λ and its slope H. At an offset d from its centre it says
//
//   J + λᵀd + ½ dᵀH d + κ |d|²,
//
// where κ makes it doubt itself far from where it was trained. The critic is the least that the
// nearest unit of any path says. So units go only where plans have gone, however many states there
// are. Allocates only on construction.
class CriticNetwork {
 public:
  static constexpr Index kPaths = 8;

  struct Place {
    Index unit = 0;
    double distance = HUGE_VAL;  // In radii.
  };

  explicit CriticNetwork(const World& world);

  Index size() const { return size_; }
  Path& path(Index k) { return paths_[k]; }
  PathCritics& critics(Index k) { return critics_[k]; }

  Place Nearest(VectorView state, const Path& path);
  // Replaces the critic at this state by the network's, and returns true, if that is lower.
  bool Lower(VectorView state, LocalCritic& critic);
  // The place for a path from this state: that of any from about the same, or else the oldest. Its
  // units have no critic until they are trained.
  Index Admit(VectorView state);
  // The cost changed, so no unit has a critic until it is trained again.
  void Distrust();

  // The record keeps the actor. Rehearsal soon brings the critic back.
  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  World world_;
  std::vector<Path> paths_;
  std::vector<PathCritics> critics_;
  Index size_ = 0;
  Index oldest_ = 0;

  Vector offset_, pull_;
};

// A path as a Record has it, and back.
void SavePath(const Path& path, Record& record);
void LoadPath(const Record::Nodes& nodes, Path& path);

}  // namespace wary

#endif  // WARY_CORE_POLICY_PATH_CRITIC_NETWORK_H_
