#include "core/model/rbf/network.h"

#include <algorithm>

#include "core/linalg/gaussians.h"

namespace wary {

RbfNetwork::RbfNetwork(Index inputs, Index max_units)
    : affine_mean_(Vector::Zero(inputs + 1)),
      affine_deviation_(affine_mean_),
      centres_(Matrix::Zero(max_units, inputs)),
      sharpness_(Vector::Ones(centres_.cols())),
      weights_(Vector::Zero(affine() + max_units)),
      spread_(Matrix::Zero(weights_.size(), weights_.size())),
      unit_factor_(Matrix::Zero(max_units, max_units)),
      features_(weights_.size()),
      work_(weights_.size()) {}

void RbfNetwork::Reset(VectorView affine_mean, VectorView affine_deviation) {
  affine_mean_ = affine_mean;
  affine_deviation_ = affine_deviation;
  units_ = 0;
  amplitude_ = 0;
  weights_.head(affine()) = affine_mean;
  spread_.setZero();
  spread_.diagonal().head(affine()) = affine_deviation;
}

void RbfNetwork::Activate(VectorView inputs) {
  features_(0) = 1;
  features_.segment(1, inputs.size()) = inputs;
  Gaussians(centres_.topRows(units_), sharpness_, inputs.data(), &features_(affine()));
}

double RbfNetwork::Mean(const Vector& inputs) {
  Activate(inputs);
  return weights_.head(affine() + units_).dot(features_.head(affine() + units_));
}

double RbfNetwork::Mean(const Vector& inputs, Vector& gradient) {
  Activate(inputs);
  auto shares = work_.head(units_).array();
  shares = weights_.segment(affine(), units_).array() * features_.segment(affine(), units_).array();
  for (Index j = 0; j < inputs.size(); ++j) {
    const double pull = (shares * (centres_.col(j).head(units_).array() - inputs(j))).sum();
    gradient(j) = weights_(1 + j) + sharpness_(j) * sharpness_(j) * pull;
  }
  return weights_.head(affine()).dot(features_.head(affine())) + shares.sum();
}

double RbfNetwork::Variance(VectorView inputs) {
  Activate(inputs);
  double variance = 0;
  for (Index k = 0; k < affine() + units_; ++k) {
    const double along = spread_.col(k).head(k + 1).dot(features_.head(k + 1));
    variance += along * along;
  }
  // The part of the process that the centres do not span.
  auto spanned = features_.segment(affine(), units_);
  for (Index k = 0; k < units_; ++k) {
    spanned(k) /= unit_factor_(k, k);
    spanned.tail(units_ - k - 1) -= spanned(k) * unit_factor_.col(k).segment(k + 1, units_ - k - 1);
  }
  return variance + amplitude_ * amplitude_ * std::max(0.0, 1 - spanned.squaredNorm());
}

void RbfNetwork::TangentSpread(VectorView inputs, Matrix& root) {
  Activate(inputs);
  root.setZero();
  const Index size = affine() + units_;
  const auto project = [&](const Vector& features, Index column) {
    for (Index k = 0; k < size; ++k) {
      root(k, column) = spread_.col(k).head(k + 1).dot(features.head(k + 1));
    }
  };
  project(features_, 0);
  for (Index j = 0; j < inputs.size(); ++j) {
    work_.head(affine()) = Vector::Unit(affine(), 1 + j);
    work_.segment(affine(), units_) = sharpness_(j) * sharpness_(j) *
                                      (centres_.col(j).head(units_).array() - inputs(j)) *
                                      features_.segment(affine(), units_).array();
    project(work_, 1 + j);
  }
}

void RbfNetwork::Transfer(Archive& archive) {
  archive.Array("affine_mean", affine_mean_);
  archive.Array("affine_deviation", affine_deviation_);
  archive.Count("units", units_, centres_.rows());
  archive.Array("centres", centres_);
  archive.Array("sharpness", sharpness_);
  archive.Number("amplitude", amplitude_);
  archive.Array("weights", weights_);
  archive.Array("spread", spread_);
  archive.Array("unit_factor", unit_factor_);
}

}  // namespace wary
