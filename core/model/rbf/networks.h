// The mean of a nonlinear plant's forward model: its networks, and their refitting to stored steps.

#ifndef WARY_CORE_MODEL_RBF_NETWORKS_H_
#define WARY_CORE_MODEL_RBF_NETWORKS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/evidence/rbf_memory.h"
#include "core/model/rbf/fit.h"
#include "core/model/rbf/idle_states.h"
#include "core/model/rbf/inputs.h"
#include "core/model/rbf/network.h"
#include "core/model/rbf/review.h"
#include "core/model/rbf/scales.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// The limits of a plant's model. On a small plant each state's change has a network of its own,
// since each depends on other signals. A larger one needs many more units, which all then share.
struct RbfSize {
  explicit RbfSize(const Problem& problem);

  bool small;
  Index outputs, units, steps;
};

// Each new step refines the weights at once. Meanwhile the networks take turns at being fitted
// again, with new centres, and reviewed, which moves their length scales. That work is spread over
// the steps. Keeps references to its arguments. Allocates only on construction.
class RbfNetworks {
 public:
  RbfNetworks(const Problem& problem, const RbfInputs& inputs, RbfMemory& memory, IdleStates& idle);

  // Calls visit(network, the first state that it predicts) for each.
  template <typename Visit>
  void ForEach(Visit visit) {
    for (Index k = 0; k < std::ssize(networks_); ++k) visit(networks_[k], k * size_.outputs);
  }
  // The largest change of each state in one step.
  const Vector& motion() const { return motion_; }
  // The variance below which a state's noise is never taken to be.
  double LeastVariance(Index state) const;

  // Takes in a new row of the memory.
  void Add(Index row);
  // Spends this share of a step's budget.
  void Refit(double effort);
  // The memory or the priors changed. Starts the fits again, and gives them a head start.
  void Restart();
  // Sets the prior's mean to these slopes of the states' changes in the inputs.
  void Guess(MatrixView slopes);
  // Sets it to the tangent at these inputs, and forgets all else.
  void KeepTangent(const Vector& inputs);

  std::int64_t TakeUndone() { return std::exchange(undone_, 0); }

  void Save(Record::Radial& saved);
  // Fits each network at once. The memory's variances are the saved ones.
  void Load(const Record::Radial& saved);
  void Transfer(Archive& archive);

 private:
  enum class Phase : std::uint8_t { kDue, kFitting, kReviewing };

  Index first_state() const { return turn_ * size_.outputs; }
  RbfRows Rows() {
    return {shaken_.topRows(memory_.size()),
            memory_.changes().middleCols(first_state(), size_.outputs),
            variances_.head(memory_.size())};
  }
  // Does the next slice of work, and returns about how many multiplications it took.
  double Advance();
  // Sets the memory's variances for this state, from the given row on.
  void WeighSteps(Index state, Index first, Index count);
  // Takes the weight from the stored steps that ended at an end of this input's range, if that acts
  // as a stop.
  void DistrustStops(Index state, Index input);
  // Sets output_scales_, and returns the scale of the outputs that are clearest of their noise.
  double ChooseScales();
  void BeginFit(double affine_scale);
  // Gives a row the variances that one network can take, in proportion to its outputs' scales², and
  // returns their ratio to those.
  double ShareVariance(Index row, Index first_state, const Vector& scales);
  // Sets a row of shaken_.
  void Shake(Index row);
  void FinishFit();
  double Review();
  // Whether the errors in this state still follow this input, by more than chance explains.
  bool LeavesACurve(Index state, Index input);

  const Problem& problem_;
  const RbfInputs& inputs_;
  RbfMemory& memory_;
  IdleStates& idle_;
  RbfSize size_;
  std::vector<RbfNetwork> networks_;
  std::vector<RbfScales> scales_;
  Vector affine_deviation_, motion_;
  double credit_ = 0;  // Multiplications that may still be spent.
  Index turn_ = 0;
  Phase phase_ = Phase::kDue;
  RbfFit fit_;
  RbfReview review_;
  Vector variances_;    // Of each row, for the network whose turn it is.
  Vector usual_noise_;  // Each output's deviation, when that turn began.
  Matrix shaken_;

  std::int64_t undone_ = 0;
  Vector first_setpoint_;  // The origin of the Problem's coordinates.
  Vector output_scales_, targets_, point_, held_deviation_;
  Matrix affine_mean_;
};

}  // namespace wary

#endif  // WARY_CORE_MODEL_RBF_NETWORKS_H_
