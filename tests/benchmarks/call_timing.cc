// Calls to one session on loopback, with learning and storage on, in turns with the echo's.

#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "proto/convert.h"
#include "tests/benchmarks/timing.h"
#include "tests/benchmarks/trial.h"

namespace wary::bench {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

struct Pace {
  const char* name;
  microseconds period;  // The two servers are called half of this apart.
  int turn_steps;
};

constexpr Pace kBackToBack = {"back to back", {}, 100};
constexpr Pace kKilohertz = {"1 kHz", milliseconds(1), 1};
constexpr Pace kHundredHertz = {"100 Hz", milliseconds(10), 1};
constexpr Pace kFiftyHertz = {"50 Hz", milliseconds(20), 1};
constexpr Pace kTenHertz = {"10 Hz", milliseconds(100), 1};
constexpr Pace kSilence = {"after 2 s of silence", milliseconds(2000), 1};

struct Trip {
  const char* plant;
  bool unary;
  Pace pace;
  int untimed_steps;
  int steps;
  std::vector<Bound> bounds = {};
};

Race TimeTrips(const Plant& plant, const Trip& trip) {
  const Servers servers(plant);
  const auto server_stream = servers.server.OpenStream();
  const auto echo_stream = servers.echo.OpenStream();
  v1::StepRequest request;
  request.set_session_id(servers.Create(plant));
  Simulation simulation(plant, 1);
  absl::StatusOr<v1::StepResponse> reply;
  const auto call = [&](const Client& client, Stream& stream) {
    const double time =
        Microseconds([&] { reply = trip.unary ? client.Step(request) : stream.Step(request); });
    Require(reply.status());
    return time;
  };
  const auto step = [&] {
    request.set_sequence(request.sequence() + 1);
    request.set_episode_start(simulation.Observe().episode_start);
    Assign(simulation.Observe().state, request.mutable_state());
    Assign(simulation.Observe().setpoint, request.mutable_setpoint());
    const double time = call(servers.server, *server_stream);
    simulation.Step(View(reply->action()));
    return time;
  };
  call(servers.echo, *echo_stream);  // Connects, as creating the session did.
  for (int i = 0; i < trip.untimed_steps; ++i) step();

  Race race;
  auto due = std::chrono::steady_clock::now();
  const auto wait = [&] {
    // After a late reply the next call still gets some quiet.
    due = std::max(due + trip.pace.period / 2,
                   std::chrono::steady_clock::now() + trip.pace.period / 4);
    std::this_thread::sleep_until(due);
  };
  wait();
  while (simulation.steps() < trip.steps) {
    wait();
    for (int i = 0; i < trip.pace.turn_steps; ++i) race.ours.push_back(step());
    wait();
    for (int i = 0; i < trip.pace.turn_steps; ++i) {
      race.baseline.push_back(call(servers.echo, *echo_stream));
    }
  }
  return race;
}

// Gives `call` the server and the echo in turns.
template <typename Call>
Race Alternate(const Servers& servers, int rounds, Call call) {
  Race race;
  for (int round = 0; round < rounds; ++round) {
    race.ours.push_back(Microseconds([&] { call(servers.server); }));
    race.baseline.push_back(Microseconds([&] { call(servers.echo); }));
  }
  return race;
}

// A log of the plant under its controller, a thousand rows to a request.
std::vector<v1::TrainRequest> RecordLog(const Plant& plant, int requests) {
  const auto controller = Require(Controller::Create(plant.config));
  Simulation simulation(plant, 1);
  std::vector<v1::TrainRequest> log(requests);
  for (v1::TrainRequest& request : log) {
    while (request.rows_size() < 1000) {
      Require(controller->Step(simulation.Observe()));
      v1::TrainRequest::Row& row = *request.add_rows();
      Assign(simulation.Observe().state, row.mutable_state());
      Assign(controller->answer().action, row.mutable_action());
      simulation.Step(controller->answer().action);
    }
  }
  log.back().set_commit(true);
  return log;
}

}  // namespace

