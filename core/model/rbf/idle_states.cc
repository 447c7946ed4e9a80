#include "core/model/rbf/idle_states.h"

#include "core/evidence/tuning.h"

namespace wary {
namespace {

// Units evaluated in a judgement, beyond which it takes a sample of the steps.
constexpr Index kMostJudgedUnits = 100'000;

}  // namespace

IdleStates::IdleStates(const Problem& problem, const RbfInputs& inputs)
    : problem_(problem),
      inputs_(inputs),
      moves_(Matrix::Ones(problem.states(), problem.states())),
      latest_(Vector::Zero(inputs.size())),
      point_(inputs.size()),
      effects_(problem.states()),
      weights_(problem.states()),
      sums_(problem.states()),
      squares_(problem.states()) {}

bool IdleStates::Matters(Index state) const {
  return problem_.cost.Weighs(state) || problem_.HasLimit(state) || problem_.period(state) > 0;
}

void IdleStates::Judge(Index first, RbfNetwork& network, RbfMemory& memory) {
  if (memory.size() == 0) return;
  Index youngest = 0;
  memory.ages().minCoeff(&youngest);
  latest_ = memory.inputs().row(youngest);
  Index suspects = 0;
  for (Index j = 0; j < problem_.states(); ++j) suspects += Matters(j) ? 0 : 1;
  const Index stride = 1 + suspects * memory.size() * network.units() / kMostJudgedUnits;
  const Index outputs = network.outputs();
  for (Index k = 0; k < inputs_.size() - problem_.actions(); ++k) {
    const Index j = inputs_.signal(k);
    auto moves = moves_.col(j).segment(first, outputs);
    moves.setConstant(Matters(j) ? 1 : 0);
    if (Matters(j)) continue;
    // What the fit would lose, in variances, if that state had stood still.
    auto effects = effects_.head(outputs);
    auto weights = weights_.head(outputs).setZero();
    auto sums = sums_.head(outputs).setZero();
    auto squares = squares_.head(outputs).setZero();
    for (Index row = 0; row < memory.size(); row += stride) {
      point_ = memory.inputs().row(row);
      network.Evaluate(point_);
      effects = network.mean();
      point_(k) = latest_(k);
      network.Evaluate(point_);
      effects -= network.mean().array();
      const auto variances = memory.variances().block(row, first, 1, outputs).transpose().array();
      weights += variances.inverse();
      sums += effects / variances;
      squares += effects.square() / variances;
    }
    const auto loss = static_cast<double>(stride) * (squares - sums.square() / weights);
    moves = (loss > kGrossSurprise).cast<double>();
    moves_(j, j) = 0;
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
