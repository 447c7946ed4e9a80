#include "core/model/rbf/fit.h"

#include <algorithm>
#include <cmath>

#include "core/linalg/gaussians.h"
#include "core/linalg/gram_schmidt.h"
#include "core/linalg/guards.h"
#include "core/linalg/product.h"
#include "core/model/rbf/tuning.h"

namespace wary {
namespace {

// No unit is added once this little of the prior is left, which keeps them independent in doubles.
constexpr double kSmallestPivot = 100 * kRoundingShare;

}  // namespace

RbfFit::RbfFit(const RbfInputs& inputs, Index max_rows, Index max_units)
    : inputs_(inputs),
      sharpness_(inputs.size()),
      affine_weights_(affine()),
      weights_(affine() + max_units),
      centres_(max_units),
      activations_(max_rows, max_units),
      unit_factor_(Matrix::Zero(max_units, max_units)),
      inverse_factor_(max_units, max_units),
      at_centres_(max_units, max_units),
      basis_(Padded(max_rows + affine() + max_units), affine() + max_units + 1),
      root_weights_(max_rows),
      leverages_(max_rows),
      unexplained_(max_rows),
      pull_(max_rows),
      work_(affine() + max_units) {}

bool RbfFit::Fit(MatrixView inputs, VectorView targets, VectorView variances, VectorView log_scales,
                 RbfNetwork& network) {
  rows_ = inputs.rows();
  amplitude_ = std::exp(log_scales(inputs_.signals()));
  for (Index j = 0; j < inputs.cols(); ++j) {
    sharpness_(j) = std::exp(-log_scales(inputs_.signal(j)));
  }
  ChooseCentres(inputs, variances);

  auto features = basis_.topLeftCorner(rows_, columns() + 1);
  features.col(0).setOnes();
  features.middleCols(1, inputs.cols()) = inputs;
  features.col(columns()) = targets - features.leftCols(affine()).lazyProduct(network.affine_mean_);
  root_weights_.head(rows_) = variances.array().rsqrt();
  for (Index k = 0; k <= columns(); ++k) {
    const double prior = k < affine()    ? network.affine_deviation_(k)
                         : k < columns() ? amplitude_
                                         : 1;
    features.col(k).array() *= prior * root_weights_.head(rows_).array();
  }
  basis_.block(rows_, 0, Padded(rows_ + columns()) - rows_, columns() + 1).setZero();
  basis_.block(rows_, 0, columns(), columns()).diagonal().setOnes();
  Orthogonalise();

  if (!std::isfinite(basis_.col(columns()).head(rows_ + columns()).squaredNorm())) return false;
  Export(inputs, network);
  return true;
}

void RbfFit::ChooseCentres(MatrixView inputs, VectorView variances) {
  auto unexplained = unexplained_.head(rows_).array();
  unexplained.setOnes();
  for (units_ = 0; units_ < activations_.cols(); ++units_) {
    Index row = 0;
    const double need = ((unexplained - kSmallestPivot) / variances.array()).maxCoeff(&row);
    // The first unit is always taken, or the evidence would not depend on the amplitude.
    if (units_ > 0 && !(need * amplitude_ * amplitude_ > kNegligibleUnitShare)) break;
    centres_[units_] = row;

    auto activation = activations_.col(units_).head(rows_);
    work_.head(inputs.cols()) = inputs.row(row);
    Gaussians(inputs, sharpness_, work_.data(), activation.data());

    const auto earlier = basis_.block(0, affine(), rows_, units_);
    auto column = basis_.col(affine() + units_).head(rows_);
    work_.head(units_) = earlier.row(row).transpose();
    column = activation;
    column.noalias() -= earlier * work_.head(units_);
    work_(units_) = std::sqrt(unexplained(row));
    column *= 1 / work_(units_);
    unit_factor_.row(units_).head(units_ + 1) = work_.head(units_ + 1).transpose();
    unexplained -= column.array().square();
  }
}

// Modified Gram-Schmidt. The normal equations would square a condition number that reaches 1e8
// on a plant without noise.
void RbfFit::Orthogonalise() {
  leverages_.head(rows_).setZero();
  const auto target = basis_.col(columns()).head(rows_ + columns());
  double nats = -kClearOfChance / 2;
  for (Index k = 0; k < columns(); ++k) {
    if (k == affine()) {
      affine_weights_ = -target.segment(rows_, affine());
      nats += target.squaredNorm() / 2;
    }
    const Index height = Padded(rows_ + k + 1);  // The column is 0 from there down.
    auto column = basis_.col(k).head(height);
    const double norm = column.norm();
    column *= 1 / norm;
    if (k >= affine()) nats -= std::log(norm);
    leverages_.head(rows_) += column.head(rows_).cwiseAbs2();
    RemoveComponent(column, basis_.block(0, k + 1, height, columns() - k));
  }
  curved_ = 1 / (1 + std::exp(target.squaredNorm() / 2 - nats));
}

void RbfFit::Export(MatrixView inputs, RbfNetwork& network) {
  network.units_ = units_;
  network.amplitude_ = amplitude_;
  network.sharpness_ = sharpness_;
  network.unit_factor_.topLeftCorner(units_, units_) = unit_factor_.topLeftCorner(units_, units_);
  for (Index k = 0; k < units_; ++k) network.centres_.row(k) = inputs.row(centres_[k]);

  weights_.head(columns()) = -basis_.col(columns()).segment(rows_, columns());
  network.spread_.topLeftCorner(columns(), columns()) =
      basis_.block(rows_, 0, columns(), columns());
  // Only the first `units` of the units' entries are not 0.
  const auto unwhiten = [&](Eigen::Ref<Vector> weights, Index units) {
    weights.head(affine()).array() *= network.affine_deviation_.array();
    auto own = weights.segment(affine(), units);
    for (Index k = units - 1; k >= 0; --k) {
      const Index later = units - k - 1;
      own(k) =
          (amplitude_ * own(k) - unit_factor_.col(k).segment(k + 1, later).dot(own.tail(later))) /
          unit_factor_(k, k);
    }
  };
  unwhiten(weights_, units_);
  unwhiten(affine_weights_, 0);
  network.weights_.head(columns()) = curved_ * weights_.head(columns());
  network.weights_.head(affine()) += (1 - curved_) * affine_weights_ + network.affine_mean_;
  for (Index k = 0; k < columns(); ++k) {
    unwhiten(network.spread_.col(k), std::max<Index>(k + 1 - affine(), 0));
  }
}

// The odds are the ratio of f's density at 0 after the data to that before (Savage and Dickey).
void RbfFit::PresumeZero(const Vector& inputs, RbfNetwork& network) {
  const double mean = network.Mean(inputs);
  const auto spread = network.spread_.topLeftCorner(columns(), columns());
  auto along = work_.head(columns());
  along.noalias() = spread.transpose().lazyProduct(network.features_.head(columns()));
  const double variance =
      along.head(affine()).squaredNorm() + curved_ * along.tail(units_).squaredNorm();
  const double prior =
      network.affine_deviation_.cwiseProduct(network.features_.head(affine())).squaredNorm();
  const double against = std::sqrt(variance / prior) * std::exp(mean * mean / variance / 2);
  along.tail(units_) *= curved_;
  along *= mean / variance / (1 + against);
  if (along.allFinite()) network.weights_.head(columns()).noalias() -= spread.lazyProduct(along);
}

// With K the activations and a the amplitude, the evidence's derivative is
//   in K:                  D = W½ (errors bᵀ − Q Sᵀ)
//   in K at the centres:   D − ½ ((b bᵀ + S Sᵀ) / a² − (L Lᵀ)⁻¹)
// where S keeps only the units' rows.
void RbfFit::EvidenceGradient(MatrixView inputs, const RbfNetwork& network,
                              Eigen::Ref<Vector> gradient) {
  auto inverse = inverse_factor_.topLeftCorner(units_, units_);
  inverse.setIdentity();
  for (Index c = 0; c < units_; ++c) {
    for (Index k = c; k < units_; ++k) {
      const Index later = units_ - k - 1;
      inverse(k, c) /= unit_factor_(k, k);
      inverse.col(c).tail(later) -= inverse(k, c) * unit_factor_.col(k).segment(k + 1, later);
    }
  }

  gradient.setZero();
  const auto weights = weights_.segment(affine(), units_);
  const auto spread = network.spread_.block(affine(), affine(), units_, units_);
  auto at_centres = at_centres_.topLeftCorner(units_, units_);
  SetProduct(spread, spread.transpose(), at_centres);
  AddProduct(weights, weights.transpose(), at_centres);
  at_centres /= -amplitude_ * amplitude_;
  AddProduct(inverse.transpose(), inverse, at_centres);
  auto pull = pull_.head(rows_);
  for (Index k = 0; k < units_; ++k) {
    const Index width = units_ - k;  // The spread is upper triangular.
    auto own = work_.head(width);
    own = spread.row(k).tail(width).transpose();
    pull = weights(k) * errors();
    pull.noalias() -= basis_.block(0, affine() + k, rows_, width) * own;
    pull.array() *= root_weights_.head(rows_).array();
    for (Index l = 0; l < units_; ++l) pull(centres_[l]) += at_centres(l, k) / 2;
    pull.array() *= activations_.col(k).head(rows_).array();
    for (Index j = 0; j < inputs.cols(); ++j) {
      gradient(inputs_.signal(j)) +=
          sharpness_(j) * sharpness_(j) *
          (pull.array() * (inputs.col(j).array() - inputs(centres_[k], j)).square()).sum();
    }
  }
  gradient(inputs_.signals()) =
      basis_.block(rows_ + affine(), affine(), units_, units_ + 1).squaredNorm() -
      static_cast<double>(units_);
}

}  // namespace wary
