// Runs a suite once on SQLite and once on PostgreSQL.

#ifndef WARY_TESTS_SERVER_EACH_STORE_H_
#define WARY_TESTS_SERVER_EACH_STORE_H_

#include <gtest/gtest.h>

#include "server/storage/store.h"
#include "tests/support/cluster.h"

namespace wary {

// The parameter is whether the store is PostgreSQL.
class EachStore : public ::testing::TestWithParam<bool> {
 protected:
  // The same data each time. On SQLite, close the last one first.
  std::unique_ptr<Store> Open() const {
    if (!GetParam()) return OpenSqliteStore(directory_ / "data").value();
    return OpenPostgresStore(url_, std::chrono::seconds(2)).value();
  }

 private:
  const TempDir directory_;
  const std::string url_ = GetParam() ? PostgresProcess::Shared().NewDatabase() : "";
};

#define WARY_TEST_EACH_STORE(suite)                                  \
  INSTANTIATE_TEST_SUITE_P(Sqlite, suite, ::testing::Values(false)); \
  INSTANTIATE_TEST_SUITE_P(Postgres, suite, ::testing::Values(true))

}  // namespace wary

#endif  // WARY_TESTS_SERVER_EACH_STORE_H_
