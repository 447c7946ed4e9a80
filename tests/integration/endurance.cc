// The long tests behind the figures in docs/operations.md. Each prints what it measured.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <future>
#include <map>
#include <ranges>
#include <thread>
#include <utility>

#include "absl/strings/str_format.h"
#include "tests/support/running_plant.h"
#include "tests/support/server_process.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

// Creates, updates and deletes until the server dies. Returns the mode that each session must
// have, from what was acknowledged, with none for a deleted one.
std::map<std::string, std::optional<v1::Mode>> Churn(const Client& client, int round) {
  std::map<std::string, std::optional<v1::Mode>> expected;
  for (int i = 0;; ++i) {
    v1::UpdateSessionRequest update;
    update.set_session_id(absl::StrCat("churn-", round, "-", i));
    update.set_mode(v1::MODE_FROZEN);
    const std::string& id = update.session_id();
    if (!client.CreateSession(id, TestConfig()).ok()) return expected;
    if (i % 3 == 1 && !client.UpdateSession(update).ok()) return expected;
    if (i % 3 == 2 && !client.DeleteSession(id).ok()) return expected;
    expected[id] = std::array<std::optional<v1::Mode>, 3>{v1::MODE_CONTROL, v1::MODE_FROZEN}[i % 3];
    absl::SleepFor(absl::Milliseconds(20));
  }
}

TEST(Endurance, Crashes) {
  constexpr int kKills = 200;
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  std::vector<std::unique_ptr<RunningPlant>> plants(20);
  for (int i = 0; i < std::ssize(plants); ++i)
    plants[i] = std::make_unique<RunningPlant>(server.Connect(), i, absl::Milliseconds(10));
  std::mt19937_64 random(1);
  absl::Duration most_lost;
  int checked = 0;
  for (int round = 0; round < kKills; ++round) {
    // Every tenth round waits for all the plants; the others may strike during recovery.
    for (const auto& plant : plants) {
      ASSERT_TRUE(round % 10 != 0 || Eventually([&] { return plant->Answered(); }));
    }
    std::map<std::string, std::optional<v1::Mode>> expected;
    std::jthread churn([&, client = server.Connect()] { expected = Churn(client, round); });
    absl::SleepFor(absl::Milliseconds(random() % 2500));
    const absl::Time kill = absl::Now();
    server.Stop(SIGKILL);
    churn.join();

    // Looks at the store through a server that the plants cannot reach.
    ServerProcess inspector({"--data_dir=" + server.data_dir()});
    ASSERT_THAT(inspector.Start(), IsOk());
    const Client client = inspector.Connect();
    for (const auto& plant : plants) {
      most_lost =
          std::max(most_lost, plant->Lost(client.GetSession(plant->id()).value().sequence(), kill));
    }
    for (const auto& [id, mode] : expected) {
      const auto session = client.GetSession(id);
      EXPECT_EQ(session.status().code(), mode ? Code::kOk : Code::kNotFound) << id;
      if (session.ok()) EXPECT_EQ(session->config().mode(), mode) << id;
      ++checked;
    }
    inspector.Stop(SIGKILL);
    ASSERT_THAT(server.Start(), IsOk());
  }
  int recoveries = 0;
  for (const auto& plant : plants) {
    EXPECT_TRUE(Eventually([&] { return plant->Answered(); }));
    recoveries += plant->recoveries();
  }
  absl::PrintF(
      "%d kills: at most %.0f ms of steps lost; %d recoveries and %d other sessions checked\n",
      kKills, absl::ToDoubleMilliseconds(most_lost), recoveries, checked);
  EXPECT_LE(most_lost, absl::Seconds(1));
}

