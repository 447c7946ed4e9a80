// A connection among standbys, poolers and careless defaults.

#include "server/storage/postgres_connection.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <yaml-cpp/yaml.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/server/tls_pooler.h"
#include "tests/support/cluster.h"
#include "tests/support/status_matchers.h"

namespace wary {
namespace {

postgres::Connection ConnectTo(const std::string& url) {
  return {url, std::chrono::seconds(5), ""};
}

// HOST:PORT.
std::string AddressIn(const std::string& url) {
  const std::size_t start = url.find('@') + 1;
  return url.substr(start, url.rfind('/') - start);
}

TEST(PostgresConnection, PassesOverAStandbyThatIsListedFirst) {
  const std::string primary = PostgresProcess::Shared().NewDatabase();
  PostgresProcess standby;
  const std::string standby_url = standby.NewDatabase();
  const std::string database = primary.substr(primary.rfind('/') + 1);
  Query(standby_url,
        absl::StrCat("ALTER ROLE wary PASSWORD '", PostgresProcess::Shared().password(), "'"));
  const std::string same_role =
      absl::StrReplaceAll(primary, {{AddressIn(primary), AddressIn(standby_url)}});
  const std::string maintenance = same_role.substr(0, same_role.rfind('/')) + "/postgres";
  Query(maintenance, "DROP DATABASE IF EXISTS " + database);
  Query(maintenance, "CREATE DATABASE " + database);
  standby.Stop(SIGINT);
  WriteFile(standby.directory() / "data/standby.signal", "");
  standby.Start();
  ASSERT_EQ(Query(same_role, "SELECT pg_is_in_recovery()"), "t");

  postgres::Connection connection = ConnectTo(absl::StrReplaceAll(
      primary, {{AddressIn(primary), AddressIn(standby_url) + "," + AddressIn(primary)}}));
  EXPECT_THAT(connection.Run("CREATE TABLE written ()"), IsOk());
  EXPECT_EQ(Query(primary, "SELECT count(*) FROM written"), "0");
}

TEST(PostgresConnection, CommitsDurablyWhateverTheDatabasesDefault) {
  const std::string url = PostgresProcess::Shared().NewDatabase();
  for (const std::string given : {"off", "local", "remote_apply"}) {
    Query(url, absl::StrCat("ALTER DATABASE ", url.substr(url.rfind('/') + 1),
                            " SET synchronous_commit = ", given));
    EXPECT_EQ(ConnectTo(url).Run("SHOW synchronous_commit").value().Bytes(0, 0),
              given == "remote_apply" ? given : "on");
  }
}

TEST(PostgresConnection, ReadsRepliesOfAnyLengthThroughAPoolerThatEndsTls) {
  const std::string url = PostgresProcess::Shared().NewDatabase();
  const std::string address = AddressIn(url);
  const TlsPooler pooler(std::stoi(address.substr(address.find(':') + 1)));
  postgres::Connection connection =
      ConnectTo(absl::StrReplaceAll(url, {{address, absl::StrCat("127.0.0.1:", pooler.port())}}) +
                "?sslmode=require&channel_binding=disable&gssencmode=disable");
  // Rows that straddle records leave libpq's buffer with room for less than a record.
  for (std::int64_t rows = 2; rows < 16; ++rows) {
    const auto reply =
        connection.Run("SELECT repeat('x', 6000) FROM generate_series(1, $1)", {rows});
    ASSERT_THAT(reply, IsOk()) << rows;
    EXPECT_EQ(reply->size(), rows);
  }
}

// libpq takes a key that root owns only if nobody but its group may also read it.
TEST(KubernetesSecret, HasAModeUnderWhichLibpqTakesAClientKey) {
  const YAML::Node pod =
      YAML::LoadFile(WARY_DOCKER_DIR "/kubernetes/replicas.yaml")["spec"]["template"]["spec"];
  int mode = 0644;  // Kubernetes' default.
  for (const YAML::Node& volume : pod["volumes"]) {
    if (volume["name"].Scalar() == "database") mode = volume["secret"]["defaultMode"].as<int>(mode);
  }
  EXPECT_EQ(mode & (S_IWGRP | S_IXGRP | S_IRWXO), 0);
  EXPECT_NE(mode & S_IRGRP, 0);
  EXPECT_TRUE(pod["securityContext"]["fsGroup"]);
}

}  // namespace
}  // namespace wary
