// One output of the forward model: an affine function plus Gaussian units (eq. 8).

#ifndef WARY_CORE_MODEL_RBF_NETWORK_H_
#define WARY_CORE_MODEL_RBF_NETWORK_H_

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

//   f(e) = w₀ + wᵀe + Σₖ bₖ exp(−½ Σⱼ sⱼ² (eⱼ − cₖⱼ)²)
//
// The weights are Gaussian random variables. Their prior makes the units' sum stand for a Gaussian
// process of the given amplitude, so the variance returns to the amplitude's square far from every
// centre. RbfFit writes the fields. Nothing allocates after construction.
class RbfNetwork {
 public:
  RbfNetwork(Index inputs, Index max_units);

  // Sets the prior of (w₀, w), and forgets all else.
  void Reset(VectorView affine_mean, VectorView affine_deviation);

  Index units() const { return units_; }
  const Vector& affine_mean() const { return affine_mean_; }
  const Vector& affine_deviation() const { return affine_deviation_; }
  const Vector& sharpness() const { return sharpness_; }
  double amplitude() const { return amplitude_; }  // 0 until it is fitted.

  double Mean(const Vector& inputs);
  // Also writes ∂f/∂e.
  double Mean(const Vector& inputs, Vector& gradient);
  double Variance(VectorView inputs);
  // Writes R, where RᵀR is the covariance that the weights give to (f, ∂f/∂e). It needs a row for
  // each weight that the network can have.
  void TangentSpread(VectorView inputs, Matrix& root);

  void Transfer(Archive& archive);

 private:
  friend class RbfFit;

  Index affine() const { return centres_.cols() + 1; }
  // Writes φ(e): 1, the inputs, then the units.
  void Activate(VectorView inputs);

  Vector affine_mean_, affine_deviation_;
  Index units_ = 0;
  Matrix centres_;    // A row per unit.
  Vector sharpness_;  // s, the inverse of each input's length scale.
  double amplitude_ = 0;
  Vector weights_;      // The mean of (w₀, w, b).
  Matrix spread_;       // Upper triangular S, where the weights' covariance is S Sᵀ.
  Matrix unit_factor_;  // Lower triangular L, where L Lᵀ holds the units' values at the centres.

  Vector features_, work_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_NETWORK_H_