TEST(Endurance, Soak) {
  constexpr int kSessions = 1000;
  constexpr int kRounds = 10'000;
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  const auto fresh_plant = [&](int seed) {
    return TestPlant(client.CreateSession("", TestConfig(false, 4, 2)).value().session_id(), seed,
                     4);
  };
  std::vector<TestPlant> plants;
  std::vector<std::unique_ptr<Stream>> streams;
  for (int i = 0; i < kSessions; ++i) {
    plants.push_back(fresh_plant(i));
    streams.push_back(client.OpenStream());
  }
  const absl::Time start = absl::Now();
  std::vector<double> megabytes;
  double sum = 0;
  v1::StepResponse reply;
  for (int round = 1; round <= kRounds; ++round) {
    const absl::Time deadline = absl::Now() + absl::Minutes(5);
    for (int i = 0; i < kSessions; ++i)
      ASSERT_THAT(streams[i]->Send(plants[i].request(), deadline), IsOk());
    for (int i = 0; i < kSessions; ++i) {
      ASSERT_THAT(streams[i]->Receive(reply, deadline), IsOk());
      ASSERT_FALSE(reply.has_error()) << reply.error().message();
      plants[i].Apply(reply.action());
    }
    if (round % 4 == 0) {
      const int i = round / 4 % kSessions;
      ASSERT_THAT(client.DeleteSession(plants[i].request().session_id()), IsOk());
      plants[i] = fresh_plant(round);
      if (i % 2 == 0) streams[i] = client.OpenStream();
    }
    // It swings by a few percent with each checkpoint, so each figure is a mean.
    if (round % (kRounds / 1000) == 0) sum += server.Kibibytes("VmRSS:") / 1024;
    if (round % (kRounds / 10) != 0) continue;
    megabytes.push_back(std::exchange(sum, 0) / 100);
    absl::PrintF("%8d steps, %4.0f s: %.1f MB resident\n", round * kSessions,
                 absl::ToDoubleSeconds(absl::Now() - start), megabytes.back());
    std::fflush(stdout);
  }
  // Warm-up lasts until every session has been replaced once, at the fourth figure.
  const auto [least, most] = std::ranges::minmax(megabytes | std::views::drop(4));
  EXPECT_LE(most, 1.05 * least);
  // These plants need no model with memory, which takes 2 MB, so few sessions may be holding one.
  EXPECT_LE(most, 0.5 * kSessions);
  EXPECT_EQ(server.Stop(), 0);
}

// Long enough for keepalive to drop the stream, if the two sides disagreed about it.
TEST(Endurance, Silence) {
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  TestPlant plant(client.CreateSession("", TestConfig()).value().session_id());
  const auto stream = client.OpenStream();
  plant.Run(*stream, 10);
  for (const int seconds : {1, 2, 3, 90}) {
    absl::SleepFor(absl::Seconds(seconds));
    const absl::Time start = absl::Now();
    plant.Run(*stream, 1);
    absl::PrintF("after %2d s: %.0f us\n", seconds,
                 absl::ToDoubleMicroseconds(absl::Now() - start));
  }
}

TEST(Endurance, Neighbours) {
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  TestPlant light(client.CreateSession("", TestConfig()).value().session_id());
  const auto stream = client.OpenStream();
  // The median round trip of the light session at about 1 kHz, in microseconds.
  const auto measure = [&](const char* beside) {
    std::vector<double> times;
    for (int i = 0; i < 3000; ++i) {
      const absl::Time start = absl::Now();
      light.Run(*stream, 1);
      times.push_back(absl::ToDoubleMicroseconds(absl::Now() - start));
      absl::SleepFor(absl::Milliseconds(1));
    }
    std::ranges::sort(times);
    absl::PrintF("%-28s p50 %5.0f us, p99 %5.0f us, max %6.0f us\n", beside, times[1500],
                 times[2970], times.back());
    return times[1500];
  };
  const double alone = measure("alone");
  {
    v1::StepRequest request =
        TestPlant(client.CreateSession("", TestConfig()).value().session_id()).request();
    const auto deaf = server.Connect().OpenStream();
    const std::jthread flood([&] {
      const absl::Time deadline = absl::Now() + absl::Seconds(10);
      while (deaf->Send(request, deadline).ok() && absl::Now() < deadline)
        request.set_sequence(request.sequence() + 1);
    });
    EXPECT_LE(measure("a client that never reads"), 3 * alone);
  }
  for (const bool rbf : {true, false}) {
    const v1::SessionConfig config = rbf ? TestConfig(true, kMaxRbfStates, kMaxRbfActions)
                                         : TestConfig(false, kMaxStates, kMaxActions);
    TestPlant heavy(client.CreateSession("", config).value().session_id(), 1, config.states_size());
    const std::jthread flat_out([&](const std::stop_token& stop) {
      for (const auto own = server.Connect().OpenStream(); !stop.stop_requested();)
        heavy.Run(*own, 1);
    });
    EXPECT_LE(measure(rbf ? "the largest RBF session" : "the largest linear session"), 3 * alone);
  }
}

