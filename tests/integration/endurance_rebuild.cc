// How long plants wait when another build opens their sessions.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/server/other_build.h"
#include "tests/support/cluster.h"
#include "tests/support/server_process.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

struct Subject {
  const char* id;
  int states, actions;
  bool curved;
  int steps;  // Enough to fill its store of steps, but for the largest.
};

constexpr std::array kSubjects = {
    Subject{"linear 4x2", 4, 2, false, 4010},   Subject{"linear 16x8", 16, 8, false, 1610},
    Subject{"grid 2x1", 2, 1, true, 1110},      Subject{"path 4x1", 4, 1, true, 1110},
    Subject{"path 6x3", 6, 3, true, 1110},      Subject{"linear 32x16", 32, 16, false, 3110},
    Subject{"linear 64x32", 64, 32, false, 110}};

// Returns the next request. A curved plant is put somewhere else every 20 steps.
v1::StepRequest Teach(const Client& client, const Subject& subject) {
  client.CreateSession(subject.id, TestConfig(subject.curved, subject.states, subject.actions))
      .value();
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  v1::StepRequest request = TestPlant(subject.id, 1, subject.states).request();
  for (int step = 1; step <= subject.steps; ++step) {
    const v1::StepResponse reply = client.Step(request).value();
    const v1::StepRequest last = request;
    request.set_sequence(step + 1);
    request.set_episode_start(subject.curved && step % 20 == 0);
    for (int i = 0; i < subject.states; ++i) {
      const double bend = subject.curved ? std::sin(last.state((i + 1) % subject.states)) : 0;
      const double next = 0.7 * last.state(i) + 0.4 * reply.action(i % subject.actions) + bend;
      request.set_state(
          i, request.episode_start() ? 2 * normal(random) : next + 0.01 * normal(random));
    }
  }
  return request;
}

// Until the step is answered, with any retries. Leaves the request ready for the next.
double Milliseconds(const Client& client, v1::StepRequest& request) {
  const absl::Time start = absl::Now();
  absl::Status status = client.Step(request).status();
  while (absl::IsUnavailable(status) && absl::Now() < start + absl::Seconds(20))
    status = client.Step(request).status();
  const absl::Duration time = absl::Now() - start;
  EXPECT_THAT(status, IsOk());
  request.set_sequence(request.sequence() + 1);
  return absl::ToDoubleMilliseconds(time);
}

auto SaysRebuilt(const std::string& id) {
  return ::testing::HasSubstr("session_rebuilt session=\"" + id);
}

TEST(Endurance, Rebuilds) {
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  std::vector<v1::StepRequest> requests;
  requests.reserve(kSubjects.size());
  for (const Subject& subject : kSubjects) requests.push_back(Teach(server.Connect(), subject));
  ASSERT_EQ(server.Stop(), 0);
  const TempDir directory;
  server.set_program(OtherServer(directory));
  ASSERT_THAT(server.Start(), IsOk());

  const Client client = server.Connect();
  ASSERT_THAT(client.CreateSession("neighbour", TestConfig()), IsOk());
  absl::Duration longest;
  std::jthread neighbour([&, own = server.Connect()](const std::stop_token& stop) {
    for (TestPlant plant("neighbour"); !stop.stop_requested();
         absl::SleepFor(absl::Milliseconds(5))) {
      const absl::Time start = absl::Now();
      plant.Run(own, 1);
      longest = std::max(longest, absl::Now() - start);
    }
  });
  absl::SleepFor(absl::Seconds(1));  // The plants' period.
  const auto milliseconds = [&](v1::StepRequest& request) {
    const double time = Milliseconds(client, request);
    absl::SleepFor(absl::Seconds(1));
    return time;
  };
  for (v1::StepRequest& request : requests) {
    const double first = milliseconds(request);
    absl::PrintF("%s: first step %.0f ms, second %.0f ms\n", request.session_id(), first,
                 milliseconds(request));
    EXPECT_THAT(server.Log(), SaysRebuilt(request.session_id()));
  }
  neighbour = {};
  absl::PrintF("the neighbour's longest step: %.0f ms\n", absl::ToDoubleMilliseconds(longest));
  EXPECT_LT(client.ExportSession("linear 64x32").value().size(), kMaxSnapshotBytes);
}

// The step comes as soon as the server listens, so nothing has been opened ahead.
TEST(Endurance, RebuildsAtOnce) {
  const TempDir directory;
  const std::string other = OtherServer(directory);
  for (const Subject& subject : kSubjects) {
    ServerProcess server;
    ASSERT_THAT(server.Start(), IsOk());
    v1::StepRequest request = Teach(server.Connect(), subject);
    ASSERT_EQ(server.Stop(), 0);
    server.set_program(other);
    ASSERT_THAT(server.Start(), IsOk());
    absl::PrintF("%s: %.0f ms\n", subject.id, Milliseconds(server.Connect(), request));
    EXPECT_THAT(server.Log(), SaysRebuilt(subject.id));
  }
}

// The step itself moves the session: to a replica of the same build, and then to one of another.
TEST(Endurance, RebuildsInAHandover) {
  const TempDir directory;
  Cluster cluster({"--lease_seconds=10"});
  ASSERT_EQ(cluster.replica(2).Stop(), 0);
  cluster.replica(2).set_program(OtherServer(directory));
  cluster.Restart(2);
  const std::array replicas = {cluster.Connect(0), cluster.Connect(1), cluster.Connect(2)};
  for (const Subject& subject : kSubjects) {
    v1::StepRequest request = Teach(replicas[0], subject);
    const auto move_to = [&](const Client& replica) {
      EXPECT_THAT(replica.ListSessions(), IsOk());  // Connects.
      absl::SleepFor(absl::Seconds(1));
      return Milliseconds(replica, request);
    };
    const double same = move_to(replicas[1]);
    absl::PrintF("%s: the same build %.0f ms, another %.0f ms\n", subject.id, same,
                 move_to(replicas[2]));
    EXPECT_THAT(cluster.replica(2).Log(), SaysRebuilt(subject.id));
  }
}

}  // namespace
}  // namespace wary
