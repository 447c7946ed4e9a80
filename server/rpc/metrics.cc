#include "server/rpc/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace wary {
namespace {

std::string StatusLabel(int condition) {
  if (condition == v1::CONDITION_UNSPECIFIED) return "on_disk";
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Condition_Name(condition), "CONDITION_"));
}

}  // namespace

// Brings the registry up to date at each scrape.
class Metrics::Collector final : public prometheus::Collectable {
 public:
  Collector(Metrics& metrics, SessionTable& table) : metrics_(metrics), table_(table) {}

  void CountRefusal(const char* method, const absl::Status& refusal) {
    refusals_.Add({{"method", method}, {"code", absl::StatusCodeToString(refusal.code())}})
        .Increment();
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<double> buckets;
    buckets.reserve(metrics_.steps_.size());
    for (auto& bucket : metrics_.steps_) buckets.push_back(static_cast<double>(bucket.exchange(0)));
    latency_.ObserveMultiple(buckets,
                             ToSeconds(Clock::duration(metrics_.latency_sum_.exchange(0))));
    steps_.Increment(std::reduce(buckets.begin(), buckets.end()));

    const TableStatistics statistics = table_.Statistics();
    for (int condition = 0; condition < v1::Condition_ARRAYSIZE; ++condition) {
      sessions_.Add({{"status", StatusLabel(condition)}})
          .Set(static_cast<double>(statistics.sessions[condition]));
    }
    checkpoint_age_.Set(ToSeconds(statistics.checkpoint_age));
    storage_works_.Set(table_.checkpointer().storage_works() ? 1 : 0);
    streams_.Set(table_.streams().open());
    heap_.Set(static_cast<double>(HeapBytes()));
    return registry_.Collect();
  }

 private:
  template <typename Builder>
  auto Family(Builder builder, const char* name, const char* help)
      -> decltype(builder.Register(std::declval<prometheus::Registry&>())) {
    return builder.Name(name).Help(help).Register(registry_);
  }
  prometheus::Gauge& Gauge(const char* name, const char* help) {
    return Family(prometheus::BuildGauge(), name, help).Add({});
  }

  Metrics& metrics_;
  SessionTable& table_;
  prometheus::Registry registry_;
  prometheus::Counter& steps_ =
      Family(prometheus::BuildCounter(), "wary_steps_total", "Steps answered.").Add({});
  prometheus::Histogram& latency_ =
      Family(prometheus::BuildHistogram(), "wary_step_seconds",
             "From a step's arrival to its reply.")
          .Add({}, std::vector(kLatencyBounds.begin(), kLatencyBounds.end()));
  prometheus::Family<prometheus::Counter>& refusals_ =
      Family(prometheus::BuildCounter(), "wary_refusals_total", "Refused requests.");
  prometheus::Family<prometheus::Gauge>& sessions_ =
      Family(prometheus::BuildGauge(), "wary_sessions", "Sessions by status.");
  prometheus::Gauge& checkpoint_age_ =
      Gauge("wary_checkpoint_age_seconds", "All that is older than this is stored.");
  prometheus::Gauge& storage_works_ =
      Gauge("wary_storage_up", "0 while writes to storage fail, or the lease has run out.");
  prometheus::Gauge& streams_ = Gauge("wary_streams", "Calls that count toward --max_streams.");
  prometheus::Gauge& heap_ =
      Gauge("wary_heap_bytes", "Memory in use, as --max_memory_mb counts it.");
};

Metrics::Metrics(SessionTable& table) : collector_(std::make_shared<Collector>(*this, table)) {}

Metrics::~Metrics() = default;

absl::StatusOr<int> Metrics::Expose(const std::string& address) {
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(address);
  } catch (const std::exception&) {
    return absl::UnavailableError(
        absl::StrCat("cannot serve metrics on ", address,
                     ": the port is in use, or the address is not this machine's"));
  }
  exposer_->RegisterCollectable(collector_);
  return exposer_->GetListeningPorts().front();
}

void Metrics::CountSteps(std::int64_t count, Clock::duration latency) {
  const auto bucket =
      std::ranges::lower_bound(kLatencyBounds, ToSeconds(latency)) - kLatencyBounds.begin();
  steps_[bucket].fetch_add(count, std::memory_order_relaxed);
  latency_sum_.fetch_add(count * latency.count(), std::memory_order_relaxed);
}

void Metrics::CountRefusal(const char* method, const absl::Status& refusal) {
  collector_->CountRefusal(method, refusal);
}

}  // namespace wary
