// Chooses between a model and a richer one that challenges it, by which predicts the plant better.

#ifndef WARY_CORE_MODEL_CONTEST_H_
#define WARY_CORE_MODEL_CONTEST_H_

#include <cstdint>
#include <numbers>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// The nats in a step that come of halving one state's squared error.
inline constexpr double kHalving = std::numbers::ln2 / 2;

// How much better the challenger foresaw a step that ended in `next`, in nats. No one step counts
// for much: it could be a spike. If `means_alone`, both are judged under one variance.
double LeadInAStep(const Prediction& holder, const Prediction& challenger, VectorView next,
                   bool means_alone);

// Keeps a reference to the Problem. Allocates nothing.
class Contest {
 public:
  explicit Contest(const Problem& problem) : problem_(problem) {}

  // Takes a step that ended in `next`, with what each model foresaw. Returns whether the
  // challenger is now clearly ahead, after paying `toll` nats for the step. With `means_alone`, a
  // better idea of the noise wins nothing.
  bool Score(const Prediction& holder, const Prediction& challenger, VectorView next,
             double toll = 0, bool means_alone = false);
  void PlantChanged();
  // Takes a step that is not contested. The lead so far no longer counts, but the models still age.
  void Level() {
    lead_ = 0;
    ++age_;
  }
  double lead() const { return lead_; }

  // Whether the challenger has seen enough for a policy on it to be worth asking.
  bool seasoned() const;

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  double Convincing() const;

  const Problem& problem_;
  std::int64_t age_ = 0;
  double lead_ = 0;  // The challenger's, since it was last behind.
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_CONTEST_H_
