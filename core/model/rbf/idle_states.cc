#include "core/model/rbf/idle_states.h"

#include "core/evidence/tuning.h"

namespace wary {

IdleStates::IdleStates(const Problem& problem, const RbfInputs& inputs)
    : problem_(problem),
      inputs_(inputs),
      moves_(Matrix::Ones(problem.states(), problem.states())),
      latest_(Vector::Zero(inputs.size())),
      point_(inputs.size()) {}

void IdleStates::Judge(Index state, RbfNetwork& network, RbfMemory& memory, VectorView variances) {
  if (memory.size() == 0) return;
  Index youngest = 0;
  memory.ages().minCoeff(&youngest);
  latest_ = memory.inputs().row(youngest);
  for (Index k = 0; k < inputs_.size() - problem_.actions(); ++k) {
    const Index j = inputs_.signal(k);
    const bool matters = problem_.cost.Weighs(j) || problem_.HasLimit(j) || problem_.period(j) > 0;
    moves_(state, j) = matters ? 1 : 0;
    if (matters || j == state) continue;
    // What the fit would lose, in variances, if that state had stood still.
    double weight = 0;
    double sum = 0;
    double squares = 0;
    for (Index row = 0; row < memory.size(); ++row) {
      point_ = memory.inputs().row(row);
      double effect = network.Mean(point_);
      point_(k) = latest_(k);
      effect -= network.Mean(point_);
      weight += 1 / variances(row);
      sum += effect / variances(row);
      squares += effect * effect / variances(row);
    }
    moves_(state, j) = squares - sum * sum / weight > kGrossSurprise ? 1 : 0;
  }
}

void IdleStates::Hide(Vector& inputs) const {
  for (Index k = 0; k < inputs_.size() - problem_.actions(); ++k) {
    if (Has(inputs_.signal(k))) inputs(k) = latest_(k);
  }
}

void IdleStates::Hide(LocalModel& model) const {
  for (Index k = 0; k < inputs_.size() - problem_.actions(); ++k) {
    const Index j = inputs_.signal(k);
    if (!Has(j)) continue;
    for (Index i = 0; i < problem_.states(); ++i) {
      if (!Has(i)) model.jacobian(i, j) = 0;
    }
    model.noise.jacobians.col(j).setZero();
    if (model.ignorance.terms() == 0) continue;
    model.ignorance.jacobians.col(j).setZero();
    model.jacobian.row(j).setZero();
    model.mean(j) = latest_(k) * inputs_.radius(j);
  }
}

void IdleStates::Transfer(Archive& archive) {
  archive.Array("moves", moves_);
  archive.Array("latest", latest_);
}

}  // namespace wary
