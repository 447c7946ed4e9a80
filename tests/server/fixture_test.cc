// Snapshots in format 1 must open in every later version. If this fails after a change to a
// Transfer(), raise kSnapshotFormat and convert the old fields. The files were written by
//
//   WARY_WRITE_FIXTURES=1 build/bin/server_tests --gtest_filter='Format1*'

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "proto/files.h"
#include "server/sessions/session.h"
#include "server/storage/snapshot.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

constexpr int kSteps = 40;

void WriteFixture(const std::string& path, bool ranges) {
  const auto session = Session::Create(TestConfig(ranges, 1)).value();
  TestPlant plant("", 1, 1);
  for (int i = 0; i < kSteps; ++i) {
    ASSERT_THAT(session->Step(plant.request()), IsOk());
    plant.Apply(Parsed(session->reply()).action());
  }
  std::ofstream(path, std::ios::binary) << Seal(session->Save().SerializeAsString());
}

TEST(Format1, OpensWholeAndStepsOn) {
  for (const bool ranges : {false, true}) {
    const std::string path =
        std::string(WARY_FIXTURES) + (ranges ? "/rbf-1.wary" : "/linear-1.wary");
    if (std::getenv("WARY_WRITE_FIXTURES") != nullptr) WriteFixture(path, ranges);
    v1::Snapshot snapshot;
    ASSERT_THAT(Unseal(ReadFile(path, kMaxSnapshotBytes).value(), snapshot), IsOk());
    const auto restored = Session::Restore(snapshot);
    ASSERT_THAT(restored, IsOk());
    Session& session = **restored;
    EXPECT_TRUE(session.Save().SerializeAsString() == snapshot.SerializeAsString()) << path;
    EXPECT_EQ(session.Describe("").report().steps(), kSteps);

    v1::StepRequest request = snapshot.last_request();
    EXPECT_THAT(session.Step(request), IsOk());
    EXPECT_EQ(Parsed(session.reply()).action(0), snapshot.last_response().action(0));
    request.set_sequence(kSteps + 1);
    EXPECT_THAT(session.Step(request), IsOk());
    EXPECT_LE(std::abs(Parsed(session.reply()).action(0)), kTestLimit);
  }
}

}  // namespace
}  // namespace wary
