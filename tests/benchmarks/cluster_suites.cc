// Three replicas on PostgreSQL behind HAProxy, all on this machine: what they cost, and how long a
// plant waits when one of them goes.

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "absl/strings/str_format.h"
#include "client/control_loop.h"
#include "tests/benchmarks/suites.h"
#include "tests/benchmarks/timing.h"
#include "tests/support/cluster.h"
#include "tests/support/eventually.h"
#include "tests/support/test_plant.h"

namespace wary::bench {
namespace {

constexpr int kFleetStates = 4;

// Of a mature 4×2 session.
std::string MatureSnapshot() {
  ServerProcess server;
  Require(server.Start());
  const Client client = server.Connect();
  Require(client.CreateSession("mature", TestConfig(false, kFleetStates, 2)));
  TestPlant("mature", 1, kFleetStates).Run(*client.OpenStream(), kMatureSteps);
  return Require(client.ExportSession("mature"));
}

// Plants that each have a thread and a connection to the proxy, and wait for every answer.
class LiveFleet {
 public:
  LiveFleet(const Cluster& cluster, const std::string& snapshot, int plants, int hertz) {
    const Client client = cluster.Connect();
    for (int i = 0; i < plants; ++i) Require(client.ImportSession(absl::StrCat(i), snapshot));
    const absl::Duration period = absl::Seconds(1) / hertz;
    for (int i = 0; i < plants; ++i) {
      auto loop = Require(
          ControlLoop::Attach(cluster.Connect(), absl::StrCat(i), {.deadline = absl::Minutes(1)}));
      const absl::Time phase = absl::UnixEpoch() + period * i / plants;
      threads_.emplace_back([=, this, loop = std::move(loop)](const std::stop_token& stop) mutable {
        for (TestPlant plant("", i, kFleetStates); !stop.stop_requested();) {
          absl::SleepFor(period - (absl::Now() - phase) % period);
          plant.Apply(Timed(loop, plant).action);
        }
      });
    }
    absl::SleepFor(absl::Seconds(3));
  }
  ~LiveFleet() {
    for (std::jthread& thread : threads_) thread.request_stop();
  }

  double steps() const { return static_cast<double>(steps_); }
  // In milliseconds, since the last call. Waits until no step is overdue.
  double TakeLongestWait() {
    const std::int64_t sent = sent_;
    Eventually([&] {
      const std::lock_guard lock(mutex_);
      return waiting_.empty() || *waiting_.begin() >= sent;
    });
    const std::lock_guard lock(mutex_);
    return std::exchange(longest_wait_, 0);
  }

 private:
  const Command& Timed(ControlLoop& loop, const TestPlant& plant) {
    std::unique_lock lock(mutex_);
    const auto ticket = waiting_.insert(sent_++).first;
    lock.unlock();
    const Command* command = nullptr;
    const double time = Microseconds([&] { command = &loop.Step({.state = plant.state()}); });
    Require(command->status);
    lock.lock();
    waiting_.erase(ticket);
    longest_wait_ = std::max(longest_wait_, time / 1000);
    ++steps_;
    return *command;
  }

