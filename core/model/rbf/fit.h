// Fits the successor of an RbfNetwork to stored steps, a slice of the work at a time.

#ifndef WARY_CORE_MODEL_RBF_FIT_H_
#define WARY_CORE_MODEL_RBF_FIT_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/model/rbf/inputs.h"
#include "core/model/rbf/network.h"

namespace wary {

// A row for each step. The variance of an output's noise is `variances` × its scale².
struct RbfRows {
  Eigen::Ref<const Matrix> inputs, targets;
  Eigen::Ref<const Vector> variances;
};

// Bayesian weighted regression of y = f(e) + noise. Centres are rows of the data, taken greedily
// where the earlier ones explain least (a pivoted Cholesky factorisation), until what is left is
// small beside the noise. So the units go where the plant goes, and a smooth plant needs few.
//
// A planner would exploit any curve that is only chance. So the network's mean is that of the
// affine part alone, but for the probability that the units add something that is clear of chance.
// Its variance is that with the units.
//
// A fit of N rows and M units takes about N M² + M³ multiplications. Rows may be added or replaced
// between its slices. Allocates only on construction.
class RbfFit {
 public:
  RbfFit(const RbfInputs& inputs, Index outputs, Index max_units);

  // Takes the prior from `network`. `log_scales` holds the logarithm of each signal's length scale,
  // then of the amplitude. `affine_scale` is the scale of an output whose prior that is exactly.
  void Begin(const RbfNetwork& network, VectorView log_scales, VectorView scales,
             double affine_scale, Index most_units);
  const Vector& scales() const { return draft_.scales(); }

  // Whether Finish() is all that is left.
  bool gathered(const RbfRows& rows) const { return chosen_ && next_row_ >= rows.inputs.rows(); }
  // Returns about how many multiplications it took.
  double Advance(const RbfRows& rows);
  // The row is new.
  void Notice(const RbfRows& rows, Index row);
  // Replaces the network, unless the result is not finite. If there are inputs at `rest`, each mean
  // is moved to 0 there, by the probability that it is so. The odds start even.
  bool Finish(const Vector* rest, RbfNetwork& network);

  void Transfer(Archive& archive);

 private:
  // Picks a few centres from an even sample of the rows.
  double ChooseCentres(const RbfRows& rows);
  // Adds rows to the normal equations.
  double Gather(const RbfRows& rows, Index first, Index count);
  void PresumeZero(const Vector& rest, Eigen::Ref<Matrix> means);

  const RbfInputs& inputs_;

  // Until Finish(), its information_ and whitened_ hold the two sides of the normal equations.
  RbfNetwork draft_;
  Index most_units_ = 0;
  Index round_ = 0;
  bool chosen_ = false;
  Index next_row_ = 0;

  Matrix candidates_, features_, columns_, distances_;
  Vector precisions_, unexplained_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_FIT_H_
