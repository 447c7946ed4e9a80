// How the noise of a model with memory grows with the actions:
//
//   Cov η = S (a + Σⱼ gⱼ dⱼ²),
//
// where dⱼ is how far action j was from its mean when what now shows in the readings was sent.

#ifndef WARY_CORE_MODEL_MEMORY_ACTION_NOISE_H_
#define WARY_CORE_MODEL_MEMORY_ACTION_NOISE_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/record.h"

namespace wary {

// Fitted by reweighted least squares on the squared residuals. A gⱼ that chance could explain is 0.
// Allocates only on construction.
class ActionNoise {
 public:
  explicit ActionNoise(Index actions);

  double base() const { return base_; }             // a
  const Vector& growth() const { return growth_; }  // g
  // The factor on S, and the same over a: how much noisier than at rest.
  double Factor(VectorView action) const;
  double Excess(VectorView action) const { return Factor(action) / base_; }

  void Clear() {
    mean_.setZero();
    growth_.setZero();
    sums_.setZero();
    base_ = 1;
    steps_ = 0;
  }
  // Takes ηᵀ S⁻¹ η / n of a step, and the actions behind it.
  void Add(VectorView action, double square);
  // Refits. S has just been multiplied by `rescaled`.
  void Solve(double rescaled);

  void Save(Record::Memory& saved) const;
  void Load(const Record::Memory& saved);
  void Transfer(Archive& archive);

 private:
  Vector mean_, growth_;
  double base_ = 1;
  double steps_ = 0;
  // Weighted sums of f fᵀ, with f = (1, d², the square).
  Matrix sums_;

  Vector row_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_MEMORY_ACTION_NOISE_H_
