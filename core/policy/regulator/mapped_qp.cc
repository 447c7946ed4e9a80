#include "core/policy/regulator/mapped_qp.h"

#include <cmath>

#include "core/linalg/product.h"
#include "core/policy/guards.h"

namespace wary {

MappedQp::MappedQp(Index size)
    : solution_(size),
      mapped_(size),
      multipliers_(size),
      slack_(2 * size),
      no_force_(Vector::Zero(2 * size)),
      most_force_(2 * size),
      response_(size, size),
      dual_(2 * size, 2 * size),
      cholesky_(size),
      box_(2 * size) {}

const Vector& MappedQp::Solve(const Matrix& hessian, const Vector& gradient, MatrixView map,
                              VectorView offset, const Vector& lower, const Vector& upper) {
  const Index size = gradient.size();
  response_ = hessian;
  response_.diagonal() *= 1 + kRoundOff;
  cholesky_.compute(response_);
  solution_ = cholesky_.solve(-gradient);
  mapped_.noalias() = offset + map.lazyProduct(solution_);
  multipliers_.setZero();
  slack_ << mapped_ - lower, upper - mapped_;
  if (!(slack_.minCoeff() < 0)) return solution_;

  for (Index k = 0; k < 2 * size; ++k) {
    most_force_(k) = std::isfinite(slack_(k)) ? HUGE_VAL : 0;
    if (most_force_(k) == 0) slack_(k) = 0;
  }
  response_ = map.transpose();
  cholesky_.solveInPlace(response_);
  auto compliance = dual_.topLeftCorner(size, size);
  SetProduct(map, response_, compliance);
  dual_.bottomRightCorner(size, size) = compliance;
  dual_.topRightCorner(size, size) = dual_.bottomLeftCorner(size, size) = -compliance;
  dual_.diagonal().array() = dual_.diagonal().array() * (1 + kRoundOff) + kSlight / hessian.trace();
  const Vector& forces = box_.Solve(dual_, slack_, no_force_, most_force_);
  multipliers_ = forces.head(size) - forces.tail(size);
  solution_.noalias() += response_.lazyProduct(multipliers_);
  return solution_;
}

}  // namespace wary
