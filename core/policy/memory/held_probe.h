// The probe of a plant with lags, which would average a white one away: each action is stepped up
// and down, and held for random spells. Until the loop closes this is a step test, whose spells are
// half its age. The age at which it closed then sets their length, and how fast they fade.

#ifndef WARY_CORE_POLICY_MEMORY_HELD_PROBE_H_
#define WARY_CORE_POLICY_MEMORY_HELD_PROBE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/base/clamp.h"
#include "core/base/random.h"
#include "core/policy/memory/tuning.h"

namespace wary {

// Allocates only on construction.
class HeldProbe {
 public:
  HeldProbe(Index actions, std::uint64_t seed)
      : level_(Vector::Zero(actions)), change_(level_), flip_at_(level_), random_(seed) {}

  // In scales.
  const Vector& level() const { return level_; }
  // Of the last Advance().
  const Vector& change() const { return change_; }

  // `closed_at` is 0 while the loop is open, and the test then counts as begun at the age `begun`.
  void Advance(double age, double closed_at, double begun) {
    const bool open = closed_at == 0;
    const double hold =
        open ? Clamp(age - begun, 0, kLargestStepTest * kStepTestGrowsAfter) / 2 : closed_at / 4;
    double size =
        open ? Clamp(age / kStepTestGrowsAfter, 1, kLargestStepTest) : Size(age, closed_at);
    if (size < kSmallestProbe) size = 0;
    change_.setZero();
    for (Index j = 0; j < level_.size(); ++j) {
      if (age < flip_at_(j) || (size == 0 && level_(j) == 0)) continue;
      flip_at_(j) = age + (1 + hold) * (0.5 + random_.Uniform());
      const double level = std::copysign(size, level_(j) == 0 ? random_.Symmetric() : -level_(j));
      change_(j) = level - level_(j);
      level_(j) = level;
    }
  }

  Vector& level() { return level_; }

  // The present spells end this many steps sooner.
  void Hurry(double steps) { flip_at_.array() -= steps; }
  // The age starts again.
  void Restart() { flip_at_.setZero(); }

  void Transfer(Archive& archive) {
    archive.Array("level", level_);
    archive.Array("flip_at", flip_at_);
    archive.Part("random", random_);
  }

 private:
  static double Size(double age, double closed_at) {
    return std::min(std::pow(kFadeAfter * closed_at / age, 2), 1.0);
  }

  Vector level_, change_, flip_at_;
  Random random_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_MEMORY_HELD_PROBE_H_
