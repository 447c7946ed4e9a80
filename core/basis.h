// The fixed layer of a linear network: φ(z) = (1, z − centre) of z = (x, u), where periodic states
// wrap.

#ifndef WARY_CORE_BASIS_H_
#define WARY_CORE_BASIS_H_

#include <cmath>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/batch.h"
#include "core/problem.h"

namespace wary {

// Keeps a reference to the Problem.
class AffineBasis {
 public:
  explicit AffineBasis(const Problem& problem)
      : problem_(problem), centre_(Vector::Zero(problem.states() + problem.actions())) {}

  Index size() const { return centre_.size() + 1; }

  void Features(VectorView point, Vector& features) const {
    features(0) = 1;
    features.tail(centre_.size()) = point - centre_;
    problem_.Wrap(features.segment(1, problem_.states()));
  }

  // Turns `count` rows whose last columns hold z into φ(z), and the other rows into zeros.
  void Features(Index count, Batch& batch) const {
    batch.col(0).setOnes();
    for (Index j = 0; j < centre_.size(); ++j) batch.col(1 + j).array() -= centre_(j);
    if (count < kBatchSteps) batch.bottomRows(kBatchSteps - count).setZero();
    for (Index i = 0; i < problem_.states(); ++i) {
      if (problem_.period(i) <= 0) continue;
      for (double& value : batch.col(1 + i)) value = std::remainder(value, problem_.period(i));
    }
  }

  Vector& centre() { return centre_; }
  void Transfer(Archive& archive) { archive.Array("centre", centre_); }

 private:
  const Problem& problem_;
  Vector centre_;
};

}  // namespace wary

#endif  // WARY_CORE_BASIS_H_
