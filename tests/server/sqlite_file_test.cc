// Who may read sessions.db, and what is left of it after damage to any one page.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "absl/strings/str_cat.h"
#include "proto/files.h"
#include "server/storage/store.h"
#include "tests/support/process.h"
#include "tests/support/status_matchers.h"

namespace wary {
namespace {

namespace fs = std::filesystem;

class SqliteFile : public ::testing::Test {
 protected:
  static constexpr int kPageBytes = 4096;

  std::unique_ptr<Store> Open() const { return OpenSqliteStore(directory_ / "").value(); }
  std::string Bytes() const { return ReadFile(path_, kMaxSnapshotBytes).value(); }

  // Each snapshot runs over several pages.
  void Fill() {
    const auto store = Open();
    for (const char name : {'a', 'b', 'c', 'd', 'e', 'f'}) {
      const SessionWrite write{{name}, {}, "summary", std::string(10'000, name), {name, name}};
      ASSERT_THAT(store->Insert(write), IsOk());
      records_[write.id] = {write.snapshot, write.journal};
    }
  }

  void Damage(std::string bytes, std::size_t page) const {
    bytes.replace(page * kPageBytes, kPageBytes, kPageBytes, '\xA5');
    std::ofstream(path_, std::ios::binary) << bytes;
  }

  // Every session is whole or says that it is not, and all can be listed, written and deleted.
  // Returns how many are whole.
  int UseEverySession(Store& store) {
    int whole = 0;
    EXPECT_EQ(store.Count().value_or(0), records_.size());
    for (const auto& [id, records] : records_) {
      const auto loaded = store.Load(id, {});
      EXPECT_THAT(loaded.status().code(), ::testing::AnyOf(Code::kOk, Code::kDataLoss));
      whole += loaded.ok() && *loaded == records ? 1 : 0;
    }
    EXPECT_THAT(store.Insert({"new", {}, "", "snapshot", ""}), IsOk());
    EXPECT_EQ(store.List("", 100).value().size(), records_.size() + 1);
    for (const auto& [id, records] : records_) EXPECT_THAT(store.Remove(id, {}), IsOk());
    EXPECT_THAT(store.Probe(), IsOk());
    EXPECT_FALSE(store.damaged());
    return whole;
  }

  const TempDir directory_;
  const std::string path_ = directory_ / "sessions.db";
  std::map<std::string, std::vector<std::string>> records_;
};

TEST_F(SqliteFile, IsForItsOwnerAloneInADirectoryThatExists) {
  const auto others_may = [&] {
    const auto store = Open();
    EXPECT_THAT(store->Probe(), IsOk());
    return (fs::status(path_).permissions() | fs::status(path_ + "-wal").permissions()) &
           ~fs::perms::owner_all;
  };
  EXPECT_EQ(others_may(), fs::perms::none);
  fs::permissions(path_, fs::perms::group_read | fs::perms::others_read, fs::perm_options::add);
  EXPECT_EQ(others_may(), fs::perms::none) << "As version 0.1.0 left it.";
}

TEST_F(SqliteFile, GoesOnWorkingWhicheverPageIsDamaged) {
  Fill();
  const std::string sound = Bytes();
  // Page 0 has the schema, without which the server does not start. Then come the roots.
  constexpr std::size_t kRecordsRoot = 2;
  constexpr std::size_t kIndexRoot = 3;
  for (std::size_t page = 1; page < sound.size() / kPageBytes; ++page) {
    SCOPED_TRACE(page);
    Damage(sound, page);
    const int whole = UseEverySession(*Open());
    // A leaf holds the beginnings of two snapshots.
    EXPECT_GE(whole, page == kRecordsRoot ? 0 : page <= kIndexRoot ? 6 : 4);
  }
}

TEST_F(SqliteFile, KeepsTheDamagedBytes) {
  Fill();
  Damage(Bytes(), 2);
  const std::string damaged = Bytes();
  EXPECT_THAT(Open()->Load("a", {}), Fails(Code::kDataLoss, "damaged page"));
  const std::string kept = ReadFile(path_ + ".damaged-1", kMaxSnapshotBytes).value();
  EXPECT_TRUE(kept.substr(kPageBytes) == damaged.substr(kPageBytes));
  EXPECT_EQ(fs::status(path_ + ".damaged-1").permissions() & ~fs::perms::owner_all,
            fs::perms::none);
}

TEST_F(SqliteFile, SaysSoWhileItCannotBeRepaired) {
  Fill();
  Damage(Bytes(), 3);
  const std::string damaged = Bytes();
  fs::create_directories(path_ + ".repair/in the way");
  auto store = Open();
  EXPECT_THAT(store->Load("a", {}), Fails(Code::kDataLoss, "malformed"));
  EXPECT_TRUE(store->damaged());
  store.reset();
  EXPECT_TRUE(Bytes() == damaged);
}

}  // namespace
}  // namespace wary
