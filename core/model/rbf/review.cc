#include "core/model/rbf/review.h"

#include <algorithm>

#include "core/linalg/product.h"
#include "core/linalg/triangular.h"
#include "core/model/rbf/tuning.h"

namespace wary {

RbfReview::RbfReview(const RbfInputs& inputs, Index outputs, Index max_units)
    : inputs_(inputs),
      gradient_(Vector::Zero(inputs.signals() + 1)),
      features_(kBatchSteps, 1 + inputs.size() + max_units),
      work_(kBatchSteps, max_units),
      errors_(kBatchSteps, outputs),
      weighted_(kBatchSteps, outputs),
      powers_(max_units, 1 + 2 * inputs.size()),
      moments_(kBatchSteps, powers_.cols()),
      leverages_(kBatchSteps) {}

void RbfReview::Begin() {
  next_row_ = next_centre_ = count_ = 0;
  gradient_.setZero();
}

double RbfReview::Advance(const RbfRows& rows, RbfNetwork& network) {
  count_ = next_centre_ > 0 ? 0 : std::clamp<Index>(rows.inputs.rows() - next_row_, 0, kBatchSteps);
  Index count = count_;
  if (count > 0) {
    next_row_ += count;
    AddRows(rows, network);
  } else {
    count = std::min(kBatchSteps, network.units() - next_centre_);
    AddCentres(next_centre_, count, network);
    next_centre_ += count;
  }
  return static_cast<double>(2 * count * network.columns() * (network.columns() + kUnitWork));
}

// With Ψ the rows' features, W their precisions, E their errors, V the weights of p outputs and S
// the covariance of each's, the evidence's derivative in Ψ is W (E V − p Ψ S).
void RbfReview::AddRows(const RbfRows& rows, RbfNetwork& network) {
  const auto inputs = rows.inputs.middleRows(first(), count_);
  const auto variances = rows.variances.segment(first(), count_).array();
  const auto weights = network.whitened_.leftCols(network.columns());
  auto features = features_.topLeftCorner(count_, network.columns());
  auto errors = errors_.topRows(count_);
  network.Whiten(inputs, rows.targets.middleRows(first(), count_), features, errors);
  SubtractProduct(features, weights.transpose(), errors);

  SolveLower(network.information(), features);
  auto leverages = leverages_.head(count_).array();
  leverages.setZero();
  for (const auto column : features.colwise()) leverages += column.array().square();
  leverages /= variances;
  const Index units = network.units();
  auto derivative = features.rightCols(units);
  SolveUpper(network.information().bottomRightCorner(units, units), derivative);
  derivative *= -static_cast<double>(network.outputs());
  AddProduct(errors, weights.rightCols(units), derivative);
  weighted_.col(0).head(count_) = network.amplitude() / variances;
  derivative.array().colwise() *= weighted_.col(0).head(count_).array();
  Pull(inputs, derivative, network);
}

// The derivative in the units' values at the centres is −½ L⁻ᵀ (VᵀV + p S − p I) L⁻¹, where V and S
// keep only the units' part. That in the amplitude's logarithm is the trace of the middle factor.
void RbfReview::AddCentres(Index first, Index count, RbfNetwork& network) {
  const Index units = network.units();
  const auto outputs = static_cast<double>(network.outputs());
  const auto weights = network.whitened_.middleCols(network.affine(), units);
  const auto information = network.information().bottomRightCorner(units, units);
  const auto pick = [&](auto rows) {
    rows.setZero();
    rows.middleCols(first, count).setIdentity();
  };
  auto derivative = features_.topLeftCorner(count, units);
  auto rows = work_.topLeftCorner(count, units);
  const Index later = units - first;  // The earlier columns stay 0.
  pick(rows);
  SolveLower(information.bottomRightCorner(later, later), rows.rightCols(later));
  gradient_(inputs_.signals()) += weights.middleCols(first, count).squaredNorm() +
                                  outputs * (rows.squaredNorm() - static_cast<double>(count));

  pick(rows);
  SolveLower(network.unit_factor().bottomRightCorner(later, later), rows.rightCols(later));
  derivative = rows;
  SolveLower(information.bottomRightCorner(later, later), derivative.rightCols(later));
  SolveUpper(information, derivative);
  derivative = outputs * (derivative - rows);
  SetProduct(rows, weights.transpose(), weighted_.topRows(count));
  AddProduct(weighted_.topRows(count), weights, derivative);
  derivative *= -0.5;
  Pull(network.centres_.middleRows(first, count), derivative, network);
}

void RbfReview::Pull(MatrixView inputs, Eigen::Ref<Matrix> derivative, RbfNetwork& network) {
  const Index units = network.units();
  const Index size = inputs.cols();
  SolveUpper(network.unit_factor(), derivative);
  auto activations = work_.topLeftCorner(inputs.rows(), units);
  network.Activate(inputs, activations);
  derivative.array() *= activations.array();

  // Σₖ derivativeₖ (e − cₖ)², from the sums of the centres' powers.
  const auto centres = network.centres_.topRows(units);
  powers_.topRows(units) << Vector::Ones(units), centres, centres.cwiseAbs2();
  auto moments = moments_.topRows(inputs.rows());
  SetProduct(derivative, powers_.topRows(units), moments);
  for (Index j = 0; j < size; ++j) {
    const auto input = inputs.col(j).array();
    gradient_(inputs_.signal(j)) +=
        network.sharpness()(j) * network.sharpness()(j) *
        ((input * moments.col(0).array() - 2 * moments.col(1 + j).array()) * input +
         moments.col(1 + size + j).array())
            .sum();
  }
}

void RbfReview::Transfer(Archive& archive, const RbfNetwork& network) {
  archive.Count("next_row", next_row_, kMaxCount);
  archive.Count("next_centre", next_centre_, std::max<Index>(network.units() - 1, 0));
  archive.Array("gradient", gradient_);
}

}  // namespace wary
