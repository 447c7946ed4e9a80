#include "core/regression.h"

#include "core/fixed_size.h"

namespace wary {

Regression::Regression(Index outputs, Index features)
    : features_(features),
      factor_(Matrix::Zero(outputs, Row(features))),
      row_(outputs, features + 1) {}

template <typename Size>
void Regression::Rotate(const Size& size, Index first, typename Size::Column precision) {
  using Column = typename Size::Column;
  double* stored = &factor_(0, Row(first));
  for (Index j = first; j < features_; ++j) {
    const Column pivot = size.At(row_.data(), j);
    Column sine = precision.cwiseProduct(pivot);
    // The floor lets a feature with no evidence yet pass the step on unchanged.
    const Column before = size.At(stored).cwiseMax(1e-200);
    const Column after = before + sine.cwiseProduct(pivot);
    const Column inverse = after.cwiseInverse();
    const Column cosine = before.cwiseProduct(inverse);
    sine.array() *= inverse.array();
    precision.array() *= cosine.array();
    size.At(stored) = after;
    stored += size.count();
    for (Index k = j + 1; k <= features_; ++k, stored += size.count()) {
      const Column incoming = size.At(row_.data(), k);
      size.At(row_.data(), k) = incoming - pivot.cwiseProduct(size.At(stored));
      size.At(stored) = cosine.cwiseProduct(size.At(stored)) + sine.cwiseProduct(incoming);
    }
  }
}

template <typename Size>
void Regression::Load(const Size& size, VectorView features) {
  for (Index j = 0; j < features_; ++j) size.At(row_.data(), j).setConstant(features(j));
}

void Regression::Add(VectorView features, VectorView targets, VectorView precisions) {
  WithRows(factor_.rows(), [&](auto size) {
    Load(size, features);
    size.At(row_.data(), features_) = size.At(targets.data());
    Rotate(size, 0, size.At(precisions.data()));
  });
}

void Regression::AddPrior(MatrixView mean, MatrixView variance) {
  WithRows(factor_.rows(), [&](auto size) {
    for (Index j = 0; j < features_; ++j) {
      row_.setZero();
      row_.col(j).setOnes();
      row_.col(features_) = mean.col(j);
      Rotate(size, j, size.At(variance.col(j).data()).cwiseInverse());
    }
  });
}

// Solves U w = (what `solution` holds) in place, for the columns before `end`.
template <typename Size>
void Regression::SubstituteBack(const Size& size, Index end, Matrix& solution) const {
  for (Index j = end - 2; j >= 0; --j) {
    typename Size::Column sum = size.At(solution.data(), j);
    const double* stored = &factor_(0, Row(j));
    for (Index k = j + 1; k < end; ++k) {
      sum -= size.At(stored, k - j).cwiseProduct(size.At(solution.data(), k));
    }
    size.At(solution.data(), j) = sum;
  }
}

void Regression::Solve(Matrix& weights) const {
  WithRows(factor_.rows(), [&](auto size) {
    for (Index j = 0; j < features_; ++j) {
      size.At(weights.data(), j) = size.At(factor_.data(), Row(j + 1) - 1);
    }
    SubstituteBack(size, features_, weights);
  });
}

void Regression::Variance(VectorView features, Vector& variance) {
  WithRows(factor_.rows(), [&](auto size) {
    using Column = typename decltype(size)::Column;
    Load(size, features);
    Column sum = Column::Zero(size.rows);
    for (Index j = 0; j < features_; ++j) {
      const double* stored = &factor_(0, Row(j));
      const Column pivot = size.At(row_.data(), j);
      sum += pivot.cwiseAbs2().cwiseQuotient(size.At(stored));
      for (Index k = j + 1; k < features_; ++k) {
        size.At(row_.data(), k) -= pivot.cwiseProduct(size.At(stored, k - j));
      }
    }
    size.At(variance.data()) = sum;
  });
}

void Regression::CovarianceRoot(Index feature, Matrix& root) const {
  root.setZero();
  root.col(feature) = factor_.col(Row(feature)).array().rsqrt();
  WithRows(factor_.rows(), [&](auto size) { SubstituteBack(size, feature + 1, root); });
}

}  // namespace wary
