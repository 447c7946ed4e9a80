// Matrices cross the library's boundary both ways, and each side frees what the other allocated.
// Unoptimised, this file also lends the linker its own copies of Eigen's functions.

#include <cmath>
#include <vector>

#include "core/controller.h"
#include "core/riccati.h"

namespace {

// For x' = x + u at unit costs, M is the golden ratio.
bool SolvesRiccati() {
  const wary::Matrix one = wary::Matrix::Identity(9, 9);
  const auto solution = wary::SolveRiccati({one, one, {}, one}, {one, one});
  return solution.ok() &&
         (solution->cost_to_go * one).isApprox((1 + std::sqrt(5.0)) / 2 * one, 1e-9);
}

bool HoldsAnUnstablePlant() {
  const auto controller =
      wary::Controller::Create({.states = {{.scale = 1}}, .actions = {{.scale = 1}}}).value();
  std::vector<double> state = {1};
  for (int step = 0; step < 300; ++step) {
    if (!controller->Step({.state = state}).ok()) return false;
    state[0] = 1.05 * state[0] + controller->answer().action[0] + 0.1 * std::sin(step * step);
  }
  return std::abs(state[0]) < 5;
}

}  // namespace

int main() { return SolvesRiccati() && HoldsAnUnstablePlant() ? 0 : 1; }
