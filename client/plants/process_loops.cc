#include "client/plants/process_loops.h"

#include <cmath>
#include <random>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/plants/families.h"

namespace wary::plants {
namespace {

// numerator(s) / denominator(s) e^(−dead_time s).
struct Process {
  std::string kind;
  Polynomial numerator, denominator;
  double dead_time = 0;
  double span = 0;
  PidTuning pi;  // With its reset in the process's own time, not in steps.
};

ProcessLoop Sample(const Process& process, int rate) {
  const double period = process.span / rate;
  return {
      .name = absl::StrCat("loop-", process.kind, "-", rate),
      .channel = SampledChannel(process.numerator, process.denominator, process.dead_time, period),
      .steady_action = process.denominator.back() / process.numerator.back(),
      .rate = rate,
      .pi = {process.pi.gain, process.pi.reset_steps / period}};
}

// Each PI follows Skogestad's half rule, with half a period added to the dead time.
Process DrawProcess(PlantRandom& random, int rate) {
  const auto uniform = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const auto make = [&](const char* kind, double parameter, Polynomial denominator,
                        double dead_time, double lag, double delay) {
    const double span = lag + delay;
    return Process{
        absl::StrFormat("%s(%.2g)", kind, parameter), {1}, std::move(denominator), dead_time, span,
        SimcPi(1, lag, delay + span / rate / 2)};
  };
  const double t = std::exp(uniform(std::log(0.15), std::log(12)));
  const double a = uniform(0.1, 0.9);
  switch (random() % 7) {
    case 0:
      return make("lag", t, Lags({t}), 1, t, 1);
    case 1:
      return make("two-lags", t, Lags({t, t}), 1, 1.5 * t, 1 + t / 2);
    case 2: {
      const double n = std::floor(uniform(3, 9));
      return make("equal-lags", n, Lags(std::vector(static_cast<int>(n), 1.0)), 0, 1.5, n - 1.5);
    }
    case 3:
      return make("falling-lags", a, Lags({1, a, a * a, a * a * a}), 0, 1 + a / 2,
                  a / 2 + a * a + a * a * a);
    case 4:
      return {absl::StrFormat("integrator(%.2g)", a),
              {0.3},
              Lags({1 - a}, {1, 0}),
              a,
              16.0 / 3,
              {1 / 0.6, 8}};
    case 5: {
      Process process = make("inverse-response", a, Lags({1, 1, 1}), 0, 1.5, 1.5 + a);
      process.numerator = {-a, 1};
      return process;
    }
    default:
      return make("underdamped", a, Lags({1}, {a * a, 1.4 * a, 1}), 0, 1 + 0.35 * a, 1.05 * a);
  }
}

// Landau's flexible transmission, (b₁q⁻³ + b₂q⁻⁴) / A. Its resonances leave a PI little but its
// integral.
ProcessLoop Transmission(std::string name, double b1, double b2, const Polynomial& denominator) {
  return {.name = std::move(name),
          .channel = DiscreteChannel({b1, b2, 0, 0}, denominator, 2),
          .steady_action = ToVector(denominator).sum() / (b1 + b2),
          .rate = 40,
          .pi = {0.001, 0.05}};
}

// A first-order plant with fast poles that a first-order model leaves out, and a sine on its sensor
// near the frequency at which they turn the phase round.
ProcessLoop Rohrs() {
  constexpr int kRate = 28;
  constexpr double kPeriod = 0.04;
  ProcessLoop loop = Sample(
      {"", {2 * 229}, Lags({1}, {1, 30, 229}), 0, kRate * kPeriod, SimcPi(2, 1.03, 0.12)}, kRate);
  loop.name = "rohrs";
  loop.hum = 0.1;
  loop.hum_frequency = 16.1 * kPeriod;
  return loop;
}

}  // namespace

std::vector<ProcessLoop> TextbookLoops(int rate) {
  std::vector<ProcessLoop> loops;
  for (const Process& process : {
           Process{"lag-dominant", {1}, Lags({10}), 1, 11, SimcPi(1, 10, 1)},
           {"balanced", {1}, Lags({1}), 1, 2, SimcPi(1, 1, 1)},
           {"delay-dominant", {1}, Lags({0.2}), 1, 1.2, SimcPi(1, 0.2, 1)},
           {"two-lags", {1}, Lags({1, 0.2}), 0, 1.2, SimcPi(1, 1.1, 0.1 + 0.6 / rate)},
           {"four-lags", {1}, Lags({1, 1, 1, 1}), 0, 4, SimcPi(1, 1.5, 2.5)},
           {"inverse-response", {-1, 1}, Lags({1, 1, 1}), 0, 4, SimcPi(1, 1.5, 2.5)},
           {"integrator", {0.2}, Lags({1}, {1, 0}), 0.5, 8, {1 / 0.6, 12}},
           {"oscillatory", {1}, {1, 0.5, 1}, 0.5, 8, {0.1, 0.8}},
       }) {
    loops.push_back(Sample(process, rate));
  }
  return loops;
}

ProcessLoop DrawLoop(std::uint64_t seed) {
  PlantRandom random = PrivateStream(seed, "loop");
  const auto log_uniform = [&](double low, double high) {
    return std::exp(std::uniform_real_distribution(std::log(low), std::log(high))(random));
  };
  const int rate = static_cast<int>(std::lrint(log_uniform(kLoopRates.front(), kLoopRates.back())));
  const double sign = random() % 2 == 0 ? 1 : -1;
  const double gain = sign * log_uniform(0.7, 1.5);
  Process process = DrawProcess(random, rate);
  for (double& coefficient : process.numerator) coefficient *= gain;
  process.pi.gain /= gain;
  ProcessLoop loop = Sample(process, rate);
  absl::StrAppendFormat(&loop.name, " × %.2g", gain);
  return loop;
}

std::optional<ProcessLoop> FindLoop(std::string_view name, std::uint64_t seed) {
  if (name == "random-loop") return DrawLoop(seed);
  if (name == "rohrs") return Rohrs();
  if (name == "transmission-unloaded") {
    return Transmission(std::string(name), 0.28261, 0.50666,
                        {1, -1.41833, 1.58939, -1.31608, 0.88642});
  }
  if (name == "transmission-loaded") {
    return Transmission(std::string(name), 0.06408, 0.10407,
                        {1, -2.09679, 2.31962, -1.93353, 0.87129});
  }
  int rate = 0;
  if (!absl::SimpleAtoi(std::string(name.substr(name.rfind('-') + 1)), &rate) || rate < 5 ||
      rate > 500) {
    return std::nullopt;
  }
  for (ProcessLoop& loop : TextbookLoops(rate)) {
    if (loop.name == name) return std::move(loop);
  }
  return std::nullopt;
}

Plant LoopPlant(const ProcessLoop& loop) {
  Plant plant;
  plant.name = loop.name;
  plant.config.states = {Scaled("y", 0.1)};
  plant.config.states[0].weight = 1;
  plant.config.actions = {Limited("u", 0.5, -4, 4)};
  plant.config.actions[0].weight = 0.04;
  SetChannels(plant, {{loop.channel}});
  plant.mean = [mean = plant.mean](const Vector& state, const Vector& input) {
    return mean(state, Vector::Constant(1, input.sum()));
  };
  plant.sensor.noise_stddev = plant.sensor.resolution = 0.01;
  if (loop.hum != 0) {
    plant.sensor.interference = [hum = loop.hum, frequency = loop.hum_frequency](double step) {
      return hum * std::sin(frequency * step);
    };
  }
  const int hold = kSpansPerPhase * loop.rate;
  plant.setpoint = Held(hold, {{1}, {1}, {0}, {0}, {-0.7}, {-0.7}, {0.4}, {0.4}});
  plant.load = Held(hold, {{0}, {0.5}, {0.5}, {0}, {0}, {-0.6}, {-0.6}, {0}});
  plant.steps = std::int64_t{kLoopPhases} * hold;
  plant.baseline = {loop.pi};
  return plant;
}

}  // namespace wary::plants
