// Plants with hidden states, and with the sensors that such plants really have. Their configs say
// no more than their owners would know.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "client/plants/families.h"
#include "client/plants/transfer.h"

namespace wary::plants {
namespace {

Signal Aimed(std::string name, double scale, double target) {
  Signal signal = Scaled(std::move(name), scale);
  signal.target = target;
  return signal;
}

// The sensor reads `count` states, from `first` on.
auto Reads(Index first, Index count = 1) {
  return [=](const Vector& state) -> Vector { return state.segment(first, count); };
}

// With times in steps.
Channel FirstOrder(double gain, double lag, double dead_time) {
  return SampledChannel({gain}, Lags({lag}), dead_time, 1);
}

}  // namespace

// The Temperature Control Lab: two heaters that warm each other, each behind a slow thermistor.
Plant HeaterBoard() {
  Plant plant;
  plant.config.states = {Aimed("T1", 1, 40), Aimed("T2", 1, 40)};
  plant.config.actions = {Limited("Q1", 10, 0, 100), Limited("Q2", 10, 0, 100)};
  plant.config.period_seconds = 1;
  plant.mean = [](const Vector& x, const Vector& input) {
    const Eigen::Array2d heater = x.head(2);
    const Eigen::Array2d drive = Eigen::Array2d(200, 100) / 5720 * input.head(2).array();
    Vector next(4);
    next << heater + drive + (input(2) - heater) / 20 + (heater.reverse() - heater) / 100,
        x.tail(2) + (x.head(2) - x.tail(2)) / 140;
    return next;
  };
  plant.start = FixedStart(Vector::Constant(4, 21));
  plant.sensor = {.output = Reads(2, 2), .noise_stddev = 0.043, .resolution = 0.3223};
  plant.load = [](std::int64_t step) {
    return Vector{{21 + 1.5 * std::sin(2 * std::numbers::pi * static_cast<double>(step) / 3000)}};
  };
  plant.setpoint = Held(600, {{40, 33}, {50, 36}, {45, 42}, {35, 35}, {55, 40}, {42, 36}});
  plant.steps = 7200;
  plant.baseline = {{7.5, 125}, {15, 125}};
  return plant;
}

// 40 W into 16.7 J/K. The load is the loss in W/K, which a fan raises after 600 s.
Plant Hotend() {
  Plant plant;
  plant.config.states = {Aimed("T", 2, 210)};
  plant.config.actions = {Limited("power", std::nullopt, 0, 1)};
  plant.config.period_seconds = 1;
  plant.mean = [](Vector x, const Vector& input) {
    constexpr double kSubstep = 0.25;
    for (int i = 0; i < 4; ++i) {
      x(0) += kSubstep * (40 * input(0) - input(1) * (x(0) - 25)) / 16.7;
      x(1) -= std::expm1(-0.22 * kSubstep) * (x(0) - x(1));
    }
    return x;
  };
  plant.start = FixedStart(Vector::Constant(2, 25));
  plant.sensor = {.output = Reads(1), .noise_stddev = 0.05};
  plant.load = [](std::int64_t step) { return Vector{{step > 600 ? 0.097 : 0.068}}; };
  plant.steps = 900;
  plant.baseline = {{0.04, 40}};
  return plant;
}

// The load multiplies the loss.
Plant Kiln() {
  Plant plant;
  plant.config.states = {Aimed("T", 5, 920)};
  plant.config.actions = {Limited("power", std::nullopt, 0, 1)};
  plant.mean = [](const Vector& x, const Vector& input) {
    return Vector{{x(0) + (1300 * input(0) - input(1) * (x(0) - 20)) / 200}};
  };
  plant.noise = AdditiveNoise(Vector{{0.3}});
  plant.start = FixedStart(Vector{{20}});
  plant.sensor.noise_stddev = 0.1;
  plant.load = [](std::int64_t step) { return Vector{{step >= 800 && step < 805 ? 6.0 : 1.0}}; };
  plant.steps = 1300;
  plant.baseline = {{0.04, 30}};
  return plant;
}

Plant QuietThenStep() {
  Plant plant;
  plant.config.states = {Aimed("y", 2, 50)};
  plant.config.actions = {Limited("valve", 5, 0, 100)};
  SetChannels(plant, {{FirstOrder(1.5, 40, 32)}}, 50);
  plant.sensor.noise_stddev = 0.1;
  plant.initial_action = Vector{{50}};
  plant.setpoint = Held(500, {{50}, {50}, {60}});
  plant.steps = 1500;
  plant.baseline = {SimcPi(1.5, 40, 32)};
  plant.baseline[0].rest = 50;
  return plant;
}

// A tank's excess of base, and a probe that lags behind its pH. The load is more base. The PI is
// tuned for pH 7, where the titration curve is steepest.
Plant Neutraliser() {
  constexpr double kKnee = 0.05;
  constexpr double kTankSteps = 30;
  constexpr double kProbeSteps = 4;
  constexpr int kHoldSteps = 250;
  Plant plant;
  plant.config.states = {Limited("pH", 0.2, 3, 11)};
  plant.config.states[0].target = 7;
  plant.config.actions = {Limited("base", 0.05, -1, 1)};
  plant.mean = [](Vector x, const Vector& input) {
    x(0) += (input.sum() - x(0)) / kTankSteps;
    x(1) += (7 + std::asinh(x(0) / kKnee) - x(1)) / kProbeSteps;
    return x;
  };
  plant.start = FixedStart(Vector{{0, 7}});
  plant.sensor = {.output = Reads(1), .noise_stddev = 0.01};
  plant.undeclared_delay_steps = 6;
  plant.setpoint = Held(kHoldSteps, {{7}, {9.8}, {9.8}, {8.5}, {7}, {7}, {4.3}, {5.5}});
  plant.load = Held(kHoldSteps, {{0}, {0}, {0.1}, {0.1}, {0.1}, {0}, {0}, {0}});
  plant.steps = 4000;
  plant.baseline = {SimcPi(1 / kKnee, kTankSteps, plant.undeclared_delay_steps + kProbeSteps)};
  return plant;
}

// The states are the angle and the speed. The drive has a dead band of 0.2 V, and friction takes
// 0.3 V more.
Plant Servo(std::uint64_t seed) {
  Plant plant;
  plant.config.states = {Scaled("angle", 0.05)};
  plant.config.actions = {Limited("volts", 1, -10, 10)};
  plant.config.period_seconds = 0.01;
  plant.mean = [](Vector x, const Vector& u) {
    constexpr double kFriction = 0.3;
    constexpr double kSubstep = 0.001;
    const double drive = u(0) - std::clamp(u(0), -0.2, 0.2);
    double& speed = x(1);
    if (speed == 0 && std::abs(drive) <= kFriction) return x;
    for (int i = 0; i < 10; ++i) {
      const double along = speed != 0 ? speed : drive;
      const double net = along != 0 ? drive - std::copysign(kFriction, along) : 0;
      const double next = speed + kSubstep * (23.8 * net - speed) / 0.1;
      speed = next * speed < 0 ? 0 : next;
      x(0) += kSubstep * speed;
    }
    return x;
  };
  plant.start = FixedStart(Vector::Zero(2));
  plant.sensor = {.output = Reads(0), .resolution = 2 * std::numbers::pi / 2048};
  PlantRandom random = PrivateStream(seed, "moves");
  std::vector<std::vector<double>> angles;
  for (double angle = 0, direction = 1; angles.size() < 40; direction = -direction) {
    angle += direction * std::uniform_real_distribution(0.8, 1.2)(random);
    angles.push_back({angle});
  }
  plant.setpoint = Held(100, angles);
  plant.steps = 4000;
  plant.baseline = {{3.4, 20, 5}};
  return plant;
}

// Wood and Berry's, with Luyben's BLT tuning. The load is the feed.
Plant Column() {
  Plant plant;
  plant.config.states = {Scaled("top", 0.2), Scaled("bottom", 0.2)};
  plant.config.actions = {Limited("reflux", 0.05, -1, 1), Limited("steam", 0.05, -1, 1)};
  plant.config.period_seconds = 60;
  SetChannels(plant,
              {{FirstOrder(12.8, 16.7, 1), FirstOrder(-18.9, 21, 3), FirstOrder(3.8, 14.9, 8)},
               {FirstOrder(6.6, 10.9, 7), FirstOrder(-19.4, 14.4, 3), FirstOrder(4.9, 13.2, 3)}});
  plant.sensor.noise_stddev = 0.02;
  plant.setpoint = Held(150, {{1, 0}, {1, 1}, {1, 1}, {0, 1}, {0, 0}, {0, 0}});
  plant.load = Held(150, {{0}, {0}, {0.34}, {0.34}, {0.34}, {0}});
  plant.steps = 1800;
  plant.baseline = {{0.375, 8.29}, {-0.075, 23.6}};
  return plant;
}

// The Shell heavy-oil fractionator, one step a minute. The load enters with the last of its three
// inputs. Each setpoint is one that the first two actions alone can reach.
Plant Fractionator(int readings, int actions) {
  const Matrix gain{{4.05, 1.77, 5.88}, {5.39, 5.72, 6.90}, {4.38, 4.42, 7.20}};
  const Matrix lag{{50, 60, 50}, {50, 60, 40}, {33, 44, 19}};
  const Matrix dead_time{{27, 28, 27}, {18, 14, 15}, {20, 22, 0}};
  Plant plant;
  plant.config.states = {Scaled("top_end_point", 0.05), Scaled("side_end_point", 0.05),
                         Scaled("reflux_temperature", 0.05)};
  plant.config.actions = {Limited("top_draw", 0.05, -0.5, 0.5),
                          Limited("side_draw", 0.05, -0.5, 0.5),
                          Limited("reflux_duty", 0.05, -0.5, 0.5)};
  plant.config.states.resize(readings);
  plant.config.actions.resize(actions);
  plant.config.period_seconds = 60;
  std::vector<std::vector<Channel>> channels(readings);
  for (int i = 0; i < readings; ++i) {
    for (int input = 0; input <= actions; ++input) {
      const int j = input < actions ? input : 2;
      channels[i].push_back(FirstOrder(gain(i, j), lag(i, j), dead_time(i, j)));
    }
    // The loops interact so strongly that each is detuned as if 30 steps later.
    if (i < actions) plant.baseline.push_back(SimcPi(gain(i, i), lag(i, i), dead_time(i, i) + 30));
  }
  SetChannels(plant, channels);
  plant.sensor.noise_stddev = 0.005;
  const auto reached = [&](double top, double side) {
    return Flatten(gain.topLeftCorner(readings, 2) * Eigen::Vector2d(top, side));
  };
  plant.setpoint = Held(400, {reached(0.1, -0.05), reached(0.1, 0.03), reached(0.1, 0.03),
                              reached(-0.08, 0.1), reached(0, 0), reached(0, 0)});
  plant.load = Held(400, {{0}, {0}, {0.04}, {0.04}, {0.04}, {0}});
  plant.steps = 4800;
  return plant;
}

// The states are the concentration, the temperature and the jacket's temperature, and the load is
// the feed's. A step is 3 s.
Plant ReactorHandover(const ReactorBuild& build) {
  Plant plant;
  plant.config.states = {Aimed("T", 1, 350)};
  plant.config.actions = {Limited("coolant", 2, 270, 330)};
  plant.config.mode = Mode::kWatch;
  plant.config.period_seconds = 3;
  plant.mean = [build](const Vector& x, const Vector& input) {
    constexpr double kMinutes = 0.002;
    double concentration = x(0);
    double temperature = x(1);
    double jacket = x(2);
    for (int i = 0; i < 25; ++i) {
      const double rate = 7.2e10 * std::exp(-8750 / temperature);
      // Implicit, because this equation turns stiff if the reaction ignites.
      concentration = (concentration + kMinutes) / (1 + kMinutes * (1 + rate));
      temperature += kMinutes * (input(1) - temperature + build.heat * rate * concentration +
                                 build.cooling * (jacket - temperature));
      jacket += kMinutes * (input(0) - jacket) / build.jacket_minutes;
    }
    return Vector{{concentration, temperature, jacket}};
  };
  const double rest = 350 - 0.5 * build.heat / build.cooling;
  plant.start = FixedStart(Vector{{0.5, 350, rest}});
  plant.sensor = {.output = Reads(1), .noise_stddev = build.noise_stddev};
  plant.load = Held(200, {{350}, {350 + build.feed_step}, {350}, {350 - build.feed_step}, {350}});
  plant.initial_action = Vector{{rest}};
  plant.handover = {.step = 1500, .dither = 2};
  plant.steps = 3000;
  plant.baseline = {{5, 30, 2, rest}};
  return plant;
}

Plant DrawReactor(std::uint64_t seed) {
  PlantRandom random = PrivateStream(seed, "reactor");
  const auto vary = [&](double& value, double share) {
    value *= std::uniform_real_distribution(1 - share, 1 + share)(random);
  };
  ReactorBuild build;
  vary(build.heat, 0.04);
  vary(build.cooling, 0.08);
  vary(build.jacket_minutes, 0.3);
  vary(build.noise_stddev, 0.5);
  vary(build.feed_step, 0.3);
  return ReactorHandover(build);
}

// docs/plants/cart.yaml, with a motor that acts one step later than its owner knows.
Plant LateCart() {
  const Matrix force{{0.005}, {0.1}};
  const Matrix none = Matrix::Zero(2, 2);
  Plant plant = FromLinear({Matrix{{1, 0.1}, {0, 0.98}},
                            force,
                            {{none, 0.6 * force}, {Matrix{{0, 0}, {0, 0.05}}, 0 * force}},
                            Matrix{{0.01 * 0.01, 0}, {0, 0.05 * 0.05}}},
                           {Matrix{{10, 0}, {0, 1}}, Matrix{{0.01}}}, std::nullopt);
  const auto describe = [](Signal& signal, const char* name, double scale) {
    signal.name = name;
    signal.scale = scale;
  };
  describe(plant.config.states[0], "position", 0.05);
  describe(plant.config.states[1], "velocity", 0.1);
  describe(plant.config.actions[0], "force", 0.5);
  plant.undeclared_delay_steps = 1;
  plant.linear.reset();
  return plant;
}

}  // namespace wary::plants
