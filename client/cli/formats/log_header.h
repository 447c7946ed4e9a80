// Finds a log's separator, its header, and the column of each signal.

#ifndef WARY_CLIENT_CLI_FORMATS_LOG_HEADER_H_
#define WARY_CLIENT_CLI_FORMATS_LOG_HEADER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace wary::cli {

// What a user may say about a log. Each column is a name, or "none"; if empty, it goes by its usual
// names.
struct LogOptions {
  std::string time, episode, terminal;
  char decimal_mark = 0;  // 0: whichever the numbers show.
};

struct LogHeader {
  char separator = ',';
  std::int64_t last_line = 0;  // Of the header, or of a row of units below it.
  std::vector<std::string> names;
  std::vector<std::size_t> signals;
  std::optional<std::size_t> time, episode, terminal;
};

// INVALID_ARGUMENT if a column is missing, or if two could be meant.
absl::StatusOr<LogHeader> ReadLogHeader(const std::string& path,
                                        const std::vector<std::string>& signals,
                                        const LogOptions& options);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_LOG_HEADER_H_
