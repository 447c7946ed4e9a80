// Goes through the steps that an RbfNetwork was fitted to, a batch at a time, for each one's error
// and for the slope of the evidence.

#ifndef WARY_CORE_MODEL_RBF_REVIEW_H_
#define WARY_CORE_MODEL_RBF_REVIEW_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/linalg/batch.h"
#include "core/model/rbf/fit.h"
#include "core/model/rbf/inputs.h"
#include "core/model/rbf/network.h"

namespace wary {

// N rows and M units take about 2 (N + M) M² multiplications. Allocates only on construction.
class RbfReview {
 public:
  RbfReview(const RbfInputs& inputs, Index outputs, Index max_units);

  void Begin();
  bool done(const RbfNetwork& network) const { return next_centre_ >= network.units(); }
  // Returns about how many multiplications it took.
  double Advance(const RbfRows& rows, RbfNetwork& network);

  // These describe the rows of the latest Advance(), of which there may be none.
  Index first() const { return next_row_ - count_; }
  Index count() const { return count_; }
  // In scales, by the network with its units.
  auto errors() const { return errors_.topRows(count_); }
  // The share of each row's prediction that comes from its own target, from 0 to 1.
  auto leverages() const { return leverages_.head(count_); }

  // Once done(): the gradient of log p(targets) in RbfFit's log_scales, with the centres held
  // still.
  const Vector& evidence_gradient() const { return gradient_; }

  // Only between Begin() and done().
  void Transfer(Archive& archive, const RbfNetwork& network);

 private:
  void AddRows(const RbfRows& rows, RbfNetwork& network);
  void AddCentres(Index first, Index count, RbfNetwork& network);
  // Adds what follows from the evidence's derivative in the whitened units at these inputs.
  void Pull(MatrixView inputs, Eigen::Ref<Matrix> derivative, RbfNetwork& network);

  const RbfInputs& inputs_;
  Index next_row_ = 0, next_centre_ = 0;
  Vector gradient_;

  Index count_ = 0;
  Matrix features_, work_, errors_, weighted_, powers_, moments_;
  Vector leverages_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_REVIEW_H_
