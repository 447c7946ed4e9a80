// Some outputs of the forward model: an affine function plus Gaussian units (eq. 8).

#ifndef WARY_CORE_MODEL_RBF_NETWORK_H_
#define WARY_CORE_MODEL_RBF_NETWORK_H_

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

//   f(e) = w₀ + wᵀe + Σₖ bₖ exp(−½ Σⱼ sⱼ² (eⱼ − cₖⱼ)²)
//
// The weights are Gaussian random variables. Their prior makes the units' sum stand for a Gaussian
// process, so the variance returns to the amplitude's square far from every centre. The outputs
// share the units and, once each is divided by its scale, the weights' covariance. So many outputs
// cost little more than one. Samples and spreads here are for a scale of 1.
//
// The whitened features ψ = (prior deviations × (1, e), amplitude × L⁻¹ activations) have weights
// whose prior is N(0, I). RbfFit writes the fields. Nothing allocates after construction.
class RbfNetwork {
 public:
  RbfNetwork(Index inputs, Index outputs, Index max_units);

  // Sets the prior of (w₀, w), whose mean has a row for each output, and forgets all else.
  void Reset(MatrixView affine_mean, VectorView affine_deviation);

  Index units() const { return units_; }
  Index outputs() const { return scales_.size(); }
  const Matrix& affine_mean() const { return affine_mean_; }
  const Vector& affine_deviation() const { return affine_deviation_; }
  const Vector& sharpness() const { return sharpness_; }
  const Vector& scales() const { return scales_; }
  double amplitude() const { return amplitude_; }  // 0 until it is fitted.

  // Finds mean() and sampled_variance() at these inputs.
  void Evaluate(const Vector& inputs);
  auto mean() const { return values_.head(outputs()); }
  // The mean square of a few functions that were drawn from the weights' errors. It is rough, but
  // smooth, and costs next to nothing where Variances() takes the square of the units.
  double sampled_variance() const {
    return values_.tail(samples()).squaredNorm() / static_cast<double>(samples());
  }
  // As Evaluate(), and finds the derivatives in the inputs too.
  void Differentiate(const Vector& inputs);
  auto jacobian() const { return slopes_.topRows(outputs()); }
  auto sampled_variance_gradient() const {
    return 2 / static_cast<double>(samples()) *
           values_.tail(samples()).transpose().lazyProduct(slopes_.bottomRows(samples()));
  }

  // Of each output's mean, in its own units.
  void Variances(const Vector& inputs, Eigen::Ref<Vector> variances);
  // R, where R Rᵀ is the covariance that the weights give to (f, ∂f/∂e). The caller may spoil it.
  Eigen::Ref<Matrix> TangentSpread(const Vector& inputs);

  // Moves the weights as one more step of this variance would have in the fit.
  void Refine(const Vector& inputs, VectorView targets, double variance);

  void Transfer(Archive& archive);

 private:
  friend class RbfFit;
  friend class RbfReview;

  Index affine() const { return centres_.cols() + 1; }
  Index columns() const { return affine() + units_; }
  Index samples() const { return values_.size() - outputs(); }
  auto unit_factor() { return unit_factor_.topLeftCorner(units_, units_); }
  auto information() { return information_.topLeftCorner(columns(), columns()); }

  // Writes φ(e) to features_: 1, the inputs, then the units.
  void Activate(const Vector& inputs);
  // Writes each unit's activation for each row of inputs.
  void Activate(MatrixView inputs, Eigen::Ref<Matrix> activations);
  // Writes ψ to work_. Returns the variance of the part of the process that no unit spans.
  double Whiten(const Vector& inputs);
  // Turns rows of φ into rows of ψ.
  void WhitenRows(Eigen::Ref<Matrix> rows);
  // Writes ψ for each row of inputs, and the targets' distances from their prior means, in scales.
  void Whiten(MatrixView inputs, MatrixView targets, Eigen::Ref<Matrix> features,
              Eigen::Ref<Matrix> distances);
  // Turns rows of weights of ψ into weights of φ.
  void UnwhitenRows(Eigen::Ref<Matrix> rows);

  Matrix affine_mean_;
  Vector affine_deviation_;
  Vector prior_;  // That deviation for a scale of 1.
  Vector scales_;
  Index units_ = 0;
  Matrix centres_;    // A row per unit.
  Vector sharpness_;  // s, the inverse of each input's length scale.
  double amplitude_ = 0;
  Matrix unit_factor_;  // Lower triangular L, where L Lᵀ holds the units' values at the centres.
  Matrix information_;  // Lower triangular F, where F Fᵀ is the precision of the weights of ψ.
  Matrix whitened_;     // Their mean, a row per output.
  Vector curved_;       // The probability that each output needs the units.
  Matrix weights_;      // Of φ: a row for each output's mean, then for each sample.

  Vector values_, features_, work_, point_, errors_;
  Matrix slopes_, unit_slopes_, root_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_NETWORK_H_
