// The fixed layer of a network: features φ(z) of z = (x, u).

#ifndef WARY_CORE_BASIS_H_
#define WARY_CORE_BASIS_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem.h"

namespace wary {

class Basis {
 public:
  virtual ~Basis() = default;

  virtual Index size() const = 0;
  virtual void Features(VectorView point, Vector& features) const = 0;
  // ∂φ/∂z, size() × (n + m).
  virtual void Jacobian(VectorView point, Matrix& jacobian) const = 0;
};

// φ(z) = (1, z − centre), where periodic states wrap. Keeps a reference to the Problem.
class AffineBasis final : public Basis {
 public:
  explicit AffineBasis(const Problem& problem)
      : problem_(problem), centre_(Vector::Zero(problem.states() + problem.actions())) {}

  Index size() const override { return centre_.size() + 1; }

  void Features(VectorView point, Vector& features) const override {
    features(0) = 1;
    features.tail(centre_.size()) = point - centre_;
    problem_.Wrap(features.segment(1, problem_.states()));
  }

  void Jacobian(VectorView /*point*/, Matrix& jacobian) const override {
    jacobian.row(0).setZero();
    jacobian.bottomRows(centre_.size()).setIdentity();
  }

  Vector& centre() { return centre_; }
  void Transfer(Archive& archive) { archive.Array("centre", centre_); }

 private:
  const Problem& problem_;
  Vector centre_;
};

}  // namespace wary

#endif  // WARY_CORE_BASIS_H_
