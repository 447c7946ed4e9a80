// Chooses which steps of a long log are worth a costly learner's time: all of the first ones, then
// an ever thinner sample, and as many as a budget allows of those on new ground or after an alarm.
// The choice never looks at a step's outcome, which would bias the noise that is learned.

#ifndef WARY_CORE_EVIDENCE_SKIMMER_H_
#define WARY_CORE_EVIDENCE_SKIMMER_H_

#include <algorithm>
#include <cstdint>

#include "core/evidence/rbf_memory.h"
#include "core/evidence/tuning.h"
#include "core/problem/local.h"

namespace wary {

// Steps of a log that are all learned: enough to fill a small memory, and to replace what is in it.
inline constexpr std::int64_t kUnskimmedSteps = 2 * RbfMemory::kLeastCapacity;

class Skimmer {
 public:
  // Moves on to the next step, which the model expects to end like this.
  void Next(const Prediction& expected) {
    const auto ignorance = expected.model_variance.array();
    const auto noise = expected.noise_covariance.diagonal().array();
    const bool news = (ignorance > kNovelLeverage * (ignorance + noise)).any();
    credit_ = std::min<double>(credit_ + kSkimmedShare, RbfMemory::kLeastCapacity);
    bool keep = ++dropped_ > ++steps_ / kUnskimmedSteps;
    if (!keep && (news || burst_ > 0) && credit_ >= (burst_ > 0 ? 1 : kBurst)) {
      keep = true;
      --credit_;
    }
    burst_ = std::max(burst_ - 1, 0);
    run_ = keep ? run_ + 1 : 0;
    if (keep) dropped_ = 0;
  }

  bool drops() const { return dropped_ > 0; }

  // Whether this many of the latest steps were all kept. If not, the coming ones will be, so that
  // an alarm that is raised again can be judged.
  bool Kept(std::int64_t steps) {
    if (steps_ < kUnskimmedSteps || run_ >= std::min<std::int64_t>(steps, kFewestJudged))
      return true;
    burst_ = kBurst;
    return false;
  }

 private:
  static constexpr int kBurst = RbfMemory::kMostJudged;

  std::int64_t steps_ = 0;
  std::int64_t dropped_ = 0;  // Since the last that was kept.
  std::int64_t run_ = 0;      // Kept in a row.
  int burst_ = 0;
  double credit_ = RbfMemory::kLeastCapacity;
};

}  // namespace wary

#endif  // WARY_CORE_EVIDENCE_SKIMMER_H_
