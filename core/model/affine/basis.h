// The fixed layer of a linear network: φ(z) = (1, z − centre) of z = (x, u), where periodic states
// wrap.

#ifndef WARY_CORE_MODEL_AFFINE_BASIS_H_
#define WARY_CORE_MODEL_AFFINE_BASIS_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/linalg/batch.h"
#include "core/problem/problem.h"

namespace wary {

// Keeps a reference to the Problem.
class AffineBasis {
 public:
  explicit AffineBasis(const Problem& problem)
      : problem_(problem), centre_(Vector::Zero(problem.states() + problem.actions())) {}

  Index size() const { return centre_.size() + 1; }

  void Features(const Vector& point, Vector& features) const {
    features(0) = 1;
    const Index states = problem_.states();
    for (Index i = 0; i < states; ++i) features(1 + i) = problem_.Wrapped(i, point(i) - centre_(i));
    for (Index i = states; i < centre_.size(); ++i) features(1 + i) = point(i) - centre_(i);
  }

  // Turns `count` rows whose last columns hold z into φ(z), and the other rows into zeros.
  void Features(Index count, Batch& batch) const {
    batch.col(0).setOnes();
    for (Index j = 0; j < centre_.size(); ++j) batch.col(1 + j).array() -= centre_(j);
    if (count < kBatchSteps) batch.bottomRows(kBatchSteps - count).setZero();
    for (Index i = 0; i < problem_.states(); ++i) {
      if (problem_.period(i) <= 0) continue;
      for (double& value : batch.col(1 + i)) value = problem_.Wrapped(i, value);
    }
  }

  Vector& centre() { return centre_; }
  void Transfer(Archive& archive) { archive.Array("centre", centre_); }

 private:
  const Problem& problem_;
  Vector centre_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_AFFINE_BASIS_H_
