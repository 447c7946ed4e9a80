// The features of the forward model's error, η = W φ(z)   (eq. 10).

#ifndef WARY_CORE_MODEL_RBF_NOISE_BASIS_H_
#define WARY_CORE_MODEL_RBF_NOISE_BASIS_H_

#include <string>
#include <vector>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/rbf/inputs.h"
#include "core/problem/problem.h"

namespace wary {

// φ holds 1, the inputs, and two broad Gaussian units along each state. A small plant also gets a
// unit at the middle of each action, and the states' units times each action, for an actuator whose
// noise depends on the state. Variances take many steps to measure, so the units are few and fixed.
// Last, a smoothed sign of each action lets one term be a deviation of the common form a + b |u|.
class RbfNoiseBasis {
 public:
  RbfNoiseBasis(const Problem& problem, const RbfInputs& inputs);

  Index size() const {
    return 1 + inputs_ + std::ssize(units_) + std::ssize(products_) + std::ssize(signs_);
  }

  void Features(const Vector& inputs, Vector& features) const;
  // Given Features(), writes terms × ∂φ/∂e.
  void Jacobian(const Vector& inputs, const Vector& features, const Matrix& terms,
                Matrix& jacobian) const;

  // The units stay where the ranges put them at first.
  void Transfer(Archive& archive) {
    for (std::size_t k = 0; k < units_.size(); ++k)
      archive.Number(std::to_string(k), units_[k].centre);
  }

 private:
  struct Unit {
    Index input;
    double centre;
  };
  struct Product {
    Index feature;
    Index input;
  };

  Index inputs_;
  std::vector<Unit> units_;
  std::vector<Product> products_;
  std::vector<Index> signs_;  // Inputs.
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_NOISE_BASIS_H_
