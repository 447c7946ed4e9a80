#include "core/regression.h"

namespace wary {

Regression::Regression(Index outputs, Index features)
    : features_(features),
      factor_(Eigen::ArrayXXd::Zero(outputs, Row(features))),
      row_(outputs, features + 1),
      precision_(outputs),
      cosine_(outputs),
      sine_(outputs) {}

void Regression::Rotate(Index first) {
  const Index outputs = factor_.rows();
  for (Index j = first; j < features_; ++j) {
    double* stored = &factor_(0, Row(j));
    const double* pivot = &row_(0, j);
    for (Index i = 0; i < outputs; ++i) {
      const double evidence = stored[i] + precision_(i) * pivot[i] * pivot[i];
      const bool informative = evidence > 1e-200;
      const double inverse = informative ? 1 / evidence : 0;
      cosine_(i) = informative ? stored[i] * inverse : 1;
      sine_(i) = precision_(i) * pivot[i] * inverse;
      precision_(i) *= cosine_(i);
      stored[i] = evidence;
    }
    for (Index k = j + 1; k <= features_; ++k) {
      stored += outputs;
      double* entry = &row_(0, k);
      for (Index i = 0; i < outputs; ++i) {
        const double incoming = entry[i];
        entry[i] -= pivot[i] * stored[i];
        stored[i] = cosine_(i) * stored[i] + sine_(i) * incoming;
      }
    }
  }
}

void Regression::Add(VectorView features, VectorView targets, VectorView precisions) {
  row_.leftCols(features_).rowwise() = features.transpose().array();
  row_.col(features_) = targets;
  precision_ = precisions;
  Rotate(0);
}

void Regression::AddPrior(MatrixView mean, MatrixView variance) {
  for (Index j = 0; j < features_; ++j) {
    row_.setZero();
    row_.col(j).setOnes();
    row_.col(features_) = mean.col(j);
    precision_ = variance.col(j).cwiseInverse();
    Rotate(j);
  }
}

void Regression::Solve(Matrix& weights) const {
  for (Index j = features_ - 1; j >= 0; --j) {
    const Index row = Row(j) - j;
    for (Index i = 0; i < factor_.rows(); ++i) {
      double weight = factor_(i, row + features_);
      for (Index k = j + 1; k < features_; ++k) weight -= factor_(i, row + k) * weights(i, k);
      weights(i, j) = weight;
    }
  }
}

void Regression::Variance(VectorView features, Vector& variance) {
  const Index outputs = factor_.rows();
  row_.leftCols(features_).rowwise() = features.transpose().array();
  variance.setZero();
  for (Index j = 0; j < features_; ++j) {
    const double* stored = &factor_(0, Row(j));
    const double* pivot = &row_(0, j);
    for (Index i = 0; i < outputs; ++i) variance(i) += pivot[i] * pivot[i] / stored[i];
    for (Index k = j + 1; k < features_; ++k) {
      stored += outputs;
      double* entry = &row_(0, k);
      for (Index i = 0; i < outputs; ++i) entry[i] -= pivot[i] * stored[i];
    }
  }
}

void Regression::CovarianceRoot(Index feature, Matrix& root) const {
  root.setZero();
  root.col(feature) = factor_.col(Row(feature)).rsqrt();
  for (Index j = feature - 1; j >= 0; --j) {
    const Index row = Row(j) - j;
    for (Index k = j + 1; k <= feature; ++k) {
      root.col(j).array() -= factor_.col(row + k) * root.col(k).array();
    }
  }
}

}  // namespace wary
