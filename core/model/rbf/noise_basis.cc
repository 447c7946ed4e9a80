#include "core/model/rbf/noise_basis.h"

#include <cmath>

#include "core/linalg/gaussian_kernels.h"
#include "core/linalg/strips.h"

namespace wary {
namespace {

constexpr double kSharpness = 4;  // 1 / width², in half ranges.
// Each unit stands on this. One that was next to 0 at every step so far could take any weight, and
// then say that the rest of the region is too noisy ever to enter.
constexpr double kPedestal = 0.1;
constexpr double kSignWidth = 0.04;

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
  if (problem.states() > kMaxGridStates) return;
  const Index state_units = std::ssize(units_);
  for (Index k = first_action; k < inputs_; ++k) {
    units_.push_back({k, 0});
    for (Index unit = 0; unit < state_units; ++unit) products_.push_back({unit, k});
  }
}

void RbfNoiseBasis::Features(const Vector& inputs, Vector& features) const {
  Index at = 0;
  for (const Unit& unit : units_) {
    const double offset = inputs(unit.input) - unit.centre;
    features(at++) = -kSharpness / 2 * offset * offset;
  }
  Exponentiate(features.data(), at);
  for (Index k = 0; k < at; ++k) features(k) += kPedestal;
  for (const Product& product : products_) {
    features(at++) = features(product.feature) * inputs(product.input);
  }
  for (const Index k : signs_) {
    features(at++) = inputs(k) / std::sqrt(inputs(k) * inputs(k) + kSignWidth * kSignWidth);
  }
  features(at++) = 1;
  for (const double input : inputs) features(at++) = input;
}

// Each feature depends on one input or two.
void RbfNoiseBasis::Jacobian(const Vector& inputs, const Vector& features, const Matrix& terms,
                             Matrix& jacobian) const {
  const auto unit_slope = [&](Index feature) {
    const Unit& unit = units_[feature];
    return kSharpness * (unit.centre - inputs(unit.input)) * (features(feature) - kPedestal);
  };
  const Index rows = terms.rows();
  ForStrips(rows, [&, from = terms.data(), to = jacobian.data()](auto strip) {
    const auto add = [&](Index feature, Index input, double slope) {
      double* const column = to + input * rows;
      strip.Store(column, strip.Load(column) + slope * strip.Load(from + feature * rows));
    };
    for (Index k = 0; k < inputs_; ++k) {
      strip.Store(to + k * rows, strip.Load(from + (terms.cols() - inputs_ + k) * rows));
    }
    Index at = 0;
    for (; at < std::ssize(units_); ++at) add(at, units_[at].input, unit_slope(at));
    for (const auto [feature, input] : products_) {
      add(at, units_[feature].input, unit_slope(feature) * inputs(input));
      add(at++, input, features(feature));
    }
    for (const Index k : signs_) {
      const double square = inputs(k) * inputs(k) + kSignWidth * kSignWidth;
      add(at++, k, kSignWidth * kSignWidth / (square * std::sqrt(square)));
    }
  });
}

}  // namespace wary
