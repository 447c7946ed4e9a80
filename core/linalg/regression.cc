#include "core/linalg/regression.h"

#include <algorithm>
#include <cmath>

#include "core/linalg/strips.h"

namespace wary {
namespace {

// Lets a feature with no evidence yet pass a step on unchanged.
constexpr double kLeastEvidence = 1e-200;

}  // namespace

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
      const auto before = strip.Max(strip.All(kLeastEvidence), strip.Load(stored));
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

void Regression::Load(const double* features, Index stride) {
  const Index outputs = factor_.rows();
  ForStrips(outputs, [=, count = features_, row = row_.data()](auto strip) {
    for (Index j = 0; j < count; ++j)
      strip.Store(row + j * outputs, strip.All(features[j * stride]));
  });
}

void Regression::Add(VectorView features, VectorView targets, VectorView precisions) {
  Load(features.data(), 1);
  row_.col(features_) = targets;
  Rotate(0, precisions.data());
}

void Regression::Add(Index count, const Batch& features, const Batch& targets,
                     const Batch& precisions) {
  for (Index t = 0; t < count; ++t) {
    Load(&features(t, 0), kBatchSteps);
    row_.col(features_) = targets.row(t);
    precisions_ = precisions.row(t);
    Rotate(0, precisions_.data());
  }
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
  ForTallStrips(outputs, [this, end, outputs, values = solution.data()](auto strip) {
    for (Index j = end - 2; j >= 0; --j) {
      auto sum = strip.Load(values + j * outputs);
      const double* const stored = &factor_(0, Row(j));
      for (Index k = j + 1; k < end; ++k) {
        sum = sum - strip.Load(stored + (k - j) * outputs) * strip.Load(values + k * outputs);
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
  Load(features.data(), 1);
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

void Regression::Variance(const Batch& features, Batch& variance, Workspace work) const {
  WithLanes([count = features_, outputs = factor_.rows(), factor = factor_.data(),
             values = features.data(), solved = work.Take(features_).data(),
             result = variance.data()](auto lanes) {
    for (Index i = 0; i < outputs; ++i) {
      auto sum = lanes.All(0);
      for (Index k = 0; k < count; ++k) {
        auto rest = lanes.Get(values, k);
        const double* stored = factor + k * outputs + i;  // Runs down column k.
        for (Index j = 0; j < k; stored += (count - j) * outputs, ++j) {
          rest = rest - lanes.Get(solved, j) * *stored;
        }
        lanes.Set(solved, k, rest);
        sum = sum + rest * rest * (1 / *stored);
      }
      lanes.Set(result, i, sum);
    }
  });
}

void Regression::CovarianceRoot(Index feature, Matrix& root) const {
  root.setZero();
  root.col(feature) = factor_.col(Row(feature)).array().rsqrt();
  SubstituteBack(feature + 1, root);
}

Matrix Regression::Root(Index output) const {
  Matrix root = Matrix::Identity(features_, features_ + 1);
  for (Index j = 0; j < features_; ++j) {
    root.row(j).tail(features_ - j) = factor_.row(output).segment(Row(j) + 1, features_ - j);
    root.row(j) *= std::sqrt(factor_(output, Row(j)));
  }
  return root;
}

void Regression::SetRoot(Index output, MatrixView root) {
  for (Index j = 0; j < features_; ++j) {
    const double evidence = std::max(root(j, j) * root(j, j), kLeastEvidence);
    factor_(output, Row(j)) = evidence;
    factor_.row(output).segment(Row(j) + 1, features_ - j) =
        root.row(j).tail(features_ - j) * (root(j, j) / evidence);
  }
}

}  // namespace wary
