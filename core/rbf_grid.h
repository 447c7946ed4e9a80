// A critic of normalised Gaussian units that cover a region of one or two states.

#ifndef WARY_CORE_RBF_GRID_H_
#define WARY_CORE_RBF_GRID_H_

#include <array>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem.h"

namespace wary {

// Unit i at centre cᵢ holds a value Jᵢ and a costate λᵢ. With normalised activations wᵢ(x),
//
//   λ(x) = Σ wᵢ λᵢ,   J(x) = Σ wᵢ (Jᵢ + ½ λᵢᵀ (x − cᵢ)).
//
// A Gaussian is lowered to reach 0 at the next centre, so four units are active at a time. Its
// width makes Σ wᵢ cᵢ = x to 0.5% of a cell, and the ½ then reproduces any quadratic J, so a linear
// plant loses next to nothing to the grid.
//
// Positions are in cells from the first centre, and costates are per cell. A second state that does
// not exist has one unit and stays at 0.
class RbfGrid {
 public:
  using Point = Eigen::Vector2d;

  struct Critic {
    double value = 0;
    Point costate = Point::Zero();
    Eigen::Matrix2d slope = Eigen::Matrix2d::Zero();
  };

  struct Activation {
    std::array<Index, 4> units;
    std::array<double, 4> weights;
    Point blend;   // The weight of the upper units along each state.
    Point inside;  // The position within the cell.
    Point beyond;  // What is left of the position past the region's edge.
  };

  explicit RbfGrid(const Problem& problem);

  Index size() const { return counts_[0] * counts_[1]; }
  // The size of a cell along each state.
  const Point& cell() const { return cell_; }

  Point Position(VectorView state) const;
  void State(const Point& position, Eigen::Ref<Vector> state) const;
  Point Centre(Index unit) const;
  // The k-th unit of a sweep. Successive sweeps run in each diagonal direction in turn.
  Index InSweep(Index sweep, Index k) const;

  // Beyond the region's edge, J rises as this quadratic does. Extrapolating the units instead would
  // be unstable wherever the plant flows out. The bowl is not saved.
  void SetBowl(VectorView centre, MatrixView slope);

  Activation Activate(const Point& position) const;
  // Adds `share` of the critic at the position to `sum`.
  void Accumulate(const Point& position, double share, Critic& sum) const;

  double value(Index unit) const { return units_(0, unit); }
  Point costate(Index unit) const { return units_.col(unit).tail<2>(); }
  double LeastValue() const { return units_.row(0).minCoeff(); }

  // Sets a unit. The costate is limited by the neighbours' values, or J would dip at the foot of
  // every cliff, and the actor would steer into the dip.
  void Set(Index unit, double value, const Point& costate);

  void Transfer(Archive& archive) { archive.Array("units", units_); }

 private:
  double Limit(Index unit, int axis, Index place, double costate) const;

  Index states_;
  std::array<Index, 2> counts_ = {1, 1};
  std::array<bool, 2> periodic_ = {true, true};
  Point origin_ = Point::Zero();
  Point cell_ = Point::Ones();
  Eigen::Matrix3Xd units_;
  Point bowl_centre_ = Point::Zero();
  Eigen::Matrix2d bowl_ = Eigen::Matrix2d::Zero();
};

}  // namespace wary

#endif  // WARY_CORE_RBF_GRID_H_
