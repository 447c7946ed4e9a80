#include "core/linalg/least_distance.h"

#include <Eigen/Jacobi>
#include <algorithm>
#include <cmath>
#include <span>

namespace wary {
namespace {

// In the outputs' own units. A smaller excess is none.
constexpr double kNoExcess = 1e-9;

}  // namespace

void ActiveSet::Shift() {
  const auto passed = [](Bound& bound) { return --bound.step < 0; };
  Index kept = 0;
  for (Bound& bound : std::span(bounds).first(count)) {
    if (!passed(bound)) bounds[kept++] = bound;
  }
  count = kept;
}

void ActiveSet::Transfer(Archive& archive) {
  archive.Count("count", count, std::ssize(bounds));
  Matrix rows(4, count);
  for (Index p = 0; p < count; ++p) {
    const Bound& bound = bounds[p];
    rows.col(p) << static_cast<double>(bound.step), static_cast<double>(bound.output),
        bound.upper ? 1 : 0, bound.multiplier;
  }
  archive.Array("bounds", rows);
  const auto index = [](double value) {
    return static_cast<Index>(std::fmin(std::fmax(value, 0), 1e6));
  };
  for (Index p = 0; p < count; ++p) {
    bounds[p] = {index(rows(0, p)), index(rows(1, p)), rows(2, p) != 0, rows(3, p)};
  }
}

LeastDistance::LeastDistance(Index inputs, Index most_outputs, Index most_steps, Index most_active)
    : lower(most_steps, most_outputs),
      upper(most_steps, most_outputs),
      softness(most_outputs),
      inputs_(inputs),
      responses_(most_steps * inputs, most_outputs),
      active_(most_active),
      factor_(most_active, most_active),
      wanted_(most_active),
      plan_(most_steps * inputs),
      weights_(most_outputs),
      values_(most_steps, most_outputs),
      is_active_(most_steps, most_outputs) {}

void LeastDistance::Start(Index steps, Index outputs, const ActiveSet& guess) {
  steps_ = steps;
  outputs_ = outputs;
  is_active_.topLeftCorner(steps, outputs).setConstant(false);
  for (Index c = 0; c < outputs; ++c) {
    weights_(c) = 1 / std::sqrt(Row(steps - 1, c).squaredNorm() + softness(c));
  }
  // The guess may be this solver's own set.
  const Index count = guess.count;
  active_.count = 0;
  for (Index p = 0; p < count; ++p) {
    const Bound bound = guess.bounds[p];
    if (bound.step >= steps || bound.output >= outputs) continue;
    if (std::isfinite(Limit(bound)) && !is_active_(bound.step, bound.output)) Add(bound);
  }
}

void LeastDistance::Add(const Bound& bound) {
  const Index last = active_.count++;
  const auto row = Row(bound.step, bound.output);
  auto column = factor_.col(last);
  for (Index p = 0; p < last; ++p) {
    const Bound& other = active_.bounds[p];
    const Index shared = (std::min(bound.step, other.step) + 1) * inputs_;
    const double product = row.head(shared).dot(Row(other.step, other.output).head(shared));
    column(p) = ((bound.upper == other.upper ? product : -product) -
                 factor_.col(p).head(p).dot(column.head(p))) /
                factor_(p, p);
  }
  const double apart = row.squaredNorm() - column.head(last).squaredNorm();
  column(last) = std::sqrt(std::max(apart, 0.0) + softness(bound.output));
  active_.bounds[last] = bound;
  is_active_(bound.step, bound.output) = true;
}

void LeastDistance::Remove(Index position) {
  const Bound& bound = active_.bounds[position];
  is_active_(bound.step, bound.output) = false;
  const Index count = --active_.count;
  for (Index p = position; p < count; ++p) {
    active_.bounds[p] = active_.bounds[p + 1];
    factor_.col(p).head(p + 2) = factor_.col(p + 1).head(p + 2);
  }
  for (Index p = position; p < count; ++p) {
    Eigen::JacobiRotation<double> rotation;
    rotation.makeGivens(factor_(p, p), factor_(p + 1, p));
    factor_.middleCols(p, count - p).applyOnTheLeft(p, p + 1, rotation.adjoint());
  }
}

Index LeastDistance::Descend() {
  const Index count = active_.count;
  for (Index p = 0; p < count; ++p) {
    const Bound& bound = active_.bounds[p];
    const double excess = bound.upper ? -Limit(bound) : Limit(bound);
    wanted_(p) = (excess - factor_.col(p).head(p).dot(wanted_.head(p))) / factor_(p, p);
  }
  for (Index p = count - 1; p >= 0; --p) {
    wanted_(p) /= factor_(p, p);
    wanted_.head(p) -= wanted_(p) * factor_.col(p).head(p);
  }

  double share = 1;
  Index blocked = -1;
  for (Index p = 0; p < count; ++p) {
    if (!std::isfinite(wanted_(p))) return p;
    const double now = std::fmax(active_.bounds[p].multiplier, 0);
    if (wanted_(p) >= 0 || now >= share * (now - wanted_(p))) continue;
    share = now / (now - wanted_(p));
    blocked = p;
  }
  for (Index p = 0; p < count; ++p) {
    double& multiplier = active_.bounds[p].multiplier;
    multiplier = std::fmax(std::lerp(multiplier, wanted_(p), share), 0);
  }
  return blocked;
}

void LeastDistance::Evaluate() {
  plan_.head(steps_ * inputs_).setZero();
  for (const Bound& bound : std::span(active_.bounds).first(active_.count)) {
    const auto row = Row(bound.step, bound.output);
    plan_.head(row.size()) += (bound.upper ? -bound.multiplier : bound.multiplier) * row;
  }
  if (active_.count == 0) {
    values_.topLeftCorner(steps_, outputs_).setZero();
    return;
  }
  for (Index c = 0; c < outputs_; ++c) {
    for (Index k = 0; k < steps_; ++k) values_(k, c) = Row(k, c).dot(plan_.head((k + 1) * inputs_));
  }
}

LeastDistance::Bound LeastDistance::Worst() const {
  Bound worst;
  for (Index c = 0; c < outputs_; ++c) {
    for (Index k = 0; k < steps_; ++k) {
      const double above = values_(k, c) - upper(k, c);
      const double excess = std::max(above, lower(k, c) - values_(k, c));
      if (!(excess > kNoExcess && weights_(c) * excess > worst.multiplier) || is_active_(k, c))
        continue;
      worst = {k, c, above == excess, weights_(c) * excess};
    }
  }
  return worst;
}

LeastDistance::Outcome LeastDistance::Solve(double& work) {
  for (bool added = false;; added = true) {
    const Index newest = active_.count - 1;
    Index blocked = Descend();
    // In exact arithmetic a violated bound is never the first to leave again.
    const bool stalled = added && blocked >= 0 && blocked == newest;
    for (; blocked >= 0; blocked = Descend()) {
      Remove(blocked);
      work -= static_cast<double>(2 * active_.count * active_.count);
    }
    Evaluate();
    work -= static_cast<double>(outputs_ * steps_ * (steps_ * inputs_ + 64)) / 2;
    work -= static_cast<double>((steps_ * inputs_ + 2 * active_.count) * active_.count);

    Bound worst = Worst();
    if (worst.multiplier == 0 || stalled) return Outcome::kSolved;
    if (active_.count == std::ssize(active_.bounds)) return Outcome::kOutOfRoom;
    if (work <= 0) return Outcome::kOutOfWork;
    worst.multiplier = 0;
    Add(worst);
  }
}

}  // namespace wary