// The costliest update there is, while its own plant goes on asking.
TEST(Endurance, SlowUpdate) {
  ServerProcess server;
  ASSERT_THAT(server.Start(), IsOk());
  const Client client = server.Connect();
  v1::SessionConfig config = TestConfig(false, kMaxStates, kMaxActions);
  config.set_delay_steps(100);
  ASSERT_THAT(client.CreateSession("large", config), IsOk());
  ASSERT_THAT(client.CreateSession("small", TestConfig()), IsOk());
  TestPlant large("large", 1, kMaxStates);
  large.Run(client, 3);
  ASSERT_THAT(client.CreateSession("neighbour", TestConfig(/*ranges=*/true)), IsOk());

  // Each returns the longest time between two successes of a call that is made at 10 Hz.
  std::atomic<bool> done = false;
  const auto longest_lapse = [&](const std::function<bool()>& call) {
    return std::async(std::launch::async, [&done, call] {
      absl::Duration longest;
      for (absl::Time last = absl::Now(); !done; absl::SleepFor(absl::Milliseconds(100))) {
        const bool answered = call();
        longest = std::max(longest, absl::Now() - last);
        if (answered) last = absl::Now();
      }
      return absl::ToDoubleSeconds(longest);
    });
  };
  const auto loop = [&](const std::string& id, int states) {
    const auto attached = std::make_shared<ControlLoop>(
        ControlLoop::Attach(server.Connect(), id, {.deadline = absl::Milliseconds(200)}).value());
    return longest_lapse([attached, state = std::vector(states, 0.5)] {
      return attached->Step({.state = state}).status.ok();
    });
  };
  const auto reweigh = [&](const std::string& id, const std::string& signal) {
    v1::UpdateSessionRequest update;
    update.set_session_id(id);
    update.add_signals()->set_name(signal);
    update.mutable_signals(0)->set_weight(2);
    return client.UpdateSession(update).ok();
  };
  auto own = loop("large", kMaxStates);
  auto neighbour = loop("neighbour", 2);
  auto updates = longest_lapse([&] { return reweigh("small", "u1"); });
  absl::SleepFor(absl::Seconds(1));
  const absl::Time start = absl::Now();
  EXPECT_TRUE(reweigh("large", "x1"));
  const double took = absl::ToDoubleSeconds(absl::Now() - start);
  absl::SleepFor(absl::Seconds(2));
  done = true;
  const std::vector<double> lapses = {own.get(), neighbour.get(), updates.get()};
  absl::PrintF(
      "update %.2f s; lapses: its own plant %.2f s, another %.2f s, other updates %.2f s\n", took,
      lapses[0], lapses[1], lapses[2]);
  EXPECT_LT(lapses[1], 1);
  // They wait only for the write of its snapshot, which like the update follows the machine.
  EXPECT_LT(lapses[2], std::max(1.0, took / 3));
}

}  // namespace
}  // namespace wary
