// What the networks say at one point, with first derivatives. Theorems 1 and 2 need nothing else,
// which is why they are written once for every basis. z = (x, u).

#ifndef WARY_CORE_PROBLEM_LOCAL_H_
#define WARY_CORE_PROBLEM_LOCAL_H_

#include "core/algebra.h"
#include "core/archive.h"

namespace wary {

// A noise model has a term for each action, and at most this many more.
inline constexpr Index kMostStateNoiseTerms = 6;

// A random vector Σₖ ξₖ vₖ with zero-mean, unit-variance, uncorrelated ξₖ.
struct LocalError {
  LocalError(Index outputs, Index inputs, Index terms)
      : factors(Matrix::Zero(outputs, terms)), jacobians(Matrix::Zero(outputs * terms, inputs)) {}

  Index terms() const { return factors.cols(); }
  auto jacobian(Index k) { return jacobians.middleRows(k * factors.rows(), factors.rows()); }
  auto jacobian(Index k) const { return jacobians.middleRows(k * factors.rows(), factors.rows()); }

  void Transfer(Archive& archive) {
    archive.Array("factors", factors);
    archive.Array("jacobians", jacobians);
  }

  Matrix factors;    // Column k is vₖ.
  Matrix jacobians;  // The Jacobian of each vₖ, one below the other.
};

// The next state after (x, u). Periodic states continue from x without wrapping.
struct Prediction {
  explicit Prediction(Index states)
      : mean(Vector::Zero(states)),
        noise_covariance(Matrix::Zero(states, states)),
        model_variance(Vector::Zero(states)) {}

  Vector mean;
  Matrix noise_covariance;  // Of the plant's own noise.
  Vector model_variance;    // Of the mean, from what is not yet learned.
};

// The forward model and its error model at `point`.
struct LocalModel {
  LocalModel(Index states, Index actions, Index noise_terms, Index ignorance_terms,
             Index disturbances = 0)
      : point(Vector::Zero(states + actions)),
        mean(Vector::Zero(states)),
        jacobian(Matrix::Zero(states, states + actions)),
        additive_covariance(Matrix::Zero(states, states)),
        noise(states, states + actions, noise_terms),
        ignorance(states, states + actions, ignorance_terms),
        ignorance_correlation(Matrix::Identity(states, states)),
        disturbance(Vector::Zero(disturbances)),
        by_disturbance(Matrix::Zero(states, disturbances)) {}

  void Transfer(Archive& archive) {
    archive.Array("point", point);
    archive.Array("mean", mean);
    archive.Array("jacobian", jacobian);
    archive.Array("additive_covariance", additive_covariance);
    archive.Part("noise", noise);
    archive.Part("ignorance", ignorance);
    archive.Array("ignorance_correlation", ignorance_correlation);
    archive.Array("disturbance", disturbance);
    archive.Array("by_disturbance", by_disturbance);
  }

  Vector point;
  Vector mean;  // x̂'
  Matrix jacobian;
  Matrix additive_covariance;
  LocalError noise;
  // The error of x̂' itself. Here each state has a ξₖ of its own, correlated with the others'.
  LocalError ignorance;
  Matrix ignorance_correlation;
  // The measured disturbances under which all this holds, and ∂x̂'/∂ them. Both may be left empty.
  Vector disturbance;
  Matrix by_disturbance;
};

// The cost to go J, the costate λ = ∇J and its slope H = ∂λ/∂x.
struct LocalCritic {
  explicit LocalCritic(Index states)
      : costate(Vector::Zero(states)), slope(Matrix::Zero(states, states)) {}

  double value = 0;
  Vector costate;
  Matrix slope;
};

// The action u, its gain ∂u/∂x, and the actor's error e, a function of x.
struct LocalActor {
  LocalActor(Index states, Index actions, Index error_terms)
      : action(Vector::Zero(actions)),
        gain(Matrix::Zero(actions, states)),
        error(actions, states, error_terms) {}

  Vector action;
  Matrix gain;
  LocalError error;
};

// A cost to second order around a point.
struct Expansion {
  explicit Expansion(Index size)
      : gradient(Vector::Zero(size)), hessian(Matrix::Zero(size, size)) {}

  double value = 0;
  Vector gradient;
  Matrix hessian;
};

}  // namespace wary

#endif  // WARY_CORE_PROBLEM_LOCAL_H_
