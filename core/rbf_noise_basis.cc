#include "core/rbf_noise_basis.h"

#include <cmath>

namespace wary {
namespace {

constexpr double kSharpness = 4;  // 1 / width², in half ranges.
constexpr double kSignWidth = 0.04;
constexpr Index kSmallPlantStates = 2;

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
    units_.push_back({k, middle - 0.5});
    units_.push_back({k, middle + 0.5});
  }
  for (Index k = first_action; k < inputs_; ++k) signs_.push_back(k);
  if (problem.states() > kSmallPlantStates) return;
  const Index state_units = std::ssize(units_);
  for (Index k = first_action; k < inputs_; ++k) {
    units_.push_back({k, 0});
    for (Index unit = 0; unit < state_units; ++unit) products_.push_back({unit, k});
  }
}

void RbfNoiseBasis::Features(VectorView inputs, Vector& features) const {
  features.tail(1 + inputs_) << 1, inputs;
  Index at = 0;
  for (const Unit& unit : units_) {
    const double offset = inputs(unit.input) - unit.centre;
    features(at++) = std::exp(-kSharpness / 2 * offset * offset);
  }
  for (const Product& product : products_) {
    features(at++) = features(product.feature) * inputs(product.input);
  }
  for (const Index k : signs_) {
    features(at++) = inputs(k) / std::sqrt(inputs(k) * inputs(k) + kSignWidth * kSignWidth);
  }
}

void RbfNoiseBasis::Jacobian(VectorView inputs, const Vector& features, Matrix& jacobian) const {
  jacobian.setZero();
  jacobian.bottomRows(inputs_).setIdentity();
  Index at = 0;
  for (const Unit& unit : units_) {
    jacobian(at, unit.input) = kSharpness * (unit.centre - inputs(unit.input)) * features(at);
    ++at;
  }
  for (const Product& product : products_) {
    jacobian.row(at) = jacobian.row(product.feature) * inputs(product.input);
    jacobian(at++, product.input) = features(product.feature);
  }
  for (const Index k : signs_) {
    const double square = inputs(k) * inputs(k) + kSignWidth * kSignWidth;
    jacobian(at++, k) = kSignWidth * kSignWidth / (square * std::sqrt(square));
  }
}

}  // namespace wary
