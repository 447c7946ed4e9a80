#include "core/policy/doubling.h"

#include <cmath>

#include "core/linalg/product.h"
#include "core/policy/guards.h"

namespace wary {

Doubler::Doubler(Index states, Index actions)
    : loop_(states, states),
      reach_(states, states),
      slope_(states, states),
      square_(states, states),
      other_(states, states),
      solved_(states, states),
      gain_(actions, states),
      weighted_(actions, states),
      whole_(states + actions, states),
      state_lu_(states),
      action_lu_(actions) {}

void Doubler::Close(const Matrix& jacobian, const Matrix& hessian, const Matrix& gain) {
  const Index n = gain.cols();
  const Index m = gain.rows();
  loop_ = jacobian.leftCols(n);
  AddProduct(jacobian.rightCols(m), gain, loop_);
  whole_ = hessian.leftCols(n);
  AddProduct(hessian.rightCols(m), gain, whole_);
  slope_ = whole_.topRows(n);
  AddProduct(gain.transpose(), whole_.bottomRows(m), slope_);
}

const Matrix& Doubler::Critic(const Matrix& jacobian, const Matrix& hessian, double discount,
                              int doublings) {
  const Index n = gain_.cols();
  const Index m = gain_.rows();
  // Measuring the action from the one that is best for a single step removes the cross term.
  action_lu_.compute(hessian.bottomRightCorner(m, m));
  weighted_ = -hessian.bottomLeftCorner(m, n);
  gain_ = action_lu_.solve(weighted_);
  Close(jacobian, hessian, gain_);
  loop_ *= std::sqrt(discount);
  weighted_ = discount * jacobian.rightCols(m).transpose();
  gain_ = action_lu_.solve(weighted_);
  SetProduct(jacobian.rightCols(m), gain_, reach_);

  // Once the loop has died away, further steps add nothing.
  for (int round = 0; round < doublings && !(loop_.lpNorm<1>() < kRoundOff); ++round) {
    square_.setIdentity();
    AddProduct(reach_, slope_, square_);
    state_lu_.compute(square_);
    solved_ = state_lu_.solve(reach_);
    SetProduct(loop_, solved_, square_);
    AddProduct(square_, loop_.transpose(), reach_);
    solved_ = state_lu_.solve(loop_);
    SetProduct(slope_, solved_, square_);
    other_ = loop_.transpose();
    AddProduct(other_, square_, slope_);
    SetProduct(loop_, solved_, square_);
    loop_.swap(square_);
  }
  other_ = (slope_ + slope_.transpose()) / 2;
  return other_;
}

const Matrix& Doubler::Cost(const Matrix& jacobian, const Matrix& hessian, const Matrix& gain,
                            int doublings) {
  Close(jacobian, hessian, gain);
  for (int round = 0; round < doublings; ++round) {
    SetProduct(slope_, loop_, square_);
    other_ = loop_.transpose();
    AddProduct(other_, square_, slope_);
    SetProduct(loop_, loop_, square_);
    loop_.swap(square_);
  }
  return slope_;
}

}  // namespace wary
