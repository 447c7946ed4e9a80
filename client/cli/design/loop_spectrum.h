// A single loop in the frequency domain: whether a controller stabilises it, and at what cost.

#ifndef WARY_CLIENT_CLI_DESIGN_LOOP_SPECTRUM_H_
#define WARY_CLIENT_CLI_DESIGN_LOOP_SPECTRUM_H_

#include <complex>
#include <vector>

#include "client/cli/design/learned_model.h"
#include "client/plants/pid.h"
#include "core/config.h"

namespace wary::cli {

// How a controller does on the learned model, without limits. Each cost is the session's own: the
// weighted squares of the error, of the action's distance from its final value, and of its moves.
struct LoopScore {
  bool stable = false;  // Nothing below means anything otherwise.
  // The largest |1 / (1 + L)| and |L / (1 + L)| over all frequencies, for the loop gain L.
  double sensitivity_peak = 0, complementary_peak = 0;
  // Summed over the steps after a step of 1 in the setpoint, or in a load that adds to the action.
  // Infinite if an offset remains.
  double setpoint_cost = 0, load_cost = 0;
  // Per step, of the error and the moves, under the model's own errors at a variance of 1.
  double noise_cost = 0;
  double noise_move = 0;  // The action's rms move per step under those errors.
};

// With x the delay of one step, the plant is a(x) y = b(x) u + noise, and a controller is
// r(x) u = t(x) setpoint − s(x) y. All five are stable filters, so the loop's poles are the zeros
// of a r + b s, whether or not the plant is stable.
class LoopSpectrum {
 public:
  // For one state and one action.
  LoopSpectrum(const Config& config, const LearnedModel& model);

  LoopScore Score(const PidTuning& tuning) const;
  LoopScore ScorePolicy() const;

  // The PID's gain, without its sign, that puts |L| at 1 at this many radians per step.
  double CrossingGain(const PidTuning& tuning, double frequency) const;

 private:
  using Complex = std::complex<double>;
  struct Law {
    Complex r, s, t;
  };
  struct Point {
    double frequency, width;
    Complex x, a, b;
    Law policy;
  };

  static Law PidLaw(const PidTuning& tuning, Complex x);
  template <typename LawAt>
  LoopScore ScoreLaw(const LawAt& law_at) const;

  std::vector<Point> points_;  // In rising order of frequency.
  double error_weight_, action_weight_, move_weight_;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_DESIGN_LOOP_SPECTRUM_H_
