// The experiments. docs/benchmarks.md says what each figure means.

#ifndef WARY_TESTS_BENCHMARKS_SUITES_H_
#define WARY_TESTS_BENCHMARKS_SUITES_H_

#include "tests/benchmarks/backend.h"
#include "tests/benchmarks/bench.h"

namespace wary::bench {

// linear_suites.cc
void Optimality(Bench& bench, Backend& backend);
void Methods(Bench& bench, Backend& backend);
void Published(Bench& bench, Backend& backend);
void StartUp(Bench& bench, Backend& backend);

// actor_error_suites.cc
void ActorErrorTerm(Bench& bench, Backend& backend);

// cluster_suites.cc. Starts its own servers, so it ignores the backend.
void Replicas(Bench& bench, Backend& backend);

// log_suites.cc. Always through a server, so it ignores the backend.
void Train(Bench& bench, Backend& backend);

// lookahead_suites.cc
void LookingAhead(Bench& bench, Backend& backend);
void Risk(Bench& bench, Backend& backend);

// nonlinear_suites.cc
void Pendulum(Bench& bench, Backend& backend);
void PendulumLong(Bench& bench, Backend& backend);
void TwoState(Bench& bench, Backend& backend);
void NonlinearNoise(Bench& bench, Backend& backend);
void CurvedAction(Bench& bench, Backend& backend);
void CartPole(Bench& bench, Backend& backend);

// output_suites.cc
void Outputs(Bench& bench, Backend& backend);
void NonlinearRigs(Bench& bench, Backend& backend);
void OutputDraws(Bench& bench, Backend& backend);
void OutputStatus(Bench& bench, Backend& backend);

// pid_suites.cc
void ExportedPid(Bench& bench, Backend& backend);

// rig_suites.cc
void Coverage(Bench& bench, Backend& backend);
void Units(Bench& bench, Backend& backend);
void Faults(Bench& bench, Backend& backend);
void Quiet(Bench& bench, Backend& backend);
void Setpoints(Bench& bench, Backend& backend);
void BadData(Bench& bench, Backend& backend);

// timing.cc. Each row has one way of reaching the controller, so it ignores the backend.
void Speed(Bench& bench, Backend& backend);

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_SUITES_H_
