// The centres of a grid's units along one state.

#ifndef WARY_CORE_POLICY_GRID_AXIS_H_
#define WARY_CORE_POLICY_GRID_AXIS_H_

#include <array>
#include <vector>

#include "core/algebra.h"

namespace wary {

// Centres are evenly spaced, except that they crowd around 0, the first setpoint, where a weak
// actuator gives the cost to go its finest detail.
//
// Each unit is a Gaussian, lowered to reach 0 at the neighbouring centres, so two are active at a
// time. The width makes their normalised activations w satisfy Σ wᵢ cᵢ = x to 0.5% of a cell.
class GridAxis {
 public:
  struct Place {
    std::array<Index, 2> units = {0, 0};  // The lower and the upper.
    double blend = 0;                     // The upper unit's normalised activation.
    double inside = 0;                    // The share of the way to the upper unit.
    double width = 1;                     // Of the cell.
    double beyond = 0;                    // The distance past the range's end, signed.
  };

  // A single unit, for a state that does not exist.
  GridAxis() = default;
  // `cells` is how many would span the range at the even spacing.
  GridAxis(double min, double max, bool periodic, int cells);

  Index size() const { return size_; }
  double centre(Index unit) const { return centres_[unit]; }

  // Any value has a place, NaN too.
  Place Locate(double value) const;
  // The short way round, if the state is periodic.
  double Wrap(double difference) const;

  // The unit above, and the distance to it. At the end of a range, the unit itself and 0.
  Index Above(Index unit) const { return unit + 1 < size_ ? unit + 1 : periodic_ ? 0 : unit; }
  Index Below(Index unit) const { return unit > 0 ? unit - 1 : periodic_ ? size_ - 1 : unit; }
  double Gap(Index unit) const { return centres_[unit + 1] - centres_[unit]; }

 private:
  Index size_ = 1;
  bool periodic_ = false;
  std::vector<double> centres_ = {0, 0};  // Then the top of the range.
  std::vector<int> first_cells_;          // The cell at the start of each equal slice of the range.
  double slices_per_length_ = 0;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_GRID_AXIS_H_