  std::mutex mutex_;
  std::set<std::int64_t> waiting_;
  double longest_wait_ = 0;
  std::atomic<std::int64_t> sent_ = 0;
  std::atomic<std::int64_t> steps_ = 0;
  std::vector<std::jthread> threads_;
};

double Number(const Cluster& cluster, const std::string& sql) {
  return std::stod(Query(cluster.url(), sql));
}

// The window should be long enough for every session to write a snapshot.
std::vector<double> Costs(PostgresProcess& postgres, const std::string& snapshot, int plants,
                          int hertz, absl::Duration window) {
  Cluster cluster({}, postgres);
  const auto over_replicas = [&](auto measure) {
    double sum = 0;
    for (int i = 0; i < Cluster::kReplicas; ++i) sum += measure(cluster.replica(i));
    return sum;
  };
  const auto resident = [](const Process& process) { return process.Kibibytes("RssAnon:"); };
  const double replicas_idle = over_replicas(resident);
  const double proxy_idle = resident(cluster.proxy());
  const LiveFleet fleet(cluster, snapshot, plants, hertz);
  const auto sample = [&] {
    return Vector{{fleet.steps(), over_replicas(std::mem_fn(&Process::CpuSeconds)),
                   cluster.proxy().CpuSeconds(), postgres.CpuSeconds(),
                   Number(cluster, "SELECT pg_current_wal_lsn() - '0/0'")}};
  };
  const Vector before = sample();
  absl::SleepFor(window);
  const Vector used = sample() - before;
  const double plant_seconds = plants * absl::ToDoubleSeconds(window);
  return {used(0) / plant_seconds,
          1e6 * used(1) / used(0),
          1e6 * used(2) / used(0),
          1e6 * used(3) / plant_seconds,
          used(4) / plant_seconds / 1000,
          1.024 * (over_replicas(resident) - replicas_idle) / plants,
          1.024 * (resident(cluster.proxy()) - proxy_idle) / plants,
          Number(cluster, "SELECT pg_database_size(current_database())") / plants / 1000};
}

// Median round trips in µs: straight to a replica, through the proxy, and with a handover each.
std::vector<double> RoundTrips(PostgresProcess& postgres, const std::string& snapshot) {
  const Cluster cluster({}, postgres);
  const Client proxy = cluster.Connect();
  TestPlant plant("a", 1, kFleetStates);
  plant.request().set_sequence(Require(proxy.ImportSession("a", snapshot)).sequence() + 2);
  const auto median = [&](int steps, auto stepper) {
    std::vector<double> times(steps);
    for (int i = 0; i < steps; ++i) times[i] = Microseconds([&] { plant.Run(*stepper(i), 1); });
    return Quantile(times, 0.5);
  };
  const std::array replicas = {cluster.Connect(0), cluster.Connect(1)};
  const auto direct = replicas[0].OpenStream();
  const auto routed = proxy.OpenStream(false, "a");
  return {median(5000, [&](int) { return direct.get(); }),
          median(5000, [&](int) { return routed.get(); }),
          median(100, [&](int i) { return &replicas[i % 2]; })};
}

double SecondsWithoutTheDatabase() {
  PostgresProcess postgres(/*sync=*/true);
  const Cluster cluster({}, postgres);
  const Client client = cluster.Connect();
  TestPlant plant(Require(client.CreateSession("a", TestConfig())).session_id());
  const auto stream = client.OpenStream(false, "a");
  plant.Run(*stream, 100);
  const absl::Time start = absl::Now();
  postgres.Stop(SIGQUIT);
  for (; stream->Step(plant.request()).ok(); absl::SleepFor(absl::Milliseconds(1))) {
    plant.Apply(std::vector{0.0});
  }
  return absl::ToDoubleSeconds(absl::Now() - start);
}

}  // namespace

void Replicas(Bench& bench, Backend& /*backend*/) {
  PostgresProcess postgres(/*sync=*/true);
  const std::string snapshot = MatureSnapshot();
  bench.MeasureAlone("Round trip", 3,
                     {{"to a replica, µs"}, {"through the proxy, µs"}, {"with a handover, µs"}},
                     [&](std::uint64_t) { return RoundTrips(postgres, snapshot); });
  bench.MeasureAlone("Database down", 5, {{"control goes on, s", {}, 2}},
                     [&](std::uint64_t) { return std::vector{SecondsWithoutTheDatabase()}; });

  for (const auto& [plants, hertz] : {std::pair{100, 20}, {1000, 2}}) {
    const auto start = [&, plants = plants, hertz = hertz](const Cluster& cluster) {
      return std::make_unique<LiveFleet>(cluster, snapshot, plants, hertz);
    };
    const std::string fleet_name = absl::StrFormat("%d plants at %d Hz", plants, hertz);
    for (const auto& [name, signal] : {std::pair{"SIGKILL", SIGKILL}, {"SIGSTOP", SIGSTOP}}) {
      bench.MeasureAlone(absl::StrCat(name, ", ", fleet_name), plants == 100 ? 5 : 2,
                         {{"longest wait, ms", {AllAtMost(3000)}}},
                         [&, signal = signal](std::uint64_t seed) {
                           Cluster cluster({}, postgres);
                           const auto fleet = start(cluster);
                           kill(cluster.replica(static_cast<int>(seed % 3)).pid(), signal);
                           absl::SleepFor(absl::Seconds(1));
                           return std::vector{fleet->TakeLongestWait()};
                         });
    }
    if (plants == 100) continue;
    bench.MeasureAlone("Rolling restart, " + fleet_name, 1,
                       {{"longest wait, ms"}, {"least share on a replica after 65 s", {}, 1.0 / 3}},
                       [&](std::uint64_t) {
                         Cluster cluster({"--drain_seconds=10"}, postgres);
                         const auto fleet = start(cluster);
                         fleet->TakeLongestWait();
                         for (int i = 0; i < Cluster::kReplicas; ++i) {
                           cluster.replica(i).Stop();
                           cluster.Restart(i);
                         }
                         absl::SleepFor(absl::Seconds(65));
                         const double least = Number(cluster, R"sql(
            SELECT min((SELECT count(*) FROM wary_sessions WHERE holder = r.id))::float
                   / (SELECT count(*) FROM wary_sessions) FROM wary_replicas r)sql");
                         return std::vector{fleet->TakeLongestWait(), least};
                       });
  }

  bench.MeasureAlone(
      "Cost, 500 plants at 10 Hz", 1,
      {{"steps per plant and second", {}, 10},
       {"replicas' CPU per step, µs"},
       {"proxy's CPU per step, µs"},
       {"database's CPU per plant and second, µs"},
       {"database's log per plant, kB/s"},
       {"replicas' memory per plant, kB"},
       {"proxy's memory per plant, kB"},
       {"database's size per plant, kB"}},
      [&](std::uint64_t) { return Costs(postgres, snapshot, 500, 10, absl::Minutes(7)); });
}

}  // namespace wary::bench
