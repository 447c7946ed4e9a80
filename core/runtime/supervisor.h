// Decides who drives: the learned policy, the user's starting gain or the fallback gain. It also
// smooths the handover from another controller.

#ifndef WARY_CORE_RUNTIME_SUPERVISOR_H_
#define WARY_CORE_RUNTIME_SUPERVISOR_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/config.h"
#include "core/policy/policy.h"
#include "core/problem/problem.h"
#include "core/record.h"
#include "core/runtime/units.h"

namespace wary {

// Keeps a reference to the Problem. Allocates only on construction and in Configure().
class Supervisor {
 public:
  explicit Supervisor(const Problem& problem);

  void Configure(const Config& config, const Units& units);

  bool OutOfRegion(const Vector& state) const { return Outside(state, 0); }
  // The fallback takes over outside the region, and hands back once the state is well inside.
  bool FallsBack(const Vector& state) const;

  // Replaces or blends the learned decision for `state`.
  void Steer(const Vector& state, bool fall_back, Decision& decision);
  // The gain that Steer() gives, if the learned one is `gain`.
  Matrix Blend(const Matrix& gain) const;

  // Starts the trim again from the free action.
  void Restart() { trim_ = problem_.cost.free_action; }

  // Moves on one step. `ignorance` is Monitor's; `steady_action` is trusted once that is low.
  void Advance(bool fell_back, double ignorance, VectorView steady_action);

  // Starts from the other controller's `last_action` rather than from `decided`, and fades over.
  void TakeOver(const Vector& last_action, const Vector& decided);
  void EndTakeover() { takeover_ = 0; }
  // How much of the probe to apply: none at a takeover, and all once it has faded.
  double probe_share() const { return 1 - takeover_; }

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  bool Outside(const Vector& state, double margin) const;

  const Problem& problem_;
  Matrix initial_gain_, fallback_gain_;  // Empty if not given.

  double initial_share_ = 1;
  bool fell_back_ = false;
  Vector trim_;  // What the user's gains add to: the last steady action that could be trusted.
  Vector bump_;
  double takeover_ = 0;

  Vector deviation_;
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_SUPERVISOR_H_
