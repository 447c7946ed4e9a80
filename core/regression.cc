#include "core/regression.h"

#include "core/strips.h"

namespace wary {

Regression::Regression(Index outputs, Index features)
    : features_(features),
      factor_(Matrix::Zero(outputs, Row(features))),
      row_(outputs, features + 1),
      precisions_(outputs) {}

void Regression::Rotate(Index first, const double* precisions) {
  const Index outputs = factor_.rows();
  ForStrips(outputs, [=, features = features_, row = row_.data(),
                      start = &factor_(0, Row(first))](auto strip) {
    auto precision = strip.Load(precisions);
    double* stored = start;
    for (Index j = first; j < features; ++j) {
      const auto pivot = strip.Load(row + j * outputs);
      auto sine = precision * pivot;
      // The floor lets a feature with no evidence yet pass the step on unchanged.
      const auto floor = strip.All(1e-200);
      auto before = strip.Load(stored);
      before = before < floor ? floor : before;
      const auto after = before + sine * pivot;
      const auto inverse = 1 / after;
      const auto cosine = before * inverse;
      sine *= inverse;
      precision *= cosine;
      strip.Store(stored, after);
      stored += outputs;
      for (Index k = j + 1; k <= features; ++k, stored += outputs) {
        const auto incoming = strip.Load(row + k * outputs);
        const auto old = strip.Load(stored);
        strip.Store(row + k * outputs, incoming - pivot * old);
        strip.Store(stored, cosine * old + sine * incoming);
      }
    }
  });
}

void Regression::Load(VectorView features) {
  const Index outputs = factor_.rows();
  ForStrips(outputs,
            [=, count = features_, values = features.data(), row = row_.data()](auto strip) {
              for (Index j = 0; j < count; ++j)
                strip.Store(row + j * outputs, strip.All(values[j]));
            });
}

void Regression::Add(VectorView features, VectorView targets, VectorView precisions) {
  Load(features);
  row_.col(features_) = targets;
  Rotate(0, precisions.data());
}

void Regression::AddPrior(MatrixView mean, MatrixView variance) {
  for (Index j = 0; j < features_; ++j) {
    row_.setZero();
    row_.col(j).setOnes();
    row_.col(features_) = mean.col(j);
    precisions_ = variance.col(j).cwiseInverse();
    Rotate(j, precisions_.data());
  }
}

void Regression::SubstituteBack(Index end, Matrix& solution) const {
  const Index outputs = factor_.rows();
  ForStrips(outputs, [this, end, outputs, values = solution.data()](auto strip) {
    for (Index j = end - 2; j >= 0; --j) {
      auto sum = strip.Load(values + j * outputs);
      const double* const stored = &factor_(0, Row(j));
      for (Index k = j + 1; k < end; ++k) {
        sum -= strip.Load(stored + (k - j) * outputs) * strip.Load(values + k * outputs);
      }
      strip.Store(values + j * outputs, sum);
    }
  });
}

void Regression::Solve(Matrix& weights) const {
  for (Index j = 0; j < features_; ++j) weights.col(j) = factor_.col(Row(j + 1) - 1);
  SubstituteBack(features_, weights);
}

void Regression::Variance(VectorView features, Vector& variance) {
  Load(features);
  const Index outputs = factor_.rows();
  ForStrips(outputs, [=, count = features_, row = row_.data(), start = factor_.data(),
                      result = variance.data()](auto strip) {
    auto sum = strip.All(0);
    const double* stored = start;
    for (Index j = 0; j < count; ++j, stored += outputs) {
      const auto pivot = strip.Load(row + j * outputs);
      sum += pivot * pivot / strip.Load(stored);
      stored += outputs;
      for (Index k = j + 1; k < count; ++k, stored += outputs) {
        strip.Store(row + k * outputs, strip.Load(row + k * outputs) - pivot * strip.Load(stored));
      }
    }
    strip.Store(result, sum);
  });
}

void Regression::CovarianceRoot(Index feature, Matrix& root) const {
  root.setZero();
  root.col(feature) = factor_.col(Row(feature)).array().rsqrt();
  SubstituteBack(feature + 1, root);
}

}  // namespace wary
