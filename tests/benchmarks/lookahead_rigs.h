// The plants that call for a look ahead: limits on states, bands, prices, measured disturbances and
// known paths. docs/benchmarks.md describes each, and its scores.

#ifndef WARY_TESTS_BENCHMARKS_LOOKAHEAD_RIGS_H_
#define WARY_TESTS_BENCHMARKS_LOOKAHEAD_RIGS_H_

#include <cstdint>
#include <functional>

#include "client/plants/session.h"
#include "tests/benchmarks/rigs.h"

namespace wary::bench {

// Gives the action. One that is not finite spoils every score.
using Control = std::function<Vector(const Observation&)>;

// A run as a model predictive controller that knew the plant would see it. The config's states come
// first among the true ones, and x' = a x + b u + push.
struct KnownRun {
  Matrix a, b;
  Vector rest;  // The action that costs nothing.
  Index horizon = 0;
  // A column for each step. The others go on for `horizon` steps beyond the states.
  Matrix states, pushes, setpoints, prices, band_mins;
};

struct Outcome {
  Scores scores;
  KnownRun known = {};  // Only of the building, the capped cart and the quadrotor.
};

struct LookaheadRig {
  Config config;
  // The same seed gives each controller the same noise.
  std::function<Outcome(const Control&, std::uint64_t seed)> play;
  std::function<Control()> baseline;  // Makes a new one.
};

enum class Outdoor : std::uint8_t { kDisturbance, kState };

LookaheadRig Room(Outdoor outdoor = Outdoor::kDisturbance);
// The forecast of the outdoor temperature is off by this deviation, in kelvin.
LookaheadRig Building(double forecast_error = 0);
LookaheadRig CappedReactor();
LookaheadRig CappedCart();
LookaheadRig Quadrotor();
// A double integrator whose setpoint is a ramp and its speed. It has no baseline.
LookaheadRig Ramp();

// The building's bill with its true model and all the weather known, and never outside the band.
double LeastBill(std::uint64_t seed);

// Keeps a reference to the session.
Control ControlBy(plants::Session& session);

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_LOOKAHEAD_RIGS_H_
