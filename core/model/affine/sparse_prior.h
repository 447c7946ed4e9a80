// Chooses the forward model's prior from its own evidence.
//
// Most weights of a real plant are zero, and most stay as they were when the plant changes. So each
// weight is taken either to equal its prior mean or to differ from it widely, and the share that
// differ is learned. Weights that the data cannot tell from their mean are pulled to it; on a dense
// plant the share goes to one and nothing is pulled.

#ifndef WARY_CORE_MODEL_AFFINE_SPARSE_PRIOR_H_
#define WARY_CORE_MODEL_AFFINE_SPARSE_PRIOR_H_

#include "core/algebra.h"
#include "core/archive.h"
#include "core/linalg/batch.h"
#include "core/model/affine/forward_model.h"
#include "core/record.h"

namespace wary {

// For a forward model on an AffineBasis. Keeps a reference to it. Allocates only on construction.
class SparsePrior {
 public:
  // Resets the model to the prior of an unknown plant.
  explicit SparsePrior(ForwardModel& model);

  // Resets the model to the given weights, held loosely.
  void Guess(MatrixView weights);

  // Resets the model to its present weights, each held until new evidence contradicts it.
  void Hold();

  // Revises the prior variances. Call once per refit, just before it finishes and takes them up.
  // Until `maturity` nears 1, too little is known to call a weight of an unknown plant zero.
  void Update(double maturity);

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  static constexpr double kEvenOdds = 0.5;

  // The variance of an unknown plant's weights on this feature.
  double Unknown(Index feature) const;
  void FindMarginals();
  // Revises one weight's variance, if `share` of such weights differ from their mean. Returns the
  // probability that this one does.
  double Revise(Index i, Index j, double share);

  ForwardModel& model_;
  Matrix narrow_;  // The variance of a weight that "equals" its mean.
  double share_ = kEvenOdds;

  Matrix marginal_;
  WorkspaceMemory memory_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_AFFINE_SPARSE_PRIOR_H_
