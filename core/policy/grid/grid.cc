#include "core/policy/grid/grid.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/policy/grid/tuning.h"

namespace wary {

Grid::Grid(const Problem& problem) {
  for (Index i = 0; i < problem.states(); ++i) {
    axes_[i] = GridAxis(problem.state_min(i), problem.state_max(i), problem.period(i) > 0,
                        problem.states() == 1 ? kVisitsPerStep : kCells);
  }
  units_.setZero(3, axes_[0].size() * axes_[1].size());
}

Grid::Point Grid::Centre(Index unit) const {
  const auto [i, j] = Indices(unit);
  return {axes_[0].centre(i), axes_[1].centre(j)};
}

Grid::Point Grid::Spacing(Index unit) const {
  const auto spacing = [](const GridAxis& axis, Index i) {
    return axis.size() == 1 ? 1 : (axis.Gap(i) + axis.Gap(axis.Below(i))) / 2;
  };
  const auto [i, j] = Indices(unit);
  return {spacing(axes_[0], i), spacing(axes_[1], j)};
}

Index Grid::InSweep(Index sweep, Index k) const {
  const Index unit = sweep % 4 < 2 ? k : k + axes_[0].size() - 1 - 2 * Indices(k)[0];
  return sweep % 2 == 0 ? unit : size() - 1 - unit;
}

void Grid::SetTerminalCost(const Point& centre, const Square& slope) {
  rest_ = centre;
  terminal_slope_ = slope;
  Index lowest = 0;
  rest_level_ = units_.row(0).minCoeff(&lowest);
  rest_level_ -= TerminalCost(Centre(lowest));
}

Grid::Point Grid::FromRest(const Point& state) const {
  return {axes_[0].Wrap(state(0) - rest_(0)), axes_[1].Wrap(state(1) - rest_(1))};
}

double Grid::TerminalCost(const Point& state) const {
  const Point offset = FromRest(state);
  return offset.dot(terminal_slope_ * offset) / 2;
}

Grid::Activation Grid::Activate(const Point& state) const {
  const GridAxis::Place a = axes_[0].Locate(state(0));
  const GridAxis::Place b = axes_[1].Locate(state(1));
  const Index low = axes_[0].size() * b.units[0];
  const Index high = axes_[0].size() * b.units[1];
  return {.places = {a, b},
          .units = {low + a.units[0], low + a.units[1], high + a.units[0], high + a.units[1]},
          .weights = {(1 - a.blend) * (1 - b.blend), a.blend * (1 - b.blend),
                      (1 - a.blend) * b.blend, a.blend * b.blend}};
}

void Grid::Accumulate(const Point& state, double share, Critic& sum) const {
  const Activation active = Activate(state);
  const auto& [a, b] = active.places;
  Critic here;
  std::array<Point, 4> costates;
  double least = value(active.units[0]);
  for (int k = 0; k < 4; ++k) {
    costates[k] = costate(active.units[k]);
    here.costate += active.weights[k] * costates[k];
    here.value += active.weights[k] * value(active.units[k]);
    least = std::min(least, value(active.units[k]));
  }
  here.slope.col(0) =
      ((1 - b.blend) * (costates[1] - costates[0]) + b.blend * (costates[3] - costates[2])) /
      a.width;
  here.slope.col(1) =
      ((1 - a.blend) * (costates[2] - costates[0]) + a.blend * (costates[3] - costates[1])) /
      b.width;

  // The rest of the header's sum, with the half percent that the activations miss put right.
  for (int axis = 0; axis < 2; ++axis) {
    const GridAxis::Place& place = active.places[axis];
    const double bow = place.blend * (1 - place.blend) * here.slope(axis, axis) * place.width / 2;
    here.value += place.width * (here.costate(axis) * (place.inside - place.blend) - bow);
  }

  // Only a valley of the terminal cost may dip below the units around it. Any other dip would
  // deepen with each sweep, until it passed for the setpoint.
  const Point beyond(a.beyond, b.beyond);
  if (here.value < least) {
    here.value = std::max(here.value, std::min(least, rest_level_ + TerminalCost(state - beyond)));
  }

  if (!beyond.isZero(0)) {
    const Point edge = FromRest(state - beyond);
    const double rise = (edge + beyond / 2).dot(terminal_slope_ * beyond);
    const Point outside = (beyond.array() != 0).cast<double>();
    here.costate -= outside.cwiseProduct(here.costate);
    if (rise > 0) {
      here.value += rise;
      here.costate += terminal_slope_ * beyond + outside.cwiseProduct(terminal_slope_ * edge);
    }
  }
  sum.value += share * here.value;
  sum.costate += share * here.costate;
  sum.slope += share * here.slope;
}

void Grid::Set(Index unit, double value, const Point& costate) {
  units_(0, unit) = std::max(value, 0.0);
  for (int axis = 0; axis < 2; ++axis) {
    if (axes_[axis].size() > 1) units_(1 + axis, unit) = Limit(unit, axis, costate(axis));
  }
}

// Hyman's limiter, eased where J is smoothly convex so that it leaves a quadratic alone.
double Grid::Limit(Index unit, int axis, double costate) const {
  const GridAxis& along = axes_[axis];
  const Index own = Indices(unit)[axis];
  const Index stride = axis == 0 ? 1 : axes_[0].size();
  const std::array<Index, 5> at = {along.Below(along.Below(own)), along.Below(own), own,
                                   along.Above(own), along.Above(along.Above(own))};
  // The secants of the four nearest cells. Past the end of a range they go on changing evenly.
  std::array<double, 4> secants{};
  for (int k = 0; k < 4; ++k) {
    if (at[k] == at[k + 1]) continue;
    secants[k] = (value(unit + (at[k + 1] - own) * stride) - value(unit + (at[k] - own) * stride)) /
                 along.Gap(at[k]);
  }
  for (int k = 1; k >= 0; --k) {
    if (at[k] == at[k + 1]) secants[k] = 2 * secants[k + 1] - secants[k + 2];
    if (at[4 - k] == at[3 - k]) secants[3 - k] = 2 * secants[2 - k] - secants[1 - k];
  }
  const auto [first, behind, ahead, last] = secants;
  const double convexity = std::max(std::min({behind - first, ahead - behind, last - ahead}), 0.0);
  const double largest =
      kSecantLimit * (std::min(std::abs(behind), std::abs(ahead)) + convexity / 2);
  return Clamp(Clamp(costate, std::min(behind, ahead), std::max(behind, ahead)), -largest, largest);
}

}  // namespace wary
