// Many 4×2 sessions at once: wall time per step with the client on the same machine, and memory.

#include <grpcpp/grpcpp.h>

#include <deque>
#include <thread>

#include "absl/strings/str_format.h"
#include "proto/convert.h"
#include "server/ops/memory_limit.h"
#include "server/storage/snapshot.h"
#include "tests/benchmarks/backend.h"
#include "tests/benchmarks/timing.h"
#include "wary/v1/controller_service.grpc.pb.h"

namespace wary::bench {
namespace {

using Steps = std::span<const v1::StepRequest>;
using Controllers = std::vector<std::unique_ptr<Controller>>;

constexpr int kStreams = 1000;
constexpr int kBatchSessions = 256;
constexpr int kTurns = 3;

// One stream for each session, all on one connection and one thread. Each sends its next step as
// soon as it has the last reply.
class Streams {
 public:
  Streams(const std::string& address, const std::vector<std::string>& ids)
      : stub_(grpc::CreateChannel(address, grpc::InsecureChannelCredentials())) {
    for (const std::string& id : ids) {
      Line& line = lines_.emplace_back();
      line.request.set_session_id(id);
      line.stream = stub_.AsyncControl(&line.context, &queue_, &line);
      Next();
    }
  }

  // Returns the time per step.
  double Run(Steps steps) {
    const auto send = [&](Line& line) {
      const v1::StepRequest& step = steps[line.events / 2];
      line.request.set_sequence(step.sequence());
      line.request.set_episode_start(step.episode_start());
      *line.request.mutable_state() = step.state();
      line.stream->Write(line.request, &line);
      line.stream->Read(&line.response, &line);
    };
    const std::size_t count = steps.size() * lines_.size();
    return Microseconds([&] {
             for (Line& line : lines_) {
               line.events = 0;
               send(line);
             }
             for (std::size_t event = 0; event < 2 * count; ++event) {
               Line& line = Next();
               if (++line.events % 2 != 0) continue;
               Require(RefusalIn(line.response));
               if (line.events < 2 * steps.size()) send(line);
             }
           }) /
           static_cast<double>(count);
  }

 private:
  struct Line {
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::StepRequest, v1::StepResponse>> stream;
    v1::StepRequest request;
    v1::StepResponse response;
    std::size_t events = 0;  // Writes and reads that have completed.
  };

  Line& Next() {
    void* tag = nullptr;
    bool ok = false;
    if (!queue_.Next(&tag, &ok) || !ok) Require(absl::UnavailableError("a stream broke"));
    return *static_cast<Line*>(tag);
  }

  v1::ControllerService::Stub stub_;
  grpc::CompletionQueue queue_;
  std::deque<Line> lines_;
};

double TimeBatches(const Client& client, const std::vector<std::string>& ids, Steps steps) {
  v1::StepBatchRequest request;
  v1::StepBatchResponse response;
  return Microseconds([&] {
           for (const v1::StepRequest& step : steps) {
             request.Clear();
             for (const std::string& id : ids) (*request.add_steps() = step).set_session_id(id);
             Require(client.StepBatch(request, response));
             for (const v1::StepResponse& result : response.results()) Require(RefusalIn(result));
           }
         }) /
         static_cast<double>(steps.size() * ids.size());
}

double TimeControllers(const Controllers& controllers, Steps steps) {
  return Microseconds([&] {
           for (const v1::StepRequest& step : steps) {
             for (const auto& controller : controllers) {
               Require(controller->Step(ToObservation(step, false)));
             }
           }
         }) /
         static_cast<double>(steps.size() * controllers.size());
}

std::vector<std::string> Clones(const Client& client, const std::string& id, int count) {
  std::vector<std::string> ids(count);
  for (std::string& clone : ids) clone = Require(client.CloneSession(id, "")).session_id();
  return ids;
}

Controllers Clones(const Plant& plant, Steps past, int count) {
  const auto original = Require(Controller::Create(plant.config));
  for (const v1::StepRequest& step : past) Require(original->Step(ToObservation(step, false)));
  v1::Snapshot snapshot;
  SaveCache(*original, snapshot);
  Controllers controllers(count);
  for (auto& controller : controllers) controller = Require(RestoreController(snapshot)).controller;
  return controllers;
}

// The server's sessions have taken `past`, and take `steps` in kTurns turns.
struct Fleet {
  const Plant& plant;
  Steps past;
  Steps steps;

