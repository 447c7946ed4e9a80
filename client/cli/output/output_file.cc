#include "client/cli/output/output_file.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace wary::cli {
namespace {

// Writes beside the path, and moves the result there if asked to.
absl::Status Write(const std::string& path, const std::string& contents, bool keep) {
  const auto failure = [&](const std::string& cause) {
    return absl::InvalidArgumentError(absl::StrCat("cannot write ", path, ": ", cause));
  };
  std::error_code missing;
  if (const auto status = std::filesystem::status(path, missing);
      exists(status) && !is_regular_file(status)) {
    return failure("it is not a regular file");
  }
  const std::string partial = path + ".partial";
  std::ofstream file(partial, std::ios::binary);
  file << contents;
  file.close();
  const bool written = file && (!keep || std::rename(partial.c_str(), path.c_str()) == 0);
  const std::string cause = std::generic_category().message(errno);
  std::remove(partial.c_str());
  return written ? absl::OkStatus() : failure(cause);
}

}  // namespace

absl::Status ReplaceFile(const std::string& path, const std::string& contents) {
  return Write(path, contents, /*keep=*/true);
}

absl::Status CheckReplaceable(const std::string& path) { return Write(path, "", /*keep=*/false); }

}  // namespace wary::cli
