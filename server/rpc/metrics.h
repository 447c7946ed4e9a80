// The server's Prometheus metrics.

#ifndef WARY_SERVER_RPC_METRICS_H_
#define WARY_SERVER_RPC_METRICS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "server/sessions/session_table.h"

namespace prometheus {
class Exposer;
}  // namespace prometheus

namespace wary {

// Thread-safe. Counting a step takes no lock.
class Metrics {
 public:
  explicit Metrics(SessionTable& table);
  ~Metrics();

  // Starts serving http://address/metrics, and returns the port.
  absl::StatusOr<int> Expose(const std::string& address);

  void CountSteps(std::int64_t count, Clock::duration latency);
  void CountRefusal(const char* method, const absl::Status& refusal);

 private:
  class Collector;

  static constexpr std::array kLatencyBounds = {1e-5,   2.5e-5, 5e-5, 1e-4,   2.5e-4, 5e-4, 1e-3,
                                                2.5e-3, 5e-3,   1e-2, 2.5e-2, 0.1,    1.0};

  // Steps since the last scrape, which moves them into prometheus-cpp's locked histogram.
  std::array<std::atomic<std::int64_t>, kLatencyBounds.size() + 1> steps_{};
  std::atomic<Clock::rep> latency_sum_ = 0;

  std::shared_ptr<Collector> collector_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace wary

#endif  // WARY_SERVER_RPC_METRICS_H_
