// Converts between the user's units and Problem's coordinates, (value − origin) / scale.

#ifndef WARY_CORE_RUNTIME_UNITS_H_
#define WARY_CORE_RUNTIME_UNITS_H_

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "core/algebra.h"
#include "core/base/record_schema.h"
#include "core/config.h"
#include "core/problem/problem.h"

namespace wary {

// The states, or the actions. Results are always finite. Allocates only on construction.
struct Axes {
  double ToProblem(Index i, double value) const;
  void ToProblem(std::span<const double> values, Vector& scaled) const;
  double ToUser(Index i, double scaled) const { return Finite(origin(i) + scale(i) * scaled); }
  void ToUser(VectorView scaled, std::vector<double>& values) const;
  // For differences and deviations, which have no origin.
  double SpreadToUser(Index i, double scaled) const { return Finite(scale(i) * scaled); }
  void CovarianceToUser(const Matrix& scaled, std::vector<double>& values) const;

  static double Finite(double value) {
    constexpr double kLargest = std::numeric_limits<double>::max();
    if (std::abs(value) <= kLargest) [[likely]]
      return value;
    return value < 0 ? -kLargest : kLargest;
  }

  Vector origin;
  Vector scale;  // The config's, unless a ScaleFinder has found a better one.
};

// A row-major matrix that maps `from` to `to`.
void MapToProblem(std::span<const double> values, const Axes& to, const Axes& from,
                  Eigen::Ref<Matrix> scaled);
std::vector<double> MapToUser(MatrixView scaled, const Axes& to, const Axes& from);

struct Units {
  // Puts the origin at the targets. An action without one rests at 0, or else mid-range.
  explicit Units(const Config& resolved);

  // Fills the problem from the config, and sets cost_unit. Allocates only for an empty problem.
  void Pose(const Config& resolved, Problem& problem);

  RecordUnits OfRecord() const;

  Axes states, actions;
  Axes disturbances;     // Each has its origin where it was first measured.
  Vector rest;           // Where each action without a target is first taken to hold the plant.
  double cost_unit = 1;  // The user's cost for a Problem cost of 1.
};

}  // namespace wary

#endif  // WARY_CORE_RUNTIME_UNITS_H_
