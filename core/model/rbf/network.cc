#include "core/model/rbf/network.h"

#include <algorithm>
#include <cmath>

#include "core/base/transfer.h"
#include "core/linalg/gaussians.h"
#include "core/linalg/product.h"
#include "core/linalg/triangular.h"

namespace wary {
namespace {

// At least 7 samples, and as many more as fill the processor's vectors.
Index WithSamples(Index outputs) { return (outputs + 14) / 8 * 8; }

}  // namespace

RbfNetwork::RbfNetwork(Index inputs, Index outputs, Index max_units)
    : affine_mean_(Matrix::Zero(outputs, inputs + 1)),
      affine_deviation_(Vector::Zero(inputs + 1)),
      prior_(affine_deviation_),
      scales_(Vector::Ones(outputs)),
      centres_(max_units, inputs),
      sharpness_(Vector::Ones(inputs)),
      unit_factor_(max_units, max_units),
      information_(affine() + max_units, affine() + max_units),
      whitened_(outputs, information_.cols()),
      curved_(Vector::Zero(outputs)),
      weights_(WithSamples(outputs), information_.cols()),
      values_(weights_.rows()),
      features_(weights_.cols()),
      work_(weights_.cols()),
      point_(inputs),
      errors_(weights_.rows()),
      slopes_(weights_.rows(), inputs),
      unit_slopes_(max_units, inputs),
      root_(affine(), weights_.cols()) {
  Reset(affine_mean_, affine_deviation_);
}

void RbfNetwork::Reset(MatrixView affine_mean, VectorView affine_deviation) {
  affine_mean_ = affine_mean;
  prior_ = affine_deviation_ = affine_deviation;
  scales_.setOnes();
  curved_.setZero();
  units_ = 0;
  amplitude_ = 0;
  information().setIdentity();
  whitened_.leftCols(affine()).setZero();
  weights_.leftCols(affine()).setZero();
  weights_.topLeftCorner(outputs(), affine()) = affine_mean;
}

void RbfNetwork::Activate(const Vector& inputs) {
  features_(0) = 1;
  features_.segment(1, inputs.size()) = inputs;
  Gaussians(centres_.topRows(units_), sharpness_, inputs.data(), &features_(affine()));
}

void RbfNetwork::Activate(MatrixView inputs, Eigen::Ref<Matrix> activations) {
  for (Index k = 0; k < units_; ++k) {
    point_ = centres_.row(k);
    Gaussians(inputs, sharpness_, point_.data(), activations.col(k).data());
  }
}

void RbfNetwork::Evaluate(const Vector& inputs) {
  Activate(inputs);
  SetProduct(weights_.leftCols(columns()), features_.head(columns()), values_);
}

void RbfNetwork::Differentiate(const Vector& inputs) {
  Evaluate(inputs);
  GaussianSlopes(centres_.topRows(units_), sharpness_, inputs.data(), &features_(affine()),
                 unit_slopes_);
  slopes_ = weights_.middleCols(1, inputs.size());
  AddProduct(weights_.middleCols(affine(), units_), unit_slopes_.topRows(units_), slopes_);
}

double RbfNetwork::Whiten(const Vector& inputs) {
  Activate(inputs);
  work_.head(affine()) = prior_.cwiseProduct(features_.head(affine()));
  auto spanned = work_.segment(affine(), units_);
  spanned = features_.segment(affine(), units_);
  SolveLowerVector(unit_factor(), spanned);
  const double share = std::max(0.0, 1 - spanned.squaredNorm());
  spanned *= amplitude_;
  return amplitude_ * amplitude_ * share;
}

void RbfNetwork::WhitenRows(Eigen::Ref<Matrix> rows) {
  rows.leftCols(affine()).array().rowwise() *= prior_.transpose().array();
  SolveLower(unit_factor(), rows.rightCols(units_));
  rows.rightCols(units_) *= amplitude_;
}

void RbfNetwork::UnwhitenRows(Eigen::Ref<Matrix> rows) {
  rows.leftCols(affine()).array().rowwise() *= prior_.transpose().array();
  SolveUpper(unit_factor(), rows.rightCols(units_));
  rows.rightCols(units_) *= amplitude_;
}

void RbfNetwork::Whiten(MatrixView inputs, MatrixView targets, Eigen::Ref<Matrix> features,
                        Eigen::Ref<Matrix> distances) {
  features.col(0).setOnes();
  features.middleCols(1, inputs.cols()) = inputs;
  Activate(inputs, features.rightCols(units_));
  distances = targets;
  SubtractProduct(features.leftCols(affine()), affine_mean_.transpose(), distances);
  distances.array().rowwise() /= scales_.transpose().array();
  WhitenRows(features);
}

void RbfNetwork::Variances(const Vector& inputs, Eigen::Ref<Vector> variances) {
  const double unspanned = Whiten(inputs);
  SolveLowerVector(information(), work_.head(columns()));
  variances.setConstant(work_.segment(affine(), units_).squaredNorm() + unspanned);
  // The amplitude may be there for another output.
  if (outputs() > 1) variances.array() *= curved_.array();
  variances = (variances.array() + work_.head(affine()).squaredNorm()) * scales_.array().square();
}

Eigen::Ref<Matrix> RbfNetwork::TangentSpread(const Vector& inputs) {
  Activate(inputs);
  GaussianSlopes(centres_.topRows(units_), sharpness_, inputs.data(), &features_(affine()),
                 unit_slopes_);
  auto root = root_.leftCols(columns());
  root.leftCols(affine()).setIdentity();
  root.row(0) = features_.head(columns());
  root.bottomRightCorner(inputs.size(), units_) = unit_slopes_.topRows(units_).transpose();
  WhitenRows(root);
  SolveLower(information(), root);
  return root;
}

// A Kalman filter's step. The samples take that of a square-root filter, which needs no new noise.
void RbfNetwork::Refine(const Vector& inputs, VectorView targets, double variance) {
  if (units_ == 0) return;
  Evaluate(inputs);
  variance += Whiten(inputs);
  const auto features = work_.head(columns());
  errors_.head(outputs()) = targets - affine_mean_.lazyProduct(features_.head(affine()));
  errors_.head(outputs()).array() /= scales_.array();
  errors_.head(outputs()) -= whitened_.leftCols(columns()).lazyProduct(features);

  auto gain = features_.head(columns());
  gain = features;
  SolveLowerVector(information(), gain);
  const double total = variance + gain.squaredNorm();
  if (!std::isfinite(errors_.head(outputs()).squaredNorm() / total + total + 1 / variance)) return;
  SolveUpperVector(information(), gain);
  gain /= total;
  AddProduct(errors_.head(outputs()), gain.transpose(), whitened_.leftCols(columns()));
  work_.head(columns()) /= std::sqrt(variance);
  AddToFactor(work_.head(columns()), information());

  gain.head(affine()).array() *= prior_.array();
  SolveUpperVector(unit_factor(), gain.tail(units_));
  gain.tail(units_) *= amplitude_;
  errors_.head(outputs()) = curved_.cwiseProduct(targets - mean());
  errors_.tail(samples()) = values_.tail(samples()) / (-1 - std::sqrt(variance / total));
  AddProduct(errors_, gain.transpose(), weights_.leftCols(columns()));
}

void RbfNetwork::Transfer(Archive& archive) {
  archive.Array("affine_mean", affine_mean_);
  archive.Array("affine_deviation", affine_deviation_);
  archive.Array("prior", prior_);
  archive.Array("scales", scales_);
  archive.Count("units", units_, centres_.rows());
  TransferBlock(archive, "centres", centres_.topRows(units_));
  archive.Array("sharpness", sharpness_);
  archive.Number("amplitude", amplitude_);
  TransferLower(archive, "unit_factor", unit_factor());
  TransferLower(archive, "information", information());
  auto whitened = whitened_.leftCols(columns());
  auto weights = weights_.leftCols(columns());
  archive.Array("whitened", whitened);
  archive.Array("curved", curved_);
  archive.Array("weights", weights);
}

}  // namespace wary
