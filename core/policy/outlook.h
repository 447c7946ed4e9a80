// A policy and its model as a lookahead sees them: a linear plant whose action is the change Δu,
//
//   s = (filters, x − origin, last u − origin),   s' = jacobian (s, Δu) + input (drift + η),
//
// under the law Δu = gain s. Below, ζ = (s, Δu).

#ifndef WARY_CORE_POLICY_OUTLOOK_H_
#define WARY_CORE_POLICY_OUTLOOK_H_

#include "core/algebra.h"
#include "core/problem/problem.h"

namespace wary {

struct Outlook {
  Outlook(const Problem& problem, Index filter_count)
      : filters(filter_count),
        delay(filters > 0 ? 0 : problem.delay),
        jacobian(Matrix::Zero(filters + problem.states() + problem.actions(),
                              filters + problem.states() + 2 * problem.actions())),
        input(Matrix::Zero(size(), problem.states())),
        by_disturbance(Matrix::Zero(size(), problem.disturbances())),
        gain(Matrix::Zero(problem.actions(), size())),
        curvature(Matrix::Zero(problem.actions(), problem.actions())),
        disturbance_costate(by_disturbance),
        action_offset(Matrix::Zero(problem.actions(), jacobian.cols())),
        caution(jacobian.cols(), jacobian.cols()),
        origin(Vector::Zero(problem.states() + problem.actions())),
        state(Vector::Zero(size())),
        drift(Vector::Zero(problem.states())),
        pressure(Vector::Zero(problem.actions())),
        disturbance(problem.disturbance) {}

  Index size() const { return jacobian.rows(); }
  Index action_at() const { return filters + drift.size(); }

  Index filters;
  Index delay;  // The steps that the state has been carried ahead. Filters hold their own.

  // Whoever fills these sets `changed`, and leaves them alone while its policy stays the same.
  bool changed = true;
  Matrix jacobian, input;
  // What the measured disturbances add to s': their change in that step if there are filters, and
  // otherwise their distance from `disturbance`.
  Matrix by_disturbance;
  Matrix gain, curvature;
  Matrix disturbance_costate;  // The critic's slope times by_disturbance.
  Matrix action_offset;        // u − the steady action, from ζ.
  // The Hessian in ζ of what the moves, the noise and the ignorance cost. Only if `own_law`.
  Matrix caution;
  // The gain does not suit this model or the whole cost, so the lookahead must design its own.
  bool own_law = false;
  double discount = 1;

  // These are filled for each step.
  Vector origin, state, drift;
  Vector pressure;  // ∂C/∂u at the origin, in each action that a limit holds back there.
  Vector disturbance;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_OUTLOOK_H_
