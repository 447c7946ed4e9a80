// Sweeps a model's stored steps through its error model, a batch at a time and within one budget.

#ifndef WARY_CORE_MODEL_NOISE_REFIT_H_
#define WARY_CORE_MODEL_NOISE_REFIT_H_

#include <cstdint>
#include <utility>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/linalg/batch.h"
#include "core/model/noise/error_model.h"

namespace wary {

// A row for each step. Rows from `count` on start as zeros, and must stay so.
struct RefitBatch {
  Index first;  // The place in the store where the batch starts.
  Index count;
  Batch features;
  Batch noises;  // The error model's variances.
  Batch residuals;
  BatchColumn freedom;  // The share of the noise that the forward model has not fitted away.
};

class StoredSteps {
 public:
  virtual ~StoredSteps() = default;

  // The number of places in the store.
  virtual Index stored() const = 0;
  // Sets the count and the features. Returns the place after the batch.
  virtual Index Read(RefitBatch& batch) = 0;
  // Given the noises as well, sets the residuals and the freedom.
  virtual void Explain(RefitBatch& batch, Workspace work) = 0;
  // Follows each step of the error model.
  virtual void Swept() {}
};

// Keeps references to both. Allocates only on construction.
class NoiseRefit {
 public:
  // `workspace` is the number of columns that Explain() takes.
  NoiseRefit(ErrorModel& model, StoredSteps& steps, Index workspace);

  // Spends one real step's budget. A fit to `age` steps is off by about 1 / √age, and the steps
  // swept fall likewise: more are while the sweeps still gain, up to one whole sweep.
  void Spend(double age);
  // Runs until this many sweeps have ended.
  void Sweep(Index sweeps);
  // Sweeps until the noise has about settled, in a time that is bounded for a large plant.
  void Converge();
  // Starts again, after steps were dropped, with the present noise as a prior.
  void Restart();

  // As Model::TakeUndone().
  std::int64_t TakeUndone() { return std::exchange(undone_, 0); }

  void Transfer(Archive& archive);

 private:
  // Returns whether the batch ended a sweep.
  bool Advance();
  void AddBatch(Workspace work);

  ErrorModel& model_;
  StoredSteps& steps_;
  Index next_ = 0;
  double credit_ = 0;  // In batches.

  std::int64_t undone_ = 0;
  WorkspaceMemory memory_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_NOISE_REFIT_H_
