#include "core/policy/linear_design.h"

#include <cmath>

#include "core/linalg/product.h"

namespace wary {
namespace {

// The stage holds all costs, those of the errors included.
Problem WithoutCosts(Index states, Index actions) {
  Problem posed;
  posed.period = Vector::Zero(states);
  posed.cost = Cost(Matrix::Zero(states, states), Matrix::Zero(actions, actions), posed.period);
  posed.method = Method::kConventional;
  return posed;
}

}  // namespace

LinearDesign::LinearDesign(Index states, Index actions)
    : posed_(WithoutCosts(states, actions)),
      targets_(posed_),
      doubler_(states, actions),
      local_(states, actions, 0, 0),
      next_(states),
      target_(next_),
      actor_(states, actions, 0),
      still_(Vector::Zero(actions)),
      below_(Vector::Constant(actions, -HUGE_VAL)),
      above_(-below_) {}

const Matrix& LinearDesign::Critic(const Matrix& jacobian, const Matrix& stage, double discount,
                                   int doublings) {
  posed_.discount = discount;
  local_.jacobian = jacobian;
  next_.slope = doubler_.Critic(jacobian, stage, discount, doublings);
  return next_.slope;
}

bool LinearDesign::Finish(const Matrix& stage) {
  targets_.Expand(local_, still_, next_, next_.slope);
  targets_.AddToHessian(stage);
  targets_.ActorTarget(below_, above_, actor_);
  targets_.CriticTarget(actor_, target_);
  return actor_.gain.allFinite() && target_.slope.allFinite();
}

void AddForm(MatrixView map, MatrixView form, Matrix& scratch, Matrix& result) {
  auto weighted = scratch.leftCols(map.rows());
  SetProduct(map.transpose(), form, weighted);
  AddProduct(weighted, map, result);
}

}  // namespace wary
