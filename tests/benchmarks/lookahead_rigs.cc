#include "tests/benchmarks/lookahead_rigs.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <span>
#include <unsupported/Eigen/MatrixFunctions>

#include "tests/benchmarks/quadratic_program.h"

namespace wary::bench {
namespace {

constexpr double kFullTurn = 2 * std::numbers::pi;

class GaussianNoise {
 public:
  GaussianNoise(std::uint64_t seed, std::string_view purpose)
      : random_(PrivateStream(seed, purpose)) {}

  double operator()(double deviation) { return deviation * normal_(random_); }
  Vector operator()(const Vector& deviations) {
    Vector noise = deviations;
    for (double& value : noise) value = (*this)(value);
    return noise;
  }

 private:
  PlantRandom random_;
  std::normal_distribution<double> normal_;
};

// Columns of a matrix, which are the rows of a preview.
std::span<const double> Columns(const Matrix& matrix, Index first, Index count = 1) {
  return {matrix.col(first).data(), static_cast<std::size_t>(count * matrix.rows())};
}

std::span<const double> Values(const Vector& vector) {
  return {vector.data(), static_cast<std::size_t>(vector.size())};
}

KnownRun BlankRun(Matrix a, Matrix b, Index steps, Index horizon) {
  const Matrix zero = Matrix::Zero(a.rows(), steps + horizon);
  const Index actions = b.cols();
  return {.a = std::move(a),
          .b = std::move(b),
          .rest = Vector::Zero(actions),
          .horizon = horizon,
          .states = zero.leftCols(steps),
          .pushes = zero,
          .setpoints = zero,
          .prices = Matrix::Zero(actions, zero.cols()),
          .band_mins = zero.array() - HUGE_VAL};
}

// A PI on one reading.
Control SingleLoop(const PidTuning& tuning, const Signal& action, std::size_t reading,
                   std::function<double(const Observation&)> setpoint) {
  return [pid = Pid({tuning}, {action}), reading,
          setpoint = std::move(setpoint)](const Observation& now) mutable {
    return pid.Step(Vector::Constant(1, now.state[reading]), Vector::Constant(1, setpoint(now)));
  };
}

// The building's steps are a quarter of an hour.
constexpr Index kBuildingDay = 96;
constexpr Index kBuildingSteps = 28 * kBuildingDay;
constexpr Index kBuildingPreview = kBuildingDay / 2;
constexpr double kWarmest = 24;
constexpr double kBoiler = 8;

// A deviation that forgets 1 − `kept` of itself in each step.
Vector Wander(GaussianNoise noise, double kept, double step_deviation, Index steps) {
  Vector path = Vector::Zero(steps);
  for (Index k = 1; k < steps; ++k) path(k) = kept * path(k - 1) + noise(step_deviation);
  return path;
}

struct BuildingWorld {
  KnownRun known;  // With the first state only.
  Matrix weather;  // The outdoor temperature and the sun.
};

// The states are the air, the wall and the radiator.
BuildingWorld MakeBuildingWorld(std::uint64_t seed) {
  constexpr double kInner = 1 / 0.9, kAirOut = 1 / 15.0, kWallOut = 1 / 4.5;  // In kW per kelvin.
  Matrix flows = Matrix::Zero(6, 6);
  flows.row(0) << -2 * kInner - kAirOut, kInner, kInner, 0, kAirOut, 3;
  flows.row(1) << kInner, -kInner - kWallOut, 0, 0, kWallOut, 0;
  flows.row(2) << kInner, 0, -kInner, 1, 0, 0;
  const Eigen::Array3d capacities(1.1, 6, 0.4);  // In kWh per kelvin.
  flows.topRows(3).array().colwise() /= 4 * capacities;
  const Matrix model = flows.exp();

  const Index count = kBuildingSteps + kBuildingPreview;
  KnownRun known =
      BlankRun(model.block(0, 0, 3, 3), model.block(0, 3, 3, 1), kBuildingSteps, kBuildingPreview);
  known.states.col(0) << 21, 17, 24;
  Matrix weather(2, count);
  const Vector drift = Wander({seed, "outdoor"}, 0.997, 0.2, count);
  PlantRandom clouds = PrivateStream(seed, "clouds");
  double brightness = 0;
  for (Index k = 0; k < count; ++k) {
    const double hour = static_cast<double>(k % kBuildingDay) / 4;
    if (hour == 0) brightness = std::uniform_real_distribution<double>(0.05, 0.5)(clouds);
    weather(0, k) = 4 + 4 * std::sin(kFullTurn * (hour - 9) / 24) + drift(k);
    weather(1, k) =
        std::abs(hour - 12) < 4 ? brightness * std::sin(kFullTurn * (hour - 8) / 16) : 0;
    const bool day = hour >= 7 && hour < 22;
    const double off_peak = day ? 0.25 : 0.1;
    known.prices(0, k) = (hour >= 16 && hour < 20 ? 0.6 : off_peak) / 4;
    known.band_mins(0, k) = day ? 20 : 16;
  }
  known.pushes = model.block(0, 4, 3, 2).lazyProduct(weather);
  return {known, weather};
}

// Of the last two weeks.
double Bill(const KnownRun& known, const Vector& power) {
  const Index half = kBuildingSteps / 2;
  return known.prices.row(0).segment(half, half).dot(power.tail(half));
}

Outcome PlayBuilding(const Control& control, std::uint64_t seed, double forecast_error) {
  auto [known, weather] = MakeBuildingWorld(seed);
  const double kept = std::exp(-1.0 / kBuildingDay);
  Matrix forecast = weather;
  forecast.row(0) +=
      Wander({seed, "forecast"}, kept, forecast_error * std::sqrt(1 - kept * kept), weather.cols());
  const Matrix coldest = known.band_mins.topRows(1);
  GaussianNoise noise(seed, "sensor");
  Vector state = known.states.col(0);
  Vector power(kBuildingSteps);
  Vector discomfort(kBuildingSteps);
  for (Index k = 0; k < kBuildingSteps; ++k) {
    known.states.col(k) = state;
    const double reading = std::round(10 * (state(0) + noise(0.03))) / 10;
    power(k) = control({.state = {&reading, 1},
                        .disturbance = Columns(weather, k),
                        .preview = {.disturbance = Columns(forecast, k, kBuildingPreview),
                                    .band_min = Columns(coldest, k, kBuildingPreview),
                                    .price = Columns(known.prices, k, kBuildingPreview)}})(0);
    discomfort(k) = std::abs(state(0) - std::clamp(state(0), coldest(0, k), kWarmest)) / 4;
    state = (known.a.lazyProduct(state) + known.b * power(k) + known.pushes.col(k)).eval();
  }
  return {{{"bill", Bill(known, power)},
           {"discomfort", discomfort.tail(kBuildingSteps / 2).sum()},
           {"first discomfort", discomfort.head(kBuildingSteps / 2).sum()}},
          known};
}

constexpr double kHottest = 327;

Outcome PlayCappedReactor(const Control& control, std::uint64_t seed) {
  GaussianNoise noise(seed, "reactor");
  Vector state{{0.8773, 324.48}};
  Vector coolant{{300.0}};
  double feed = 0;
  Eigen::ArrayXd excess(2000);
  for (double& over : excess) {
    const Vector reading = state + noise(Vector{{0.001, 0.03}});
    coolant = control({.state = Values(reading), .applied_action = Values(coolant)});
    feed = 0.98 * feed + noise(0.05);
    for (int part = 0; part < 10; ++part) {
      const double kelvin = state(1);
      const double burn = 7.2e10 * std::exp(-8750 / kelvin) * state(0);
      state(0) += 0.01 * (1 - state(0) - burn);
      state(1) += 0.01 * (350 + feed - kelvin + 209.2 * burn + 2.092 * (coolant(0) - kelvin));
    }
    over = state(1) - kHottest;
  }
  return {{{"crossings", 100 * (1 - (excess <= 0).cast<double>().mean())},
           {"worst excess", std::max(excess.maxCoeff<Eigen::PropagateNaN>(), 0.0)},
           {"gap", -excess.tail(1000).mean()}}};
}

constexpr double kCartReach = 2;
constexpr double kCartWall = kCartReach + 0.05;
constexpr double kCartSpeed = 0.6;

Outcome PlayCappedCart(const Control& control, std::uint64_t seed) {
  constexpr Index kSteps = 2000;
  KnownRun known = BlankRun(Matrix{{1, 0.1}, {0, 0.995}}, Matrix{{0.005}, {0.1}}, kSteps, 20);
  GaussianNoise noise(seed, "cart");
  Vector state = Vector::Zero(2);
  Eigen::ArrayXd errors(kSteps);
  double crossings = 0;
  for (Index k = 0; k < kSteps; ++k) {
    known.states.col(k) = state;
    known.setpoints(0, k) = k / 100 % 2 == 0 ? 0 : kCartReach;
    const double force =
        control({.state = Values(state), .setpoint = Columns(known.setpoints, k)})(0);
    state = (known.a.lazyProduct(state) + known.b * force * (1 + noise(0.2))).eval();
    state += noise(Vector{{0.001, 0.003}});
    errors(k) = std::abs(state(0) - known.setpoints(0, k));
    if (!(state(0) <= kCartWall && std::abs(state(1)) <= kCartSpeed)) ++crossings;
  }
  return {{{"crossings", 100 * crossings / kSteps}, {"error", errors.tail(kSteps / 2).mean()}},
          known};
}

constexpr double kQuadrotorMass = 0.486;
constexpr double kHoverThrust = 9.81 * kQuadrotorMass / 2;  // Of each rotor.
constexpr double kQuadrotorPeriod = 0.02;

// The state is x, z, the tilt, and their speeds.
Vector Fly(Vector state, const Vector& thrust) {
  for (int part = 0; part < 4; ++part) {
    const double lift = thrust.sum() / kQuadrotorMass;
    state.tail(3) += kQuadrotorPeriod / 4 *
                     Eigen::Vector3d(-lift * std::sin(state(2)), lift * std::cos(state(2)) - 9.81,
                                     0.25 * (thrust(0) - thrust(1)) / 0.00383);
    state.head(3) += kQuadrotorPeriod / 4 * state.tail(3);
  }
  return state;
}

LinearPlant Hovering() {
  Matrix jacobian(6, 8);
  for (Index j = 0; j < 8; ++j) {
    const Vector nudge = 1e-6 * Vector::Unit(8, j);
    jacobian.col(j) = Fly(nudge.head(6), nudge.tail(2).array() + kHoverThrust) / 1e-6;
  }
  return {.a = jacobian.leftCols(6), .b = jacobian.rightCols(2)};
}

// Ten seconds at rest, and then a figure of eight that grows to its size in three.
Eigen::Vector2d FigureOfEight(Index step) {
  const double time = std::max(static_cast<double>(step) * kQuadrotorPeriod - 10, 0.0);
  const double phase = kFullTurn * time / 6;
  return std::min(time / 3, 1.0) * Eigen::Vector2d(std::sin(phase), std::sin(2 * phase) / 2);
}

Outcome PlayQuadrotor(const Control& control, std::uint64_t seed) {
  constexpr Index kSteps = 3000;
  const LinearPlant hovering = Hovering();
  KnownRun known = BlankRun(hovering.a, hovering.b, kSteps, 50);
  known.rest.setConstant(kHoverThrust);
  known.pushes.colwise() = -known.b.lazyProduct(known.rest).eval();
  Matrix& path = known.setpoints;
  for (Index k = 0; k < path.cols(); ++k) {
    path.col(k) << FigureOfEight(k), 0,
        (FigureOfEight(k + 1) - FigureOfEight(k - 1)) / (2 * kQuadrotorPeriod), 0;
  }
  GaussianNoise noise(seed, "quadrotor");
  Vector state = Vector::Zero(6);
  Eigen::ArrayXd misses(kSteps);
  bool crashed = false;
  double crashes = 0;
  for (Index k = 0; k < kSteps; ++k) {
    known.states.col(k) = state;
    const Vector reading = state + noise(Vector{{0.001, 0.001, 0.003, 0.01, 0.01, 0.02}});
    const Vector thrust = control({.state = Values(reading),
                                   .setpoint = Columns(path, k),
                                   .episode_start = crashed,
                                   .preview = {.setpoint = Columns(path, k, known.horizon)}});
    state = Fly(state, thrust + noise(Vector(0.02 * thrust)));
    misses(k) = (state - path.col(k + 1)).head(2).norm();
    crashed = !(std::abs(state(2)) <= 1.2 && misses(k) <= 5);
    if (!crashed) continue;
    state = path.col(k + 1);
    ++crashes;
  }
  return {{{"error", std::sqrt(misses.tail(1200).square().mean())}, {"crashes", crashes}}, known};
}

// Linear-quadratic tracking with the same preview and costs, on the true model at hover.
Control TrackHovering(const QuadraticCost& cost) {
  const LinearPlant plant = Hovering();
  const auto [cost_to_go, gain] = SolveRiccati(plant, cost).value();
  const Matrix loop = plant.a + plant.b * gain;
  const Matrix by_pull =
      (cost.action + plant.b.transpose() * cost_to_go * plant.b).llt().solve(plant.b.transpose());
  return [=, cost_to_go = cost_to_go, gain = gain](const Observation& now) -> Vector {
    const Matrix path =
        Unflatten(now.preview.setpoint, std::ssize(now.preview.setpoint) / 6, 6).transpose();
    Vector pull = cost_to_go * path.col(path.cols() - 1);
    for (Index k = path.cols() - 2; k > 0; --k)
      pull = cost.state * path.col(k) + loop.transpose() * pull;
    const Vector change = by_pull * pull + gain * ToVector(now.state);
    return kHoverThrust + change.array().max(-kHoverThrust).min(kHoverThrust);
  };
}

}  // namespace

LookaheadRig Room(Outdoor outdoor) {
  const bool as_state = outdoor == Outdoor::kState;
  Config config = {.states = {{.name = "air", .scale = 0.5, .target = 21}},
                   .actions = {{.name = "valve", .min = 0, .max = 100}}};
  (as_state ? config.states : config.disturbances).push_back({.name = "outdoor", .scale = 3});
  if (as_state) config.states[1].weight = 0;
  const auto play = [as_state](const Control& control, std::uint64_t seed) -> Outcome {
    GaussianNoise noise(seed, "room");
    Vector signals{{18, 0}};
    Eigen::ArrayXd errors(1500);
    for (Index k = 0; k < errors.size(); ++k) {
      signals(1) = 5 + 5 * std::sin(kFullTurn * static_cast<double>(k) / 288);
      const double valve = control({.state = Values(signals).first(as_state ? 2 : 1),
                                    .disturbance = Values(signals).last(as_state ? 0 : 1)})(0);
      signals(0) += (signals(1) - signals(0) + 0.3 * valve) / 96 + noise(0.02);
      errors(k) = signals(0) - 21;
    }
    return {{{"error", std::sqrt(errors.tail(750).square().mean())}}};
  };
  return {config, play, [valve = config.actions[0]] {
            return SingleLoop({50, 40}, valve, 0, [](const Observation&) { return 21; });
          }};
}

LookaheadRig Building(double forecast_error) {
  const Signal boiler = {
      .name = "kW", .scale = 1, .min = 0, .max = kBoiler, .weight = 1e-4, .target = 0};
  // The PI warms up two hours early, and keeps half a kelvin in hand.
  const auto setpoint = [](const Observation& now) {
    return std::ranges::max(now.preview.band_min.first(9)) + 0.5;
  };
  return {
      {.states =
           {{.name = "air", .scale = 0.5, .weight = 10, .band_min = 20, .band_max = kWarmest}},
       .actions = {boiler},
       .disturbances = {{.name = "outdoor", .scale = 4}, {.name = "sun", .scale = 0.2}}},
      [=](const Control& control, std::uint64_t seed) {
        return PlayBuilding(control, seed, forecast_error);
      },
      [=] { return SingleLoop({.gain = 3, .reset_steps = 12, .rest = 3}, boiler, 0, setpoint); }};
}

double LeastBill(std::uint64_t seed) {
  const KnownRun known = MakeBuildingWorld(seed).known;
  QuadraticProgram program;
  const Index power = program.AddVariables(kBuildingSteps);
  Index state = program.AddVariables(3);
  for (Index i = 0; i < 3; ++i) program.Constrain({{state + i}}, known.states(i), known.states(i));
  for (Index k = 0; k < kBuildingSteps; ++k) {
    const Index next = program.AddVariables(3);
    for (Index i = 0; i < 3; ++i) {
      QuadraticProgram::Sum sum = QuadraticProgram::Product(known.a, i, state);
      sum.insert(sum.end(), {{power + k, known.b(i)}, {next + i, -1}});
      program.Constrain(sum, -known.pushes(i, k), -known.pushes(i, k));
    }
    program.Constrain({{next}}, known.band_mins(0, k + 1), kWarmest);
    program.Constrain({{power + k}}, 0, kBoiler);
    program.AddPrice(power + k, known.prices(0, k));
    state = next;
  }
  const std::optional<Vector> plan = program.Solve();
  return plan ? Bill(known, plan->segment(power, kBuildingSteps)) : NAN;
}

LookaheadRig CappedReactor() {
  const Signal coolant = {.name = "coolant", .scale = 0.5, .min = 290, .max = 310};
  return {{.states = {{.name = "c", .scale = 0.01, .target = 0.83},
                      {.name = "T", .scale = 1, .weight = 0, .limit_max = kHottest}},
           .actions = {coolant}},
          PlayCappedReactor,
          [=] {
            return SingleLoop({.gain = 2, .reset_steps = 15, .rest = 300}, coolant, 1,
                              [](const Observation&) { return kHottest - 0.3; });
          }};
}

LookaheadRig CappedCart() {
  // It knows the plant, and keeps 15% below the speed limit.
  const auto cascade = [](const Observation& now) {
    const double speed =
        std::clamp(2 * (now.setpoint[0] - now.state[0]), -0.85 * kCartSpeed, 0.85 * kCartSpeed);
    return Vector::Constant(1, std::clamp(5 * (speed - now.state[1]), -1.0, 1.0));
  };
  return {{.states = {{.name = "position", .scale = 0.05, .limit_max = kCartWall},
                      {.name = "speed",
                       .scale = 0.2,
                       .weight = 0,
                       .limit_min = -kCartSpeed,
                       .limit_max = kCartSpeed}},
           .actions = {{.name = "force", .scale = 0.3, .min = -1, .max = 1, .weight = 0.3}}},
          PlayCappedCart,
          [=] { return Control(cascade); }};
}

LookaheadRig Quadrotor() {
  Config config;
  for (const double scale : {0.05, 0.05, 0.5, 0.5, 0.5, 3.0})
    config.states.push_back({.scale = scale});
  config.actions.assign(2, {.scale = 0.3, .min = 0, .max = 2 * kHoverThrust});
  return {config, PlayQuadrotor, [cost = CostOf(config)] { return TrackHovering(cost); }};
}

LookaheadRig Ramp() {
  const auto play = [](const Control& control, std::uint64_t seed) -> Outcome {
    constexpr double kSpeed = 0.5, kPeriod = 0.1;
    GaussianNoise noise(seed, "ramp");
    Vector state = Vector::Zero(2);
    Vector setpoint = Vector::Zero(2);
    Eigen::ArrayXd lags(1500);
    for (Index k = 0; k < lags.size(); ++k) {
      if (k == 300) setpoint(1) = kSpeed;
      lags(k) = (setpoint(0) - state(0)) / (kSpeed * kPeriod);
      const double force = control({.state = Values(state), .setpoint = Values(setpoint)})(0);
      state += kPeriod * Eigen::Vector2d(state(1) + kPeriod / 2 * force, force) +
               noise(Vector{{0.001, 0.003}});
      setpoint(0) += kPeriod * setpoint(1);
    }
    return {{{"lag", lags.tail(750).mean()}}};
  };
  return {{.states = {{.name = "position", .scale = 0.05}, {.name = "speed", .scale = 0.2}},
           .actions = {{.name = "force", .scale = 0.3, .min = -1, .max = 1}}},
          play,
          nullptr};
}

Control ControlBy(plants::Session& session) {
  return [&session](const Observation& now) -> Vector {
    if (session.Step(now).ok()) return ToVector(session.answer().action);
    return Vector::Constant(std::max<Index>(std::ssize(session.answer().action), 1), NAN);
  };
}

}  // namespace wary::bench
