// What an affine actor and critic expect at a state, and two things that follow from it: how much
// to probe, and how much stability margin to keep in hand.

#ifndef WARY_CORE_POLICY_REGULATOR_OUTLOOK_H_
#define WARY_CORE_POLICY_REGULATOR_OUTLOOK_H_

#include <cstdint>

#include "core/algebra.h"
#include "core/archive.h"
#include "core/problem/local.h"
#include "core/problem/problem.h"
#include "core/record.h"

namespace wary {

// Scratch only. Allocates only on construction.
class Outlook {
 public:
  explicit Outlook(const LocalModel& shape);

  // `deviation` is from the steady state, at which `model` is taken to be.
  void At(const Vector& deviation, const Problem& problem, const LocalModel& model,
          const Matrix& slope, const Matrix& gain);

  Vector offset;          // Of the state and the action from the steady state.
  double value = 0;       // The cost to go.
  double state_cost = 0;  // Of this step.
  double noise_cost = 0;  // What additive noise adds to the cost to go each step.
  double variance = 0;    // Of the next state's cost to go, as far as it blurs the gain.

  double multiplied = 0;  // What the rest of the noise adds to the cost to go in this step.

 private:
  Vector next_, costate_;
  Matrix factors_;
};

// Chooses the covariance of the probe.
class Prober {
 public:
  struct Need {
    std::int64_t age = 0;   // Steps learned from.
    bool unstable = false;  // No gain stabilises the model.
  };

  // Call once a step. `curvature` is ∂²C/∂u², and `doubt` is each action's ignorance over its
  // effect, both priced by the critic.
  void Choose(const Outlook& outlook, const Matrix& curvature, const Vector& doubt, Need need,
              Matrix& covariance);

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive) { archive.Number("blur", blur_); }

 private:
  double blur_ = 1;  // The recent mean of √variance / noise_cost.
};

// The cost to go falls each step by the step's cost, and the stability margin is that fall as a
// share. Each real step measures it, with the variance of the cost to go as its error.
class MarginGauge {
 public:
  // The plant spent this many steps in states like the outlook's.
  void Visit(const Outlook& outlook, const Problem& problem, double steps);

  // How far the margin falls short of one that the model's error is unlikely to use up.
  double Shortfall() const;

  void Save(Record& record) const;
  void Load(const Record& record);
  void Transfer(Archive& archive);

 private:
  double steps_ = 0;
  double margin_ = 1;
  double multiplied_share_ = 0;
  double evidence_ = 0;  // 1 / the variance of the margin.
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_REGULATOR_OUTLOOK_H_
