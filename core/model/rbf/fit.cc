#include "core/model/rbf/fit.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/random.h"
#include "core/linalg/batch.h"
#include "core/linalg/gaussians.h"
#include "core/linalg/guards.h"
#include "core/linalg/product.h"
#include "core/linalg/triangular.h"
#include "core/model/rbf/tuning.h"

namespace wary {
namespace {

// No unit is added once this little of the prior is left, which keeps them independent in doubles.
constexpr double kSmallestPivot = 100 * kRoundingShare;
// The best of this many rows is among the best few percent of all.
constexpr Index kCandidatesPerCentre = 8;

// A small network chooses from all its rows at once.
Index Candidates(Index max_units) { return max_units <= 64 ? 1024 : 128; }

}  // namespace

RbfFit::RbfFit(const RbfInputs& inputs, Index outputs, Index max_units)
    : inputs_(inputs),
      draft_(inputs.size(), outputs, max_units),
      candidates_(Candidates(max_units), inputs.size()),
      features_(candidates_.rows(), draft_.affine() + max_units),
      columns_(features_.cols(), kBatchSteps),
      distances_(kBatchSteps, outputs),
      precisions_(candidates_.rows()),
      unexplained_(candidates_.rows()) {}

void RbfFit::Begin(const RbfNetwork& network, VectorView log_scales, VectorView scales,
                   double affine_scale, Index most_units) {
  draft_.Reset(network.affine_mean_, network.affine_deviation_);
  draft_.prior_ /= affine_scale;
  draft_.scales_ = scales;
  draft_.amplitude_ = std::exp(log_scales(inputs_.signals()));
  for (Index j = 0; j < inputs_.size(); ++j) {
    draft_.sharpness_(j) = std::exp(-log_scales(inputs_.signal(j)));
  }
  most_units_ = std::min(most_units, draft_.centres_.rows());
  round_ = next_row_ = 0;
  chosen_ = false;
}

double RbfFit::Advance(const RbfRows& rows) {
  if (!chosen_) return ChooseCentres(rows);
  const Index count = std::min(kBatchSteps, rows.inputs.rows() - next_row_);
  return Gather(rows, std::exchange(next_row_, next_row_ + count), count);
}

void RbfFit::Notice(const RbfRows& rows, Index row) {
  if (chosen_ && row < next_row_) Gather(rows, row, 1);
}

double RbfFit::ChooseCentres(const RbfRows& rows) {
  const Index stride = (rows.inputs.rows() - 1) / candidates_.rows() + 1;
  Index count = 0;
  for (Index row = round_++ % stride; row < rows.inputs.rows(); row += stride, ++count) {
    candidates_.row(count) = rows.inputs.row(row);
    precisions_(count) = draft_.amplitude_ * draft_.amplitude_ / rows.variances(row);
  }
  const auto candidates = candidates_.topRows(count);
  Index& units = draft_.units_;
  const Index before = units;
  auto spanned = features_.topRows(count);
  draft_.Activate(candidates, spanned);
  SolveLower(draft_.unit_factor(), spanned.leftCols(units));
  auto unexplained = unexplained_.head(count).array();
  unexplained.setOnes();
  for (Index k = 0; k < units; ++k) unexplained -= spanned.col(k).array().square();

  const Index last = std::min(most_units_, units + candidates_.rows() / kCandidatesPerCentre);
  for (; units < last; ++units) {
    Index row = 0;
    const double need =
        ((unexplained - kSmallestPivot) * precisions_.head(count).array()).maxCoeff(&row);
    // The first unit is always taken, or the evidence would not depend on the amplitude.
    if (units > 0 && !(need > kNegligibleUnitShare)) break;
    draft_.centres_.row(units) = draft_.point_ = candidates.row(row);
    auto column = spanned.col(units);
    Gaussians(candidates, draft_.sharpness_, draft_.point_.data(), column.data());
    auto own = draft_.unit_factor_.row(units).head(units + 1);
    own << spanned.row(row).head(units), std::sqrt(unexplained(row));
    SubtractProduct(spanned.leftCols(units), own.head(units).transpose(), column);
    column *= 1 / own(units);
    unexplained -= column.array().square();
  }

  chosen_ = units >= most_units_ || (units < last && round_ >= stride);
  // The new units' rows and columns must be finite at once, for Transfer().
  const Index added = units - before;
  draft_.information().bottomRows(added).setZero();
  draft_.information().rightCols(added).setZero();
  draft_.information().diagonal().setOnes();
  draft_.whitened_.middleCols(draft_.affine() + before, added).setZero();
  draft_.weights_.middleCols(draft_.affine() + before, added).setZero();
  return static_cast<double>(count * units * (units + 2 * (added + kUnitWork))) / 2;
}

double RbfFit::Gather(const RbfRows& rows, Index first, Index count) {
  const Index columns = draft_.columns();
  Eigen::Map<Matrix> features(features_.data(), count, columns);
  auto distances = distances_.topRows(count);
  draft_.Whiten(rows.inputs.middleRows(first, count), rows.targets.middleRows(first, count),
                features, distances);
  auto roots = precisions_.head(count).array();
  roots = rows.variances.segment(first, count).array().rsqrt();
  features.array().colwise() *= roots;
  distances.array().colwise() *= roots;
  AddProduct(distances.transpose(), features, draft_.whitened_.leftCols(columns));
  columns_.topLeftCorner(columns, count) = features.transpose();
  AddGram(columns_.topLeftCorner(columns, count), draft_.information());
  return static_cast<double>(count * columns * (columns + kUnitWork));
}

// The means are first found as Fᵀ × weights. There the affine model's are the first few alone, and
// each further one adds its own term to the evidence.
bool RbfFit::Finish(const Vector* rest, RbfNetwork& network) {
  const Index units = draft_.units_;
  const Index outputs = draft_.outputs();
  auto factor = draft_.information();
  // On a plant without noise, rounding could otherwise outweigh the prior.
  factor.diagonal() *= 1 + kRoundingShare / 10;
  FactorLower(factor);
  auto whitened = draft_.whitened_.leftCols(factor.cols());
  SolveLower(factor, whitened);

  auto weights = draft_.weights_.leftCols(factor.cols());
  auto means = weights.topRows(outputs);
  means = whitened;
  const auto pivots = factor.diagonal().tail(units).array();
  // A shared amplitude may be far too large for one output, whose units then need only gain more
  // than they would by chance.
  const double freedom = (1 - pivots.square().inverse()).sum();
  const double toll =
      kClearOfChance / 2 +
      std::min(pivots.log().sum(),
               outputs == 1 ? HUGE_VAL : (freedom + std::sqrt(2 * freedom * kClearOfChance)) / 2);
  for (Index i = 0; i < outputs; ++i) {
    draft_.curved_(i) = 1 / (1 + std::exp(toll - means.row(i).tail(units).squaredNorm() / 2));
    means.row(i).tail(units) *= draft_.curved_(i);
  }
  if (rest != nullptr) PresumeZero(*rest, means);
  Random random(0);
  for (auto column : weights.bottomRows(draft_.samples()).colwise()) {
    for (double& weight : column) weight = random.Symmetric();
  }
  SolveUpper(factor, whitened);
  SolveUpper(factor, weights);
  draft_.UnwhitenRows(weights);
  means.array().colwise() *= draft_.scales_.array();
  means.leftCols(draft_.affine()) += draft_.affine_mean_;

  const bool finite = std::isfinite(weights.squaredNorm() + whitened.squaredNorm());
  if (finite) std::swap(draft_, network);
  draft_.Reset(network.affine_mean_, network.affine_deviation_);
  return finite;
}

// The odds are the ratio of f's density at 0 after the data to that before (Savage and Dickey).
void RbfFit::PresumeZero(const Vector& rest, Eigen::Ref<Matrix> means) {
  draft_.Whiten(rest);
  const Index affine = draft_.affine();
  auto along = draft_.work_.head(means.cols());
  const double prior = along.head(affine).squaredNorm();
  SolveLowerVector(draft_.information(), along);
  const auto of_units = along.tail(draft_.units_);
  for (Index i = 0; i < means.rows(); ++i) {
    const double curved = draft_.curved_(i);
    const double mean =
        means.row(i).dot(along) +
        draft_.affine_mean_.row(i).dot(draft_.features_.head(affine)) / draft_.scales_(i);
    const double variance = along.head(affine).squaredNorm() + curved * of_units.squaredNorm();
    const double against = std::sqrt(variance / prior) * std::exp(mean * mean / variance / 2);
    const double pull = mean / variance / (1 + against);
    if (!std::isfinite(pull)) continue;
    means.row(i).head(affine) -= pull * along.head(affine);
    means.row(i).tail(draft_.units_) -= pull * curved * of_units;
  }
}

void RbfFit::Transfer(Archive& archive) {
  archive.Part("draft", draft_);
  // A batch is added in blocks that reach above the diagonal.
  draft_.information().triangularView<Eigen::StrictlyUpper>().setZero();
  archive.Count("most_units", most_units_, draft_.centres_.rows());
  archive.Count("round", round_, kMaxCount);
  archive.Count("chosen", chosen_, true);
  archive.Count("next_row", next_row_, kMaxCount);
}

}  // namespace wary