  Steps Turn(int turn) const {
    return steps.subspan(turn * steps.size() / kTurns, steps.size() / kTurns);
  }
  std::string Subject(const char* kind) const {
    return absl::StrFormat("%s, random-4x2, steps %d–%d", kind, past.size() + 1,
                           past.size() + steps.size());
  }
};

void CompareStreams(Bench& bench, const Fleet& fleet) {
  const std::string subject = fleet.Subject("Fleet, 1,000 streams");
  if (!bench.Selected(subject)) return;
  const Servers servers(fleet.plant);
  const auto ids = Clones(servers.server, servers.Create(fleet.plant, fleet.past), kStreams);
  Streams ours(servers.server_process.address(), ids);
  Streams echo(servers.echo_process.address(), ids);
  Race race;
  for (int turn = 0; turn < kTurns; ++turn) {
    race.ours.push_back(ours.Run(fleet.Turn(turn)));
    race.baseline.push_back(echo.Run(fleet.Turn(turn)));
  }
  bench.Compare(subject, "Echo", race);
}

void CompareBatches(Bench& bench, const Fleet& fleet) {
  const std::string subject = fleet.Subject("Fleet, batches of 256");
  if (!bench.Selected(subject)) return;
  const Servers servers(fleet.plant);
  const auto ids = Clones(servers.server, servers.Create(fleet.plant, fleet.past), kBatchSessions);
  const Controllers many = Clones(fleet.plant, fleet.past, kBatchSessions);
  const Controllers one = Clones(fleet.plant, fleet.past, 1);
  std::vector<double> ours, core, cached_core, echo;
  for (int turn = 0; turn < kTurns; ++turn) {
    ours.push_back(TimeBatches(servers.server, ids, fleet.Turn(turn)));
    core.push_back(TimeControllers(many, fleet.Turn(turn)));
    cached_core.push_back(TimeControllers(one, fleet.Turn(turn)));
    echo.push_back(TimeBatches(servers.echo, ids, fleet.Turn(turn)));
  }
  bench.Compare(subject, "The library, on the same fleet", {ours, core});
  bench.Compare(subject, "The library, on one session", {ours, cached_core});
  bench.Compare(subject, "Echo", {ours, echo});
}

// Two fleets, each with its own caller, so that the server has work while a caller has the replies.
void CompareOverlappingBatches(Bench& bench, const Fleet& fleet) {
  const std::string subject = fleet.Subject("Fleet, two callers with batches of 256");
  if (!bench.Selected(subject)) return;
  const Servers servers(fleet.plant);
  const std::string id = servers.Create(fleet.plant, fleet.past);
  const Controllers many = Clones(fleet.plant, fleet.past, 2 * kBatchSessions);
  const auto ids = Clones(servers.server, id, kBatchSessions);
  const auto other_ids = Clones(servers.server, id, kBatchSessions);
  const Client other = servers.server_process.Connect();
  Race race;
  for (int turn = 0; turn < kTurns; ++turn) {
    const Steps steps = fleet.Turn(turn);
    const double time = Microseconds([&] {
      const std::jthread beside([&] { TimeBatches(other, other_ids, steps); });
      TimeBatches(servers.server, ids, steps);
    });
    race.ours.push_back(time / static_cast<double>(steps.size() * many.size()));
    race.baseline.push_back(TimeControllers(many, steps));
  }
  bench.Compare(subject, "The library, on the same fleets", race);
}

void CompareMemory(Bench& bench, const Fleet& fleet) {
  const std::string subject = "Memory of a mature random-4x2 session, in kB";
  if (!bench.Selected(subject)) return;
  constexpr int kSessions = 500;
  const auto compare = [&](const char* where, double bytes) {
    bench.Compare(subject + where, "The limit", {{bytes / 1000 / kSessions}, {128}},
                  {{Statistic::kMean, 1}});
  };
  const auto heap = static_cast<double>(HeapBytes());
  const Controllers controllers = Clones(fleet.plant, fleet.past, kSessions);
  compare(", library's heap", static_cast<double>(HeapBytes()) - heap);

  const Servers servers(fleet.plant);
  const std::string id = servers.Create(fleet.plant, fleet.past);
  const auto grow = [&] {
    TimeBatches(servers.server, Clones(servers.server, id, kSessions), fleet.steps.first(10));
    return 1024 * servers.server_process.Kibibytes("RssAnon:");
  };
  const double resident = grow();  // Fills the store's cache and the threads' heaps.
  compare(", server's resident set", grow() - resident);
}

}  // namespace

void TimeFleets(Bench& bench) {
  const Plant plant = TimedPlant(bench, "random-4x2");
  const std::vector<v1::StepRequest> requests = RecordSteps(plant, kMatureSteps + 4500);
  const auto fleet = [&](int past, int steps) {
    return Fleet{plant, Steps(requests).first(past), Steps(requests).subspan(past, steps)};
  };
  CompareStreams(bench, fleet(0, 90));
  CompareStreams(bench, fleet(kMatureSteps, 150));
  CompareBatches(bench, fleet(0, 300));
  CompareBatches(bench, fleet(kMatureSteps, 4500));
  CompareOverlappingBatches(bench, fleet(kMatureSteps, 4500));
  CompareMemory(bench, fleet(kMatureSteps, 10));
}

}  // namespace wary::bench
