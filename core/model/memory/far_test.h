// Scores each bank's model many steps ahead. The evidence judges one step, in which the sensor's
// noise hides a slow store of heat. A plan that moves its actions to cheaper times lives on that.

#ifndef WARY_CORE_MODEL_MEMORY_FAR_TEST_H_
#define WARY_CORE_MODEL_MEMORY_FAR_TEST_H_

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "core/linalg/product.h"
#include "core/model/memory/bank.h"
#include "core/model/memory/selection.h"
#include "core/model/memory/tuning.h"

namespace wary {

// Each model runs on by itself under the real actions, for spells of kFarAhead steps. Keeps a
// reference to the Problem. Allocates only on construction.
class FarTest {
 public:
  FarTest(const Problem& problem, const BankShape& shape, Index banks)
      : problem_(problem),
        weights_(banks, Matrix(shape.states, shape.size())),
        pasts_(banks, Past(shape, 1)),
        squares_(Vector::Zero(banks)),
        scores_(squares_),
        reading_(shape.states) {}

  bool running() const { return running_; }
  // Whether enough spells have ended to go by.
  bool decides() const { return spells_ >= kLeastFarSpells; }
  // The lower the better.
  double score(Index bank) const { return scores_(bank); }

  // Every bank needs a model before the next Add().
  void Enter(Index bank, const MemoryFit& fit) {
    weights_[bank] = fit.weights.rightCols(weights_[bank].cols());
    running_ = true;
  }

  void Stop() {
    running_ = false;
    step_ = spells_ = 0;
    scores_.setZero();
  }

  // Before the banks take the same sample.
  void Add(const Sample& sample, std::span<const Bank> banks) {
    if (step_ == 0) squares_.setZero();
    for (Index k = 0; k < squares_.size(); ++k) {
      Past& past = pasts_[k];
      if (step_ == 0) past = banks[k].past();
      reading_ = past.reading();
      AddProduct(weights_[k], past.filters(), reading_);
      past.See(reading_);
      past.Sense(sample.disturbance);
      past.Act(sample.sent);
      reading_ -= sample.reading;
      problem_.Wrap(reading_);
      squares_(k) += sample.weight * problem_.cost.OfDeviation(reading_);
    }
    step_ = sample.restart ? 0 : step_ + 1;
    if (step_ < kFarAhead) return;
    step_ = 0;
    if (!(squares_.minCoeff() > 0) || !squares_.allFinite()) return;
    // In logarithms, so that a spell with a load in it counts no more than another.
    spells_ = std::min(spells_ + 1, kFarSpells);
    scores_ += (squares_.array().log().matrix() - scores_) / static_cast<double>(spells_);
  }

  void Transfer(Archive& archive, std::span<const Bank> banks) {
    archive.Count("running", running_, true);
    if (!running_) return;
    archive.Count("step", step_, kFarAhead);
    archive.Count("spells", spells_, kFarSpells);
    archive.Array("squares", squares_);
    archive.Array("scores", scores_);
    for (Index k = 0; k < squares_.size(); ++k) {
      archive.Array("weights" + std::to_string(k), weights_[k]);
      if (step_ == 0) continue;
      if (pasts_[k].time() != banks[k].past().time()) pasts_[k] = banks[k].past();
      archive.Part("past" + std::to_string(k), pasts_[k]);
    }
  }

 private:
  const Problem& problem_;
  std::vector<Matrix> weights_;
  std::vector<Past> pasts_;
  Vector squares_, scores_, reading_;
  bool running_ = false;
  Index step_ = 0, spells_ = 0;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_MEMORY_FAR_TEST_H_
