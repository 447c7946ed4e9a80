// Fits an RbfNetwork to stored steps: its centres, its weights, and the slope of the evidence.

#ifndef WARY_CORE_MODEL_RBF_FIT_H_
#define WARY_CORE_MODEL_RBF_FIT_H_

#include <vector>

#include "core/algebra.h"
#include "core/model/rbf/inputs.h"
#include "core/model/rbf/network.h"

namespace wary {

// Bayesian weighted regression of y = f(e) + noise. Centres are rows of the data, taken greedily
// where the earlier ones explain least (a pivoted Cholesky factorisation), until what is left is
// small beside the noise. So the units go where the plant goes, and a smooth plant needs few.
//
// A planner would exploit any curve that is only chance. So the network's mean is that of the
// affine part alone, but for the probability that the units add something that is clear of chance.
// Its variance, and all that describes the fit here, are those with the units.
//
// Holds scratch only. A fit of N rows and M units takes about 3 N M² multiplications, and
// allocates nothing.
class RbfFit {
 public:
  RbfFit(const RbfInputs& inputs, Index max_rows, Index max_units);

  // `log_scales` holds the logarithm of each signal's length scale, then of the amplitude.
  // `variances` are those of each row's noise. Returns false, leaving the network alone, if the
  // result is not finite.
  bool Fit(MatrixView inputs, VectorView targets, VectorView variances, VectorView log_scales,
           RbfNetwork& network);

  // The rest describe the latest fit.

  // Moves the mean to f = 0 at these inputs, by the probability that it is so. The odds start even.
  void PresumeZero(const Vector& inputs, RbfNetwork& network);
  // Each row's error, in deviations of its noise.
  auto errors() const { return basis_.col(columns()).head(rows_); }
  // The share of each row's prediction that comes from its own target, from 0 to 1.
  auto leverages() const { return leverages_.head(rows_); }
  // The gradient of log p(targets) in log_scales, with the centres held still.
  void EvidenceGradient(MatrixView inputs, const RbfNetwork& network, Eigen::Ref<Vector> gradient);

 private:
  Index affine() const { return inputs_.size() + 1; }
  Index columns() const { return affine() + units_; }

  void ChooseCentres(MatrixView inputs, VectorView variances);
  void Orthogonalise();
  void Export(MatrixView inputs, RbfNetwork& network);

  const RbfInputs& inputs_;

  Index rows_ = 0;
  Index units_ = 0;
  double amplitude_ = 0;
  double curved_ = 0;  // The probability that the units are needed.
  Vector sharpness_;
  Vector affine_weights_, weights_;  // Without the units, and with them.
  std::vector<Index> centres_;       // The row at which each unit sits.
  Matrix activations_;               // Of each unit at each row.
  Matrix unit_factor_, inverse_factor_, at_centres_;
  // First the weighted features, whitened so that their prior is N(0, I), above an identity, with
  // the targets as a last column. Then the Q of that matrix's QR factorisation, whose lower block
  // is R⁻¹, with the errors above minus the whitened weights as the last column.
  Matrix basis_;
  Vector root_weights_, leverages_, unexplained_, pull_, work_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_FIT_H_
