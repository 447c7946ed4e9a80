#include "core/policy/lookahead/affine_outlook.h"

#include <algorithm>
#include <cmath>

#include "core/linalg/product.h"
#include "core/policy/lookahead/tuning.h"

namespace wary {

AffineOutlook::AffineOutlook(const Problem& problem, Index noise_terms)
    : problem_(problem),
      here_(problem.states(), problem.actions(), noise_terms, problem.actions(),
            problem.disturbances()),
      targets_(problem),
      next_(problem.states()),
      prediction_(problem.states()),
      offset_(problem.states() + problem.actions()),
      change_(problem.states()) {}

bool AffineOutlook::NearlyLinear(const Vector& state, const Vector& last_action,
                                 const Tangent& tangent, Predictor& predictor) {
  const LocalModel& model = tangent.model;
  const Index n = problem_.states();
  offset_ << state, last_action;
  offset_ -= model.point;
  problem_.Wrap(offset_.head(n));
  change_.noalias() =
      model.mean - model.point.head(n) + model.jacobian.lazyProduct(offset_) - offset_.head(n);
  for (Index k = 0; k < problem_.disturbances(); ++k) {
    change_ += (problem_.disturbance(k) - model.disturbance(k)) * model.by_disturbance.col(k);
  }
  predictor.Predict(state, last_action, prediction_);
  // A curve that is small beside what the regulator would ask of the actions cannot defeat it,
  // whereas a plan that ignores their rates can run away.
  const Index m = problem_.actions();
  const auto effect = [&] {
    return model.jacobian.rightCols(m).lazyProduct(offset_.tail(m)).norm();
  };
  double scale = std::max(change_.norm(), effect());
  offset_.tail(m).noalias() = tangent.gain.lazyProduct(offset_.head(n));
  offset_.tail(m) = offset_.tail(m)
                        .cwiseMax(problem_.action_min - model.point.tail(m))
                        .cwiseMin(problem_.action_max - model.point.tail(m));
  scale = std::max(scale, effect());
  return (prediction_.mean - state - change_).norm() <=
         kNonlinearity * scale + std::sqrt(prediction_.noise_covariance.trace());
}

void AffineOutlook::Describe(const Vector& state, const Vector& last_action, const Tangent& tangent,
                             Model* curved, Outlook& outlook) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  outlook.origin = tangent.steady_point;
  outlook.state << state, last_action;
  outlook.state -= outlook.origin;
  problem_.Wrap(outlook.state.head(n));
  outlook.pressure = tangent.pressure;
  if (curved != nullptr) {
    here_.point << state, last_action;
    curved->Linearise(here_);
    offset_ = -outlook.state;
  } else {
    offset_ = outlook.origin - tangent.model.point;
    problem_.Wrap(offset_.head(n));
  }

  const LocalModel& model = curved != nullptr ? here_ : tangent.model;
  SetProduct(model.jacobian, offset_, outlook.drift);
  outlook.drift += model.mean - model.point.head(n) - offset_.head(n);
  if (curved == nullptr) outlook.drift += tangent.bias;
  outlook.disturbance = model.disturbance;
  outlook.changed = outlook.changed || outlook.jacobian.topLeftCorner(n, n + m) != model.jacobian ||
                    outlook.gain.leftCols(n) != tangent.gain ||
                    outlook.curvature != tangent.curvature;
  if (outlook.changed) DescribeLaw(model, tangent, outlook);
}

void AffineOutlook::DescribeLaw(const LocalModel& model, const Tangent& tangent, Outlook& outlook) {
  const Index n = problem_.states();
  const Index m = problem_.actions();
  outlook.action_offset.middleCols(n, m).setIdentity();
  outlook.action_offset.rightCols(m).setIdentity();
  outlook.jacobian.topRows(n) << model.jacobian, model.jacobian.rightCols(m);
  outlook.jacobian.bottomRows(m) = outlook.action_offset;
  outlook.input.setIdentity();
  outlook.by_disturbance.topRows(n) = model.by_disturbance;
  outlook.gain << tangent.gain, -Matrix::Identity(m, m);
  outlook.curvature = tangent.curvature;
  SetProduct(tangent.slope, model.by_disturbance, outlook.disturbance_costate.topRows(n));
  outlook.discount = problem_.discount * tangent.extra_discount;
  if (outlook.own_law) PriceErrors(model, tangent, outlook);
}

void AffineOutlook::PriceErrors(const LocalModel& model, const Tangent& tangent, Outlook& outlook) {
  const Index size = outlook.size();
  const Index m = problem_.actions();
  next_.slope = tangent.extra_discount * tangent.slope;
  targets_.Expand(model, problem_.cost.free_action, next_, next_.slope);
  // The action is the last one and its change.
  Matrix& caution = outlook.caution;
  caution.topLeftCorner(size, size) =
      targets_.noise_cost().hessian + targets_.ignorance_cost().hessian;
  caution.topRightCorner(size, m) = caution.block(0, size - m, size, m);
  caution.bottomRows(m) = caution.middleRows(size - m, m);
  for (Index j = 0; j < m; ++j) {
    caution(size + j, size + j) += 2 * problem_.cost.move_weights[j].value_or(0);
  }
}

}  // namespace wary
