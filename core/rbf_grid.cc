#include <algorithm>
#include <cmath>

#include "core/rbf_grid.h"

namespace wary {
namespace {

constexpr Index kCells = 40;
constexpr Index kCellsOfOneState = 200;
constexpr double kFarthest = 1e6;

// The normalised activation of the upper of two units, tabulated across the cell between them.
constexpr int kTableCells = 128;
const std::array<double, kTableCells + 2> kBlend = [] {
  // Solves 2a = exp(a) − 1, which gives the activation a slope of 1 at each centre.
  constexpr double kSharpness = 1.2564;
  const auto gaussian = [](double d) {
    return std::exp(-kSharpness * d * d) - std::exp(-kSharpness);
  };
  std::array<double, kTableCells + 2> table{};
  for (int k = 0; k < std::ssize(table); ++k) {
    const double inside = static_cast<double>(k) / kTableCells;
    table[k] = gaussian(1 - inside) / (gaussian(inside) + gaussian(1 - inside));
  }
  return table;
}();

double Blend(double inside) {
  const double scaled = inside * kTableCells;
  const int k = static_cast<int>(scaled);
  return kBlend[k] + (scaled - k) * (kBlend[k + 1] - kBlend[k]);
}

}  // namespace

RbfGrid::RbfGrid(const Problem& problem) : states_(problem.states()) {
  const Index cells = states_ == 1 ? kCellsOfOneState : kCells;
  for (Index i = 0; i < states_; ++i) {
    periodic_[i] = problem.period(i) > 0;
    counts_[i] = periodic_[i] ? cells : cells + 1;
    origin_(i) = problem.state_min(i);
    cell_(i) = (problem.state_max(i) - problem.state_min(i)) / static_cast<double>(cells);
  }
  units_.setZero(3, size());
}

RbfGrid::Point RbfGrid::Position(VectorView state) const {
  return (Point(state(0), states_ > 1 ? state(1) : 0) - origin_).cwiseQuotient(cell_);
}

void RbfGrid::State(const Point& position, Eigen::Ref<Vector> state) const {
  for (Index i = 0; i < states_; ++i) state(i) = origin_(i) + cell_(i) * position(i);
}

RbfGrid::Point RbfGrid::Centre(Index unit) const {
  const Index column = unit / counts_[0];
  return {static_cast<double>(unit - column * counts_[0]), static_cast<double>(column)};
}

Index RbfGrid::InSweep(Index sweep, Index k) const {
  const Index row = k % counts_[0];
  const Index unit = sweep % 4 < 2 ? k : k + counts_[0] - 1 - 2 * row;
  return sweep % 2 == 0 ? unit : size() - 1 - unit;
}

RbfGrid::Activation RbfGrid::Activate(const Point& position) const {
  Activation active;
  std::array<Index, 2> lower{};
  std::array<Index, 2> upper{};
  for (int axis = 0; axis < 2; ++axis) {
    const Index count = counts_[axis];
    const auto width = static_cast<double>(count);
    // Written so that NaN, too, becomes a place on the grid.
    const double wanted =
        position(axis) < kFarthest ? std::max(position(axis), -kFarthest) : kFarthest;
    double place = wanted;
    if (periodic_[axis]) {
      if (place < 0 || place >= width) place -= width * std::floor(place / width);
      lower[axis] = std::min(static_cast<Index>(place), count - 1);
      upper[axis] = lower[axis] + 1 == count ? 0 : lower[axis] + 1;
      active.beyond(axis) = 0;
    } else {
      place = std::clamp(place, 0.0, width - 1);
      lower[axis] = std::min(static_cast<Index>(place), count - 2);
      upper[axis] = lower[axis] + 1;
      active.beyond(axis) = wanted - place;
    }
    active.inside(axis) = place - static_cast<double>(lower[axis]);
    active.blend(axis) = Blend(active.inside(axis));
  }
  const double a = active.blend(0);
  const double b = active.blend(1);
  active.units = {lower[0] + counts_[0] * lower[1], upper[0] + counts_[0] * lower[1],
                  lower[0] + counts_[0] * upper[1], upper[0] + counts_[0] * upper[1]};
  active.weights = {(1 - a) * (1 - b), a * (1 - b), (1 - a) * b, a * b};
  return active;
}

void RbfGrid::Accumulate(const Point& position, double share, Critic& sum) const {
  const Activation active = Activate(position);
  const auto& w = active.weights;
  const std::array<Point, 4> costates = {costate(active.units[0]), costate(active.units[1]),
                                         costate(active.units[2]), costate(active.units[3])};
  Point mean = w[0] * costates[0] + w[1] * costates[1] + w[2] * costates[2] + w[3] * costates[3];
  Eigen::Matrix2d slope;
  slope.col(0) = (1 - active.blend(1)) * (costates[1] - costates[0]) +
                 active.blend(1) * (costates[3] - costates[2]);
  slope.col(1) = (1 - active.blend(0)) * (costates[2] - costates[0]) +
                 active.blend(0) * (costates[3] - costates[1]);

  // The header's sum, rearranged, with the half percent that the activations miss put right.
  const Point bow = active.blend.array() * (1 - active.blend.array()) * slope.diagonal().array();
  double total = w[0] * value(active.units[0]) + w[1] * value(active.units[1]) +
                 w[2] * value(active.units[2]) + w[3] * value(active.units[3]) - bow.sum() / 2 +
                 mean.dot(active.inside - active.blend);
  total = std::max(total, 0.5 * std::min({value(active.units[0]), value(active.units[1]),
                                          value(active.units[2]), value(active.units[3])}));

  if (!active.beyond.isZero(0)) {
    Point offset = position - bowl_centre_;
    for (int axis = 0; axis < 2; ++axis) {
      if (periodic_[axis]) offset(axis) = std::remainder(offset(axis), counts_[axis]);
    }
    const double rise = (offset - active.beyond / 2).dot(bowl_ * active.beyond);
    const Point outside = (active.beyond.array() != 0).cast<double>();
    mean = (1 - outside.array()) * mean.array();
    if (rise > 0) {
      total += rise;
      mean += bowl_ * active.beyond + outside.cwiseProduct(bowl_ * (offset - active.beyond));
    }
  }
  sum.value += share * total;
  sum.costate += share * mean;
  sum.slope += share * slope;
}

void RbfGrid::SetBowl(VectorView centre, MatrixView slope) {
  bowl_centre_ = Position(centre);
  bowl_.topLeftCorner(states_, states_) =
      cell_.head(states_).asDiagonal() * slope * cell_.head(states_).asDiagonal();
}

void RbfGrid::Set(Index unit, double value, const Point& costate) {
  units_(0, unit) = std::max(value, 0.0);
  const Index column = unit / counts_[0];
  units_(1, unit) = Limit(unit, 0, unit - column * counts_[0], costate(0));
  if (states_ > 1) units_(2, unit) = Limit(unit, 1, column, costate(1));
}

// Hyman's limiter, eased where J is smoothly convex so that it leaves a quadratic alone.
double RbfGrid::Limit(Index unit, int axis, Index place, double costate) const {
  const Index count = counts_[axis];
  const Index stride = axis == 0 ? 1 : counts_[0];
  std::array<double, 5> values{};
  for (Index k = 0; k < 5; ++k) {
    Index other = place + k - 2;
    other += other < 0 ? count : other >= count ? -count : 0;
    values[k] = value(unit + (other - place) * stride);
  }
  if (!periodic_[axis]) {
    for (Index k = 1 - place; k >= 0; --k)
      values[k] = 3 * (values[k + 1] - values[k + 2]) + values[k + 3];
    for (Index k = count + 2 - place; k < 5; ++k)
      values[k] = 3 * (values[k - 1] - values[k - 2]) + values[k - 3];
  }
  const double behind = values[2] - values[1];
  const double ahead = values[3] - values[2];
  const double convexity =
      std::min({behind - (values[1] - values[0]), ahead - behind, (values[4] - values[3]) - ahead});
  const double largest =
      1.5 * std::min(std::abs(behind), std::abs(ahead)) + std::max(convexity, 0.0) / 2;
  const double between =
      std::min(std::max(costate, std::min(behind, ahead)), std::max(behind, ahead));
  return std::min(std::max(between, -largest), largest);
}

}  // namespace wary
