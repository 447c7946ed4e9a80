#include "core/policy/regulator/cost_moments.h"

#include "core/linalg/fixed_size.h"

namespace wary {

CostMoments::CostMoments(const LocalModel& shape)
    : offset(shape.point), next_(shape.mean), costate_(shape.mean), factors_(shape.noise.factors) {}

void CostMoments::At(const Vector& deviation, const LocalModel& model, const Matrix& slope,
                     const Matrix& gain) {
  offset.head(deviation.size()) = deviation;
  SetProduct(gain, deviation, offset.tail(gain.rows()));
  SetProduct(model.jacobian, offset, next_);
  SetProduct(slope, next_, costate_);
  SetProduct(model.noise.jacobians, offset, Eigen::Map<Vector>(factors_.data(), factors_.size()));
  factors_ += model.noise.factors;

  WithRows(deviation.size(), [&](auto size) {
    const auto form = [&](const Matrix& matrix, const double* vector)
                          __attribute__((always_inline)) {
                            return Times(size, matrix.data(), vector).dot(size.At(vector));
                          };
    value = form(slope, deviation.data()) / 2;
    additive = size.All(slope).cwiseProduct(size.All(model.additive_covariance)).sum() / 2;
    variance = form(model.additive_covariance, costate_.data());
    multiplicative = 0;
    for (Index k = 0; k < factors_.cols(); ++k) {
      multiplicative += form(slope, &factors_(0, k)) / 2;
      const double spread = size.At(factors_.data(), k).dot(size.At(costate_.data()));
      variance += spread * spread;
    }
    // A Gaussian's square has twice its squared mean as its variance.
    variance += 2 * multiplicative * multiplicative;
  });
}

}  // namespace wary