void TimeRoundTrips(Bench& bench) {
  const std::vector<Bound> hidden = {{Statistic::kP50, 1.15}, {Statistic::kP99, 1.5}};
  std::vector<Trip> trips;
  for (const bool unary : {false, true}) {
    trips.insert(trips.end(),
                 {{"random-4x2", unary, kBackToBack, 0, 2000, hidden},
                  {"random-4x2", unary, kBackToBack, kMatureSteps, 25'000, hidden},
                  {"random-4x2", unary, kKilohertz, 0, 5000, hidden},
                  {"random-4x2", unary, kHundredHertz, 0, 1000, hidden},
                  {"random-4x2", unary, kSilence, 200, 207, {{Statistic::kMean, 1.5}}}});
  }
  for (const Pace& pace : {kBackToBack, kKilohertz}) {
    trips.push_back(
        {kMemoryPlant, false, pace, kMatureSteps, kMatureSteps + 5000, {{Statistic::kP50, 1.15}}});
  }
  trips.insert(trips.end(), {{"random-1x1", false, kKilohertz, 0, 2000},
                             {"random-12x6", false, kKilohertz, 0, 2000},
                             {"random-32x16", false, kHundredHertz, 0, 500},
                             {"random-64x32", false, kTenHertz, 0, 100},
                             {"pendulum", false, kHundredHertz, 0, 1000, {{Statistic::kP50, 1.5}}},
                             {"cart-pole-swing-up", false, kHundredHertz, 0, 500},
                             {"three-pendulums", false, kHundredHertz, 0, 500}});
  for (const char* curved : {"arm", "acrobot", "blind-cart-pole", "three-pendulums"})
    trips.push_back({curved, false, kFiftyHertz, 500, 1500});
  for (const Trip& trip : trips) {
    const std::string subject =
        absl::StrFormat("%s, %s, %s, steps %d–%d", trip.unary ? "Unary" : "Stream", trip.plant,
                        trip.pace.name, trip.untimed_steps + 1, trip.steps);
    if (!bench.Selected(subject)) continue;
    bench.Compare(subject, "Echo", TimeTrips(TimedPlant(bench, trip.plant), trip), trip.bounds);
  }
}

void TimePython(Bench& bench) {
  const auto compare = [&](const std::string& subject, const char* baseline, const char* name,
                           const std::vector<Bound>& bounds) {
    if (!bench.Selected(subject)) return;
    const Servers servers(TimedPlant(bench, "random-4x2"));
    const auto lines =
        RunPython(bench, subject,
                  {name, servers.server_process.address(),
                   absl::StrCat(servers.server_process.pid()), servers.echo_process.address()});
    if (!lines.empty()) bench.Compare(subject, baseline, {lines[0], lines[1]}, bounds);
  };
  compare("Python, 4x2, back to back", "Echo, from a bare Python stub", "echo", {});
  compare("Python, Pendulum-v1, the server's CPU per step", "Stable-Baselines3 SAC", "sac",
          {{Statistic::kMean, 1.0 / 50}});
}

void TimeOtherCalls(Bench& bench) {
  const std::string subject = "Call, random-4x2, ";
  if (!bench.Selected(subject)) return;
  const Plant plant = TimedPlant(bench, "random-4x2");
  const Servers servers(plant);
  const std::vector<v1::StepRequest> steps = RecordSteps(plant, kMatureSteps);
  const std::string id = servers.Create(plant, steps);
  const auto compare = [&](const std::string& call, int rounds, auto work) {
    bench.Compare(subject + call, "Echo", Alternate(servers, rounds, work));
  };

  v1::EvaluateRequest request;
  request.set_session_id(id);
  for (const auto& [points, rounds] : {std::pair{1, 2000}, {1000, 200}}) {
    while (request.points_size() < points) {
      *request.add_points()->mutable_state() = steps[request.points_size()].state();
    }
    compare(absl::StrFormat("Evaluate of %d", points), rounds,
            [&](const Client& client) { Require(client.Evaluate(request)); });
  }

  const std::string snapshot = Require(servers.server.ExportSession(id));
  const std::string size = absl::StrFormat(" of %d kB", snapshot.size() / 1000);
  compare("ImportSession" + size, 200,
          [&](const Client& client) { Require(client.ImportSession("", snapshot)); });
  compare("ExportSession" + size, 1000,
          [&](const Client& client) { Require(client.ExportSession(id)); });

  const std::vector<v1::TrainRequest> log = RecordLog(plant, 100);
  compare("Train on 100,000 rows", 5, [&](const Client& client) {
    auto next = log.begin();
    Require(client.Train(id, [&](v1::TrainRequest& rows) {
      rows = *next++;
      return absl::OkStatus();
    }));
  });
}

}  // namespace wary::bench
