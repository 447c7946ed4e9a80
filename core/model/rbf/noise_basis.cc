#include "core/model/rbf/noise_basis.h"

#include <cmath>

#include "core/model/rbf/tuning.h"

namespace wary {
namespace {

// In half ranges: the width of two units that span a range, and their distance from its middle.
constexpr double kNoiseUnitWidth = 0.5;

}  // namespace

RbfNoiseBasis::RbfNoiseBasis(const Problem& problem, const RbfInputs& inputs)
    : inputs_(inputs.size()) {
  const Index first_action = inputs_ - problem.actions();
  for (Index k = 0; k < first_action; ++k) {
    const Index i = inputs.signal(k);
    if (problem.period(i) > 0) {
      units_.push_back({k, 1});
      continue;
    }
    const double middle = (problem.state_min(i) + problem.state_max(i)) / 2 / inputs.radius(i);
    units_.push_back({k, middle - kNoiseUnitWidth});
    units_.push_back({k, middle + kNoiseUnitWidth});
  }
  for (Index k = first_action; k < inputs_; ++k) signs_.push_back(k);
  if (!problem.fits_a_grid()) return;
  const Index state_units = std::ssize(units_);
  for (Index k = first_action; k < inputs_; ++k) {
    units_.push_back({k, 0});
    for (Index unit = 0; unit < state_units; ++unit) products_.push_back({unit, k});
  }
}

void RbfNoiseBasis::Features(const Vector& inputs, Vector& features) const {
  Index at = 0;
  for (const Unit& unit : units_) {
    const double offset = (inputs(unit.input) - unit.centre) / kNoiseUnitWidth;
    features(at++) = std::exp(-offset * offset / 2) + kNoiseUnitPedestal;
  }
  for (const Product& product : products_) {
    features(at++) = features(product.feature) * inputs(product.input);
  }
  for (const Index k : signs_) {
    features(at++) = inputs(k) / std::sqrt(inputs(k) * inputs(k) + kSamePlace * kSamePlace);
  }
  features(at++) = 1;
  for (const double input : inputs) features(at++) = input;
}

// Each feature depends on one input or two.
void RbfNoiseBasis::Jacobian(const Vector& inputs, const Vector& features, const Matrix& terms,
                             Matrix& jacobian) const {
  const auto unit_slope = [&](Index feature) {
    const Unit& unit = units_[feature];
    return (unit.centre - inputs(unit.input)) / (kNoiseUnitWidth * kNoiseUnitWidth) *
           (features(feature) - kNoiseUnitPedestal);
  };
  jacobian = terms.rightCols(inputs_);
  Index at = 0;
  for (; at < std::ssize(units_); ++at)
    jacobian.col(units_[at].input) += unit_slope(at) * terms.col(at);
  for (const auto [feature, input] : products_) {
    jacobian.col(units_[feature].input) += unit_slope(feature) * inputs(input) * terms.col(at);
    jacobian.col(input) += features(feature) * terms.col(at++);
  }
  for (const Index k : signs_) {
    const double square = inputs(k) * inputs(k) + kSamePlace * kSamePlace;
    jacobian.col(k) += kSamePlace * kSamePlace / (square * std::sqrt(square)) * terms.col(at++);
  }
}

}  // namespace wary
