// The controller under test: a real server, or the library in this process.

#ifndef WARY_TESTS_BENCHMARKS_BACKEND_H_
#define WARY_TESTS_BENCHMARKS_BACKEND_H_

#include <cstdlib>
#include <iostream>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "client/plants/session.h"
#include "core/config.h"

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

using plants::Session;

// Thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual std::unique_ptr<Session> Open(const Config& config) = 0;
  // Used so far by the process that runs the controllers.
  virtual double CpuSeconds() const = 0;
};

std::unique_ptr<Backend> LibraryBackend();
// Starts the real wary-server, with storage on.
std::unique_ptr<Backend> GrpcBackend();

}  // namespace wary::bench

#endif  // WARY_TESTS_BENCHMARKS_BACKEND_H_
