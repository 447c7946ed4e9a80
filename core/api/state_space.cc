#include "core/api/state_space.h"

#include <algorithm>
#include <cmath>

#include "core/linalg/product.h"

namespace wary {
namespace {

// Responses are followed for this many steps, or fewer if that is more multiplications than this.
constexpr Index kLongestResponse = 20000;
constexpr Index kMostResponseWork = 30'000'000;
// Shares of the final change: the band in which a response has settled, and the motion left when it
// need not be followed further.
constexpr double kSettledBand = 0.05;
constexpr double kAtRest = 1e-7;

// When a path first gets this far from 0, in steps since the change.
double TimeToReach(const Vector& path, double level) {
  double before = 0;
  for (Index k = 0; k < path.size(); ++k) {
    const double here = std::abs(path(k));
    if (here > level) return static_cast<double>(k) + (level - before) / (here - before);
    before = here;
  }
  return 0;
}

// `path` starts one step after the change.
Response Summarise(const Vector& path, bool settles) {
  Response response;
  const Index steps = path.size();
  const double last = path(steps - 1);
  // The dead time ends where the line through a tenth and a fifth of the response starts, which a
  // learned model's ripple hardly moves. One that runs away is judged by its first scale of travel.
  const double size = std::min(path.cwiseAbs().maxCoeff(), settles ? HUGE_VAL : 1);
  const double start = 2 * TimeToReach(path, size / 10) - TimeToReach(path, size / 5);
  response.dead_steps = start > 0 ? static_cast<int>(std::lround(start)) : 0;
  if (!settles) return response;
  response.gain = last;
  const double band =
      kSettledBand * std::max(std::abs(last), kSettledBand * path.cwiseAbs().maxCoeff());
  Index settled = steps;
  while (settled > 0 && std::abs(path(settled - 1) - last) <= band) --settled;
  response.settling_steps = static_cast<int>(settled + 1);
  return response;
}

}  // namespace

Matrix StateSpace::Closed() const {
  Matrix closed = a;
  AddProduct(b, gain, closed);
  return closed;
}

StateSpace ToStateSpace(const LocalModel& model, const Matrix& gain) {
  const Index n = gain.cols();
  return {model.jacobian.leftCols(n),
          model.jacobian.rightCols(gain.rows()),
          Matrix::Identity(n, n),
          gain,
          0,
          model.by_disturbance};
}

StateSpace ToStateSpace(const MemoryLearner& memory, bool forecaster) {
  const MemoryModel& model = memory.model();
  Realisation plant = memory.policy().plant();
  if (forecaster) plant.Build(model.forecaster(), model.forecaster_past());
  const Index m = model.past().shape().actions;
  StateSpace space = {plant.jacobian.leftCols(plant.size()), plant.jacobian.rightCols(m),
                      plant.input, memory.policy().gain(), plant.error_at()};
  if (forecaster || memory.in_step_test()) space.gain.setZero();
  // The realisation's action is the change from the last, which its state ends with.
  space.a.rightCols(m) -= space.b;
  space.gain.rightCols(m) += Matrix::Identity(m, m);
  space.by_disturbance = space.a * plant.by_disturbance - plant.by_disturbance;
  return space;
}

StateSpace ToStateSpace(const CurvedMemory& memory, const LocalModel& lifted) {
  StateSpace space = ToStateSpace(lifted, memory.lifted_tangent().gain);
  space.input = memory.input();
  return space;
}

std::vector<Response> StepResponses(const StateSpace& plant, Matrix move) {
  const Index n = plant.input.cols();
  const Index m = move.cols();
  if (m == 0) return {};
  const Index most =
      std::clamp<Index>(kMostResponseWork / (plant.a.size() * m), 1, kLongestResponse);
  Matrix next = move;
  Vector reached = Vector::Zero(n * m);
  Matrix paths(n * m, most);
  Index steps = 0;
  for (double fastest = 0; steps < most && reached.lpNorm<1>() < 1 / kAtRest / kAtRest;
       move.swap(next)) {
    reached += plant.readings(move).transpose().reshaped();
    paths.col(steps++) = reached;
    fastest = std::max(fastest, move.lpNorm<1>());
    if (move.lpNorm<1>() <= kAtRest * fastest) break;
    SetProduct(plant.a, move, next);
  }
  std::vector<Response> responses;
  for (Index k = 0; k < n * m; ++k) {
    const Vector path = paths.row(k).head(steps);
    // It has settled if its last quarter barely moved.
    const auto late = path.tail(steps / 4 + 1);
    const bool rests = steps < most && reached.lpNorm<1>() < 1 / kAtRest / kAtRest;
    const double drift = late.maxCoeff() - late.minCoeff();
    responses.push_back(Summarise(
        path, rests || drift <= kSettledBand * kSettledBand * path.cwiseAbs().maxCoeff()));
  }
  return responses;
}

double MotionGrowth(const StateSpace& plant) {
  const Matrix closed = plant.Closed();
  Matrix move = -plant.input;
  AddProduct(closed, plant.input, move);
  Matrix next = move;
  const Index most =
      std::clamp<Index>(kMostResponseWork / (closed.size() * move.cols()), 2, kLongestResponse);
  std::vector<double> sizes = {move.norm()};
  while (std::ssize(sizes) <= most &&
         std::abs(std::log(sizes.back() / sizes.front())) < -std::log(kAtRest)) {
    SetProduct(closed, move, next);
    move.swap(next);
    sizes.push_back(move.norm());
  }
  const std::size_t half = sizes.size() / 2;
  return half == 0 ? 0
                   : std::pow(sizes.back() / sizes[sizes.size() - 1 - half],
                              2 / static_cast<double>(half));
}

}  // namespace wary
