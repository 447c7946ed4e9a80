// Chooses between an affine model and a nonlinear one, by which predicts the plant better.

#ifndef WARY_CORE_MODEL_CONTEST_H_
#define WARY_CORE_MODEL_CONTEST_H_

#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// Keeps a reference to the Problem. Allocates nothing.
class Contest {
 public:
  explicit Contest(const Problem& problem) : problem_(problem) {}

  // Takes a step that ended in `next`, with what each model foresaw. Returns whether the nonlinear
  // model is now clearly ahead.
  bool Score(const Prediction& affine, const Prediction& nonlinear, VectorView next);
  void PlantChanged();
  // The lead so far no longer counts.
  void Level() { lead_ = 0; }
  double lead() const { return lead_; }

  // Whether the nonlinear model has seen enough for a policy on it to be worth asking.
  bool seasoned() const;

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  double Lead(const Prediction& by_affine, const Prediction& by_nonlinear, VectorView next) const;
  double Convincing() const;

  const Problem& problem_;
  std::int64_t age_ = 0;
  double lead_ = 0;  // The nonlinear model's, since it was last behind.
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_CONTEST_H_
