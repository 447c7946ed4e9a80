// A critic of normalised Gaussian units that cover a region of one or two states.

#ifndef WARY_CORE_POLICY_GRID_GRID_H_
#define WARY_CORE_POLICY_GRID_GRID_H_

#include <array>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/policy/grid/axis.h"
#include "core/problem/problem.h"

namespace wary {

// Unit i at centre cᵢ holds a value Jᵢ and a costate λᵢ. With normalised activations wᵢ(x), each
// the product of one from either axis,
//
//   λ(x) = Σ wᵢ λᵢ,   J(x) = Σ wᵢ (Jᵢ + ½ λᵢᵀ (x − cᵢ)).
//
// The ½ makes this reproduce any quadratic J, so a linear plant loses next to nothing to the grid.
// A second state that does not exist stays at 0. Allocates only on construction.
class Grid {
 public:
  using Point = Eigen::Vector2d;
  using Square = Eigen::Matrix2d;

  struct Critic {
    double value = 0;
    Point costate = Point::Zero();
    Square slope = Square::Zero();
  };

  struct Activation {
    std::array<GridAxis::Place, 2> places;
    std::array<Index, 4> units;
    std::array<double, 4> weights;
  };

  explicit Grid(const Problem& problem);

  Index size() const { return units_.cols(); }
  Point Centre(Index unit) const;
  // The mean size of the cells around a unit.
  Point Spacing(Index unit) const;
  // The k-th unit of a sweep. Successive sweeps run in each diagonal direction in turn.
  Index InSweep(Index sweep, Index k) const;

  // The quadratic that J rises by beyond the region's edge. Extrapolating the units instead would
  // be unstable wherever the plant flows out. The terminal cost is not saved.
  void SetTerminalCost(const Point& centre, const Square& slope);

  Activation Activate(const Point& state) const;
  // Adds `share` of the critic at the state to `sum`.
  void Accumulate(const Point& state, double share, Critic& sum) const;

  double value(Index unit) const { return units_(0, unit); }
  double least_value() const { return units_.row(0).minCoeff(); }
  Point costate(Index unit) const { return units_.col(unit).tail<2>(); }

  // Sets a unit. The costate is limited by the neighbours' values, or J would dip at the foot of
  // every cliff, and the actor would steer into the dip.
  void Set(Index unit, double value, const Point& costate);

  // The same, as it is.
  void Assume(Index unit, double value, const Point& costate) {
    units_.col(unit) << value, costate;
  }

  void Transfer(Archive& archive) { archive.Array("units", units_); }

 private:
  std::array<Index, 2> Indices(Index unit) const {
    return {unit % axes_[0].size(), unit / axes_[0].size()};
  }
  Point FromRest(const Point& state) const;
  double TerminalCost(const Point& state) const;
  double Limit(Index unit, int axis, double costate) const;

  std::array<GridAxis, 2> axes_;
  Eigen::Matrix3Xd units_;
  Point rest_ = Point::Zero();
  Square terminal_slope_ = Square::Zero();
  double rest_level_ = 0;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_GRID_GRID_H_
