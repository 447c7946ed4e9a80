// Learning from logs, through the real `wary train` and a real server.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <Eigen/Cholesky>
#include <chrono>
#include <string>
#include <vector>

#include "client/cli/commands/remote_session.h"
#include "client/cli/formats/log_file.h"
#include "client/plants/scores.h"
#include "proto/convert.h"
#include "tests/benchmarks/suites.h"
#include "tests/benchmarks/trial.h"
#include "tests/benchmarks/value_iteration.h"
#include "tests/support/dithered_log.h"
#include "tests/support/server_process.h"

namespace wary::bench {
namespace {

// A new server, whose one session has learned from a log and nothing else.
class Training {
 public:
  Training(const Plant& plant, std::int64_t rows, std::uint64_t seed, double dither = 1) {
    // A sluggish regulator where the plant is linear, and dither alone elsewhere.
    Matrix gain = Matrix::Zero(std::ssize(plant.config.actions), std::ssize(plant.config.states));
    if (plant.linear) {
      QuadraticCost cost = CostOf(plant.config);
      cost.action *= 30;
      gain = Require(ScoreOptimalGain(*plant.linear, cost)).gain;
    }
    const std::string log = directory_ / "log.csv";
    WriteDitheredLog(log, plant, gain, rows, seed, dither);
    Require(server_.Start());
    Require(server_.Connect().CreateSession("s", ToProto(plant.config)));

    const auto start = std::chrono::steady_clock::now();
    const pid_t child = fork();
    if (child == 0) {
      const int nowhere = open("/dev/null", O_WRONLY);
      dup2(nowhere, STDOUT_FILENO);
      dup2(nowhere, STDERR_FILENO);
      execl(WARY_BIN_DIR "/wary", "wary", "train", "--session=s", log.c_str(), "--server",
            server_.address().c_str(), nullptr);
      _exit(1);
    }
    int status = 0;
    wait4(child, &status, 0, &usage_);
    if (status != 0) Require(absl::InternalError("wary train failed"));
    seconds_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  double seconds() const { return seconds_; }

  // Of the command and the server together.
  double PeakMegabytes() const {
    return (server_.Kibibytes("VmHWM:") + static_cast<double>(usage_.ru_maxrss)) / 1024;
  }

  Matrix Gain() const {
    const v1::Session session = Require(server_.Connect().GetSession("s"));
    return Unflatten(View(session.report().gain()), session.config().actions_size(),
                     session.config().states_size());
  }

  // The usual way, on the same log: least squares, then a noise-free Riccati solve.
  Matrix LeastSquaresGain(const Config& config) const {
    const Index n = std::ssize(config.states);
    const Index m = std::ssize(config.actions);
    auto log = Require(cli::LogFile::Open(directory_ / "log.csv", Require(Resolve(config)), {}));
    Matrix squares = Matrix::Zero(n + m, n + m);
    Matrix products = Matrix::Zero(n + m, n);
    Vector input = Vector::Zero(n + m);
    while (const std::optional<LogRow> row = Require(log.Next())) {
      squares += input * input.transpose();
      products += input * ToVector(row->state).transpose();
      input << ToVector(row->state), ToVector(row->action);
    }
    const Matrix fit = squares.ldlt().solve(products).transpose();
    const LinearPlant model = {fit.leftCols(n), fit.rightCols(m), {}, Matrix::Identity(n, n)};
    return Require(SolveRiccati(model, CostOf(config))).gain;
  }

  double PendulumReturn(const Plant& plant) const {
    const auto session =
        Require(cli::RemoteSession::Attach(server_.Connect(), "s", absl::Minutes(1)));
    return -MeanCost(
        Require(RollOut(plant, *session, GymnasiumPendulumStarts(), plant.episode_steps)));
  }

 private:
  TempDir directory_;
  ServerProcess server_;
  rusage usage_{};
  double seconds_ = 0;
};

// The two-state plant of the reversal, without it.
std::vector<Plant> Oscillators() {
  Plant plant = Named("reversal");
  plant.name = "oscillator";
  plant.fault.reset();
  return WithoutAndWithRanges(plant);
}

}  // namespace

void Train(Bench& bench, Backend& /*backend*/) {
  std::vector<Plant> plants = Oscillators();
  // These plants' scales are their additive noise.
  for (const int dither : {1, 3}) {
    const std::string suffix = absl::StrFormat(", dither %d × noise", dither);
    const std::vector<Figure> figures = {{"cost / optimum after 1,500 rows", {AllAtMost(1.05)}},
                                         {"error of the gain, %", {MedianAtMost(5)}},
                                         {"the same for least squares + Riccati"}};
    const auto judge = [&](const Plant& plant, std::uint64_t seed) {
      const Training training(plant, 1500, seed, dither);
      const Matrix gain = training.Gain();
      const Matrix best = Require(ScoreOptimalGain(*plant.linear, CostOf(plant.config))).gain;
      const auto error = [&](const Matrix& found) {
        return 100 * (found - best).norm() / best.norm();
      };
      return std::vector{CostRatio(plant, gain), error(gain),
                         error(training.LeastSquaresGain(plant.config))};
    };
    bench.Measure("random-2x1" + suffix, 20, figures,
                  [&](std::uint64_t seed) { return judge(Named("random-2x1", seed), seed); });
    for (const Plant& plant : plants) {
      bench.Measure(plant.name + suffix, 10, figures,
                    [&](std::uint64_t seed) { return judge(plant, seed); });
    }
  }
  const Plant& pendulum = plants.emplace_back(Named("pendulum"));
  bench.Measure(pendulum.name, 3, {{"return after 1,500 rows"}}, [&](std::uint64_t seed) {
    return std::vector{Training(pendulum, 1500, seed).PendulumReturn(pendulum)};
  });

  for (const Plant& plant : plants) {
    bench.MeasureAlone(plant.name + ", 1,000,000 rows", 1,
                       {{"seconds", {AllAtMost(20)}},
                        {"peak memory, MB"},
                        {"peak memory / that for 100,000 rows", {AllAtMost(1.1)}},
                        {plant.linear ? "cost / optimum" : "return"}},
                       [&](std::uint64_t seed) {
                         const double tenth = Training(plant, 100'000, seed).PeakMegabytes();
                         const Training training(plant, 1'000'000, seed);
                         const double peak = training.PeakMegabytes();
                         return std::vector{training.seconds(), peak, peak / tenth,
                                            plant.linear ? CostRatio(plant, training.Gain())
                                                         : training.PendulumReturn(plant)};
                       });
  }
}

}  // namespace wary::bench
