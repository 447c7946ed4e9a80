#include "core/policy/grid/axis.h"

#include <algorithm>
#include <cmath>

#include "core/base/clamp.h"
#include "core/policy/grid/tuning.h"
#include "core/policy/guards.h"

namespace wary {
namespace {

constexpr int kSlices = 512;  // Of the table that finds a cell.

// The upper unit's normalised activation, tabulated across a cell.
constexpr int kTableCells = 128;
const std::array<double, kTableCells + 2> kBlend = []() noexcept {
  // Solves 2a = exp(a) − 1, which gives the activation a slope of 1 at each centre.
  constexpr double kSharpness = 1.2564;
  const auto unit = [](double d) { return std::exp(-kSharpness * d * d) - std::exp(-kSharpness); };
  std::array<double, kTableCells + 2> table{};
  for (int k = 0; k < std::ssize(table); ++k) {
    const double inside = static_cast<double>(k) / kTableCells;
    table[k] = unit(1 - inside) / (unit(inside) + unit(1 - inside));
  }
  return table;
}();

double Blend(double inside) {
  const double scaled = inside * kTableCells;
  const int k = static_cast<int>(scaled);
  return kBlend[k] + (scaled - k) * (kBlend[k + 1] - kBlend[k]);
}

// Appends centres from beside `from` to exactly `to`.
void Spread(double from, double to, double spacing, std::vector<double>& centres) {
  std::vector<double> distances;
  double distance = 0;
  double gap = kFinestCell * spacing;
  while (distance + gap / 2 < std::abs(to - from)) {
    distances.push_back(distance += gap);
    gap = std::min(gap * kCellWidening, spacing);
  }
  for (const double part : distances) centres.push_back(std::lerp(from, to, part / distance));
}

}  // namespace

GridAxis::GridAxis(double min, double max, bool periodic, int cells) : periodic_(periodic) {
  const double spacing = (max - min) / cells;
  const double focus = periodic ? 0 : Clamp(0.0, min, max);
  centres_ = {focus};
  Spread(focus, periodic ? (min - max) / 2 : min, spacing, centres_);
  std::ranges::reverse(centres_);
  Spread(focus, periodic ? (max - min) / 2 : max, spacing, centres_);
  size_ = std::ssize(centres_) - (periodic ? 1 : 0);

  slices_per_length_ = kSlices / (centres_.back() - centres_.front());
  for (int slice = 0, cell = 0; slice <= kSlices; ++slice) {
    const double start = centres_.front() + slice / slices_per_length_;
    while (cell + 2 < std::ssize(centres_) && centres_[cell + 1] < start) ++cell;
    first_cells_.push_back(cell);
  }
  if (!periodic) centres_.push_back(centres_.back());
}

double GridAxis::Wrap(double difference) const {
  const double half = centres_.back();
  return periodic_ && std::abs(difference) > half ? std::remainder(difference, 2 * half)
                                                  : difference;
}

GridAxis::Place GridAxis::Locate(double value) const {
  if (size_ == 1) return {};
  value = Wrap(value < kHuge ? std::max(value, -kHuge) : kHuge);
  const double within = Clamp(value, centres_.front(), centres_.back());
  Index cell = first_cells_[static_cast<int>((within - centres_.front()) * slices_per_length_)];
  while (centres_[cell + 1] < within) ++cell;
  const double inside = std::max(within - centres_[cell], 0.0) / Gap(cell);
  return {.units = {cell, Above(cell)},
          .blend = Blend(inside),
          .inside = inside,
          .width = Gap(cell),
          .beyond = value - within};
}

}  // namespace wary
