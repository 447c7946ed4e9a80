#include "proto/files.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status_macros.h"

namespace wary {
namespace {

constexpr std::size_t kMaxPemBytes = std::size_t{4} << 20;
constexpr std::size_t kMaxTokenBytes = 4096;

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path, std::size_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 65536> buffer{};
  while (file.read(buffer.data(), buffer.size()) || file.gcount() > 0) {
    text.append(buffer.data(), file.gcount());
    if (text.size() > max_bytes) {
      return absl::InvalidArgumentError(
          absl::StrCat(path, " is longer than the limit of ", max_bytes, " bytes"));
    }
  }
  if (!file.eof()) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", path));
  return text;
}

bool IsUtf8(std::string text) {
  std::string copy = text;
  char* in = text.data();
  char* out = copy.data();
  std::size_t in_left = text.size();
  std::size_t out_left = copy.size();
  iconv_t checker = iconv_open("UTF-8", "UTF-8");
  iconv(checker, &in, &in_left, &out, &out_left);
  iconv_close(checker);
  return in_left == 0;
}

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  if (path.empty()) return "";
  WARY_ASSIGN_OR_RETURN(std::string text, ReadFile(path, kMaxPemBytes));
  if (!absl::StrContains(text, "-----BEGIN ")) {
    return absl::InvalidArgumentError(absl::StrCat(path, " is not a PEM file"));
  }
  return text;
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  std::string text;
  if (!path.empty()) {
    WARY_ASSIGN_OR_RETURN(text, ReadFile(path, kMaxTokenBytes));
  } else if (const char* variable = std::getenv("WARY_TOKEN")) {
    text = variable;
  } else {
    return "";
  }
  std::string token(absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF")));
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        absl::StrCat(path.empty() ? "WARY_TOKEN" : path,
                     " must hold one token of printable ASCII characters, without spaces"));
  }
  return token;
}

}  // namespace wary
