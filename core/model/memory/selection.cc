#include "core/model/memory/selection.h"

#include <array>

#include "core/linalg/product.h"
#include "core/model/memory/tuning.h"

namespace wary {
namespace {

// The actions' effects may be from a hundred times the noise down to a tenth of it.
constexpr std::array<double, 4> kRidges = {1e-4, 1e-2, 1, 1e2};
constexpr double kLeastUnit = 1e-16;

}  // namespace

MemoryFit::MemoryFit(const BankShape& shape)
    : weights(shape.states, Columns(shape).changes),
      noise(shape.states, shape.states),
      covariance(weights.cols(), weights.cols()) {}

void MemoryFit::Transfer(Archive& archive) {
  archive.Array("weights", weights);
  archive.Array("noise", noise);
  archive.Array("covariance", covariance);
}

Selector::Selector(const BankShape& shape)
    : shape_(shape),
      columns_(shape),
      unit_(Vector::Ones(shape.states)),
      listed_(columns_.size),
      precisions_(columns_.size),
      factor_(columns_.size, columns_.size),
      inverse_(columns_.size, columns_.size),
      residual_(shape.states, shape.states),
      square_(residual_) {}

void Selector::Calibrate(const Matrix& moments, VectorView noise, double steps) {
  const double least = std::clamp(std::pow(kNoiseKnownAfter / (steps + 1), 8), kLeastUnit, 1.0);
  unit_ = (moments.diagonal().tail(shape_.states).array() > 0)
              .select((noise / kReadingPrior).cwiseMax(least), 1);
}

void Selector::Append(Index first, Index count, double precision) {
  for (Index k = 0; k < count; ++k) {
    listed_(count_) = first + k;
    precisions_(count_++) = precision;
  }
}

void Selector::List(const Structure& structure) {
  const Index n = shape_.states;
  const auto append_readings = [&](Index first, Index groups) {
    for (Index k = 0; k < groups * n; ++k) Append(first + k, 1, kReadingPrior * unit_(k % n));
  };
  const double quiet = std::min(unit_.minCoeff(), 1.0);
  const bool past = structure.past;
  count_ = 0;
  if (structure.levels) {
    Append(0, 1, kReadingPrior * quiet);
    append_readings(1, 1);
    Append(1 + n, shape_.disturbances, structure.ridge * quiet);
    if (past) Append(columns_.action_level, shape_.actions, structure.ridge * quiet);
  }
  append_readings(columns_.readings, structure.reading_filters);
  Append(columns_.disturbances, structure.reading_filters * shape_.disturbances,
         structure.ridge * quiet);
  Append(past ? columns_.actions : columns_.action_level, structure.action_filters * shape_.actions,
         structure.ridge * quiet);
  append_readings(columns_.changes, 1);
}

void Selector::Factor(const Matrix& moments) {
  for (Index j = 0; j < count_; ++j) {
    for (Index i = j; i < count_; ++i) {
      factor_(i, j) = moments(std::max(listed_(i), listed_(j)), std::min(listed_(i), listed_(j)));
    }
    // A smooth disturbance leaves most of its filters' directions empty. Chance would fill them
    // with large weights, which the first kink in it, or a plan that takes it to hold, would meet.
    const bool disturbance = listed_(j) >= columns_.disturbances && listed_(j) < columns_.actions;
    if (disturbance) precisions_(j) += kDisturbanceBlur * factor_(j, j);
    factor_(j, j) += precisions_(j);
  }
  FactorInPlace(factor_.topLeftCorner(count_, count_));
}

Scored Selector::Scan(const Matrix& moments, double steps, Structure structure) {
  List(structure);
  Factor(moments);
  const Index n = shape_.states;
  const Index weights = count_ - n;
  // Dropping a column returns what it explained to the residual.
  double occam = 0;
  const auto penalty = [&](Index c) {
    return std::log(factor_(c, c) * factor_(c, c) / precisions_(c));
  };
  for (Index c = 0; c < weights; ++c) occam += penalty(c);
  square_ = factor_.block(weights, weights, n, n).triangularView<Eigen::Lower>();
  SetProduct(square_, square_.transpose(), residual_);

  Scored best;
  for (Index end = weights;; --structure.action_filters) {
    square_ = residual_;
    FactorInPlace(square_);
    const double evidence =
        -steps * square_.diagonal().array().log().sum() - static_cast<double>(n) * occam / 2;
    if (structure.action_filters == 0) {
      best.inert = evidence;
      return best;
    }
    best.Merge({structure, evidence});
    end -= shape_.actions;
    const auto dropped = factor_.block(weights, end, n, shape_.actions);
    AddProduct(dropped, dropped.transpose(), residual_);
    for (Index c = end; c < end + shape_.actions; ++c) occam -= penalty(c);
  }
}

Scored Selector::OverRidges(const Matrix& moments, double steps, Structure structure) {
  Scored best;
  for (const double ridge : kRidges) {
    structure.ridge = ridge;
    best.Merge(Scan(moments, steps, structure));
  }
  return best;
}

Scored Selector::Memoryless(const Matrix& moments, double steps) {
  return OverRidges(moments, steps, {.levels = true, .action_filters = 1, .past = false});
}

Scored Selector::WithPast(const Matrix& moments, double steps, bool levels) {
  Scored best = OverRidges(moments, steps, {levels, shape_.reading_filters, shape_.action_filters});
  if (shape_.reading_filters > kFewFilters) {
    best.Merge(OverRidges(moments, steps, {levels, kFewFilters, shape_.action_filters}));
  }
  // The whole state may be read, and only the actions come late. That takes so few weights that
  // chance favours it in the first steps.
  if (levels && steps > static_cast<double>(kPromptSteps * columns_.readings)) {
    best.Merge(OverRidges(moments, steps, {levels, 0, shape_.action_filters}));
  }
  return best;
}

bool Selector::Solve(const Matrix& moments, double steps, const Structure& structure,
                     MemoryFit& fit) {
  List(structure);
  Factor(moments);
  const Index n = shape_.states;
  const Index size = count_ - n;
  auto inverse = inverse_.topLeftCorner(size, size);  // Of L.
  inverse.setIdentity();
  for (Index c = 0; c < size; ++c) {
    for (Index k = c; k < size; ++k) {
      inverse(k, c) /= factor_(k, k);
      inverse.col(c).tail(size - k - 1) -=
          inverse(k, c) * factor_.col(k).segment(k + 1, size - k - 1);
    }
  }
  square_ = factor_.block(size, size, n, n).triangularView<Eigen::Lower>();
  if (!inverse.allFinite() || !square_.allFinite()) return false;

  SetProduct(square_, square_.transpose(), fit.noise);
  fit.noise /= std::max(steps, 1.0);
  fit.weights.setZero();
  fit.covariance.setZero();
  for (Index c = 0; c < size; ++c) {
    SetProduct(factor_.block(size, 0, n, size), inverse.col(c), fit.weights.col(listed_(c)));
    for (Index k = 0; k <= c; ++k) {
      fit.covariance(listed_(c), listed_(k)) = fit.covariance(listed_(k), listed_(c)) =
          inverse.col(c).tail(size - c).dot(inverse.col(k).tail(size - c));
    }
  }
  return true;
}

double Selector::Excitation(const Matrix& moments) {
  const Index m = shape_.actions;
  count_ = 0;
  Append(0, columns_.action_level, kLeastUnit);
  Append(columns_.readings, shape_.action_at(), kLeastUnit);
  Append(columns_.actions + m, shape_.action_size() - m, kLeastUnit);
  Append(columns_.actions, m, kLeastUnit);
  Factor(moments);
  double least = 1;
  for (Index j = 0; j < m; ++j) {
    const double own = std::pow(factor_(count_ - m + j, count_ - m + j), 2) - kLeastUnit;
    least = std::min(least,
                     own / (moments(columns_.actions + j, columns_.actions + j) + kResidualWindow));
  }
  return least;
}

}  // namespace wary
