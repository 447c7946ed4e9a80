// Ways to meet another build than this one.

#ifndef WARY_TESTS_SERVER_OTHER_BUILD_H_
#define WARY_TESTS_SERVER_OTHER_BUILD_H_

#include <filesystem>
#include <stdexcept>
#include <string>

#include "absl/strings/str_replace.h"
#include "proto/files.h"
#include "server/storage/snapshot.h"
#include "tests/support/process.h"

namespace wary {

inline v1::Snapshot Unsealed(const std::string& bytes) {
  v1::Snapshot snapshot;
  if (!Unseal(bytes, snapshot).ok()) throw std::runtime_error("the snapshot does not open");
  return snapshot;
}

inline v1::Snapshot WithoutCache(v1::Snapshot snapshot) {
  snapshot.clear_fields();
  snapshot.set_build("another");
  return snapshot;
}

// Writes a copy of the server with another tag, and returns its path.
inline std::string OtherServer(const TempDir& directory) {
  std::string program = ReadFile(WARY_BIN_DIR "/wary-server", std::size_t{1} << 31).value();
  const std::string tag = BuildTag();
  if (absl::StrReplaceAll({{tag, std::string(tag.size(), 'x')}}, &program) == 0) {
    throw std::runtime_error("the server does not have this build's tag");
  }
  const std::string path = WriteFile(directory / "other-server", program);
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

}  // namespace wary

#endif  // WARY_TESTS_SERVER_OTHER_BUILD_H_
