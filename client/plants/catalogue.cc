#include "client/plants/catalogue.h"

#include <array>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "client/plants/families.h"
#include "client/plants/process_loops.h"

namespace wary {
namespace {

constexpr auto kCatalogue = std::to_array<CatalogueEntry>({
    {"scalar", "unstable, with noise on both coefficients", plants::Scalar},
    {"noisy-actuator", "the actuator's gain is 1 ± 1: ordinary LQR is unstable",
     plants::NoisyActuator},
    {"suspension", "four states with correlated noise, barely stabilisable", plants::Suspension},
    {"laplacian", "three coupled unstable states, additive noise", plants::Laplacian},
    {"misleading-variance", "a slightly low estimate of the noise gives an unstable gain",
     plants::MisleadingVariance},
    {"reversal", "two states; the actuator reverses at step 1000", plants::Reversal},
    {"pendulum", "Gymnasium's Pendulum-v1 swing-up", plants::Pendulum},
    {"cart-pole-balance", "keeps a pole up; a fall ends the episode", plants::CartPoleBalance},
    {"cart-pole-swing-up", "swings the pole up from hanging", plants::CartPoleSwingUp},
    {"blind-cart-pole", "a swing-up from noisy positions, with no speeds", plants::BlindCartPole},
    {"arm", "two links under gravity, sent to a new pose every 2 s", nullptr, plants::Arm},
    {"acrobot", "swings up two links with a weak motor at the elbow", plants::Acrobot},
    {"duffing", "holds a double-well oscillator on its hilltop", plants::Duffing},
    {"duffing-weak-drive", "the same, but it must rock its way out of a well", plants::WeakDuffing},
    {"van-der-pol", "stops a self-excited oscillator", plants::VanDerPol},
    {"levitation", "a ball held under a magnet", plants::Levitation},
    {"drag-pendulum", "a pendulum swing-up with drag and a noisy motor", plants::DragPendulum},
    {"noisy-thruster", "nonlinear, with noise that grows with state and action",
     plants::NoisyThruster},
    {"aircraft-reversed", "tracks a sine; the elevator reverses at 20 s", plants::AircraftReversed},
    {"aircraft-halved", "tracks a sine; the elevator halves at 20 s", plants::AircraftHalved},
    {"reactor", "stirred-tank reactor with setpoint changes", plants::Reactor},
    {"tanks-minimum-phase", "quadruple tank with setpoint changes", plants::MinimumPhaseTanks},
    {"tanks-non-minimum-phase", "quadruple tank whose pumps mostly cross over",
     plants::NonMinimumPhaseTanks},
    {"heater", "setpoint changes with two steps of delay and a rate limit", plants::Heater},
    {"heater-board", "two heaters behind slow, coarse thermistors", plants::HeaterBoard},
    {"hotend", "a 3D printer's first heat-up; a fan starts at 600 s", plants::Hotend},
    {"kiln", "held at 920 °C; the door opens at step 800", plants::Kiln},
    {"quiet-then-step", "32 steps of dead time, and a setpoint change after a long rest",
     plants::QuietThenStep},
    {"neutraliser", "a pH loop with dead time, whose gain varies eightfold", plants::Neutraliser},
    {"servo", "a motor with stiction, read by an encoder alone", nullptr, plants::Servo},
    {"column", "Wood and Berry's distillation column", plants::Column},
    {"fractionator", "the Shell fractionator: three readings and three actions",
     [] { return plants::Fractionator(3, 3); }},
    {"fractionator-2x3", "the same with two readings", [] { return plants::Fractionator(2, 3); }},
    {"fractionator-3x2", "the same with two actions", [] { return plants::Fractionator(3, 2); }},
    {"reactor-handover", "an unstable reactor, taken over from a PID at step 1500",
     [] { return plants::ReactorHandover({}); }},
    {"random-reactor", "the same, with parameters drawn from the seed", nullptr,
     plants::DrawReactor},
    {"late-cart", "a cart whose command acts one step late, undeclared", plants::LateCart},
});

absl::StatusOr<Plant> MakeUnnamed(std::string_view name, std::uint64_t seed) {
  std::string names;
  for (const CatalogueEntry& entry : kCatalogue) {
    if (entry.name == name) return entry.make != nullptr ? entry.make() : entry.draw(seed);
    absl::StrAppend(&names, std::string(entry.name), ", ");
  }
  if (const auto loop = plants::FindLoop(name, seed)) return plants::LoopPlant(*loop);
  constexpr std::string_view kRandom = "random-";
  if (name.starts_with(kRandom)) {
    const std::pair<std::string, std::string> size =
        absl::StrSplit(std::string(name.substr(kRandom.size())), absl::MaxSplits('x', 1));
    int states = 0;
    int actions = 0;
    if (absl::SimpleAtoi(size.first, &states) && absl::SimpleAtoi(size.second, &actions)) {
      return plants::Random(states, actions, seed);
    }
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "there is no plant \"%s\"; choose from %sloop-KIND-RATE (say loop-balanced-40), "
      "random-loop, transmission-unloaded, transmission-loaded, rohrs, or random-NxM (say "
      "random-4x2)",
      name, names));
}

}  // namespace

std::span<const CatalogueEntry> Catalogue() { return kCatalogue; }

absl::StatusOr<Plant> MakePlant(std::string_view name, std::uint64_t seed) {
  absl::StatusOr<Plant> plant = MakeUnnamed(name, seed);
  if (plant.ok() && plant->name.empty()) plant->name = name;
  return plant;
}

}  // namespace wary
