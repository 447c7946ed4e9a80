// A missing reading's NaN on its way through a real server.

#include <gmock/gmock.h>
#include <google/protobuf/util/json_util.h>
#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/server_process.h"
#include "tests/support/status_matchers.h"
#include "tests/support/test_plant.h"

namespace wary {
namespace {

class MissingTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_THAT(server_.Start(), IsOk());
    const Client client = server_.Connect();
    ASSERT_THAT(client.CreateSession("s", TestConfig()), IsOk());
    plant_.Run(client, 50);
    blind_ = plant_.request();
    blind_.set_state(1, NAN);
    blind_.add_missing(1);
  }

  std::string Reply(const v1::StepRequest& request) {
    return server_.Connect().Step(request).value().SerializeAsString();
  }

  ServerProcess server_;
  TestPlant plant_{"s"};
  v1::StepRequest blind_;
};

TEST_F(MissingTest, TheValueIsIgnoredAndAnyOtherNanIsRefused) {
  const Client client = server_.Connect();
  v1::StepRequest other = blind_;
  other.set_session_id(client.CloneSession("s", "")->session_id());
  other.set_missing(0, 0);
  EXPECT_THAT(client.Step(other), Fails(Code::kInvalidArgument, "state[1] (x2) is nan"));
  other.set_missing(0, 2);
  EXPECT_THAT(client.Step(other), Fails(Code::kInvalidArgument, "missing[0] is 2"));
  other.set_missing(0, 1);
  other.set_state(1, 1e6);
  EXPECT_EQ(Reply(other), Reply(blind_));
}

TEST_F(MissingTest, ItsStepOutlivesJsonAndACrashAndCanBeRepeated) {
  const std::string reply = Reply(blind_);
  // An update is stored with the steps before it.
  v1::UpdateSessionRequest update;
  update.set_session_id("s");
  update.set_mode(v1::MODE_CONTROL);
  const v1::Session before = server_.Connect().UpdateSession(update).value();
  server_.Stop(SIGKILL);
  ASSERT_THAT(server_.Start(), IsOk());
  EXPECT_EQ(server_.Connect().GetSession("s")->SerializeAsString(), before.SerializeAsString());

  std::string json;
  v1::StepRequest parsed;
  ASSERT_TRUE(google::protobuf::util::MessageToJsonString(blind_, &json).ok());
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(json, &parsed).ok());
  EXPECT_EQ(Reply(parsed), reply);

  const Client client = server_.Connect();
  parsed.set_session_id(client.ImportSession("", client.ExportSession("s").value())->session_id());
  EXPECT_EQ(Reply(parsed), reply);
}

TEST_F(MissingTest, AWatcherSeesWhichReadingWasMissing) {
  v1::StepRequest seen;
  const auto receive = [&](const v1::WatchResponse& response) {
    if (response.has_session()) Reply(blind_);
    if (!response.steps().empty()) seen = response.steps(0).request();
    return response.steps().empty();
  };
  ASSERT_THAT(server_.Connect().Watch("s", receive), IsOk());
  EXPECT_THAT(seen.missing(), ::testing::ElementsAre(1));
  EXPECT_THAT(seen.state(), ::testing::ElementsAre(blind_.state(0), ::testing::IsNan()));
}

}  // namespace
}  // namespace wary
