// The controller under test: a real server, or the library in this process.

#ifndef WARY_TESTS_BENCHMARKS_BACKEND_H_
#define WARY_TESTS_BENCHMARKS_BACKEND_H_

#include <cstdlib>
#include <iostream>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/algebra.h"
#include "core/controller.h"

namespace wary::bench {

// A failure that is no fault of the control law spoils the figures, so it ends the program.
inline void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << "wary-bench: " << status << '\n';
  std::abort();
}

template <typename T>
T Require(absl::StatusOr<T> value) {
  Require(value.status());
  return *std::move(value);
}

// Each call means what Controller's does.
class Session {
 public:
  virtual ~Session() = default;
  virtual absl::Status Step(const Observation& observation) = 0;
  virtual const Answer& answer() const = 0;
  // `actions` is empty, or has one for each state.
  virtual absl::StatusOr<std::vector<Answer>> Evaluate(const std::vector<Vector>& states,
                                                       const std::vector<Vector>& actions) = 0;
  virtual Report MakeReport() = 0;
};

// Thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::unique_ptr<Session> Open(const Config& config) = 0;
  // Used so far by the process that runs the controllers.
  virtual double CpuSeconds() const = 0;
};

std::unique_ptr<Backend> LibraryBackend();

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_BACKEND_H_
