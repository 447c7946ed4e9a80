// Finds a log's separator, its header, and the column of each signal.

#ifndef WARY_CLIENT_CLI_FORMATS_LOG_HEADER_H_
#define WARY_CLIENT_CLI_FORMATS_LOG_HEADER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace wary::cli {

// What a user may say about a log.
struct LogOptions {
  // Each is a column's name or number, or "none". Empty: it goes by its usual names.
  std::string time, episode, terminal, tag, value, quality;
  std::vector<std::string> columns;  // Every column's name, in place of a header.
  std::vector<std::string> aliases;  // Each is SIGNAL=the log's name for it.
  std::string encoding;
  std::string good;              // The quality of a good reading. Empty: the usual ones.
  char decimal_mark = 0;         // 0: whichever the numbers show.
  std::optional<double> period;  // To resample to.
};

struct LogHeader {
  // Whether the column is one of those below.
  bool Uses(std::size_t column) const;

  char separator = ',';
  std::int64_t last_line = 0;  // Above the data.
  std::vector<std::string> names;
  std::vector<std::vector<std::string>> captions;  // The header's row, and rows of units.
  // The column of each signal. With tags, the one column of values.
  std::vector<std::size_t> signals;
  std::optional<std::size_t> time, episode, terminal, tag, quality;
};

// INVALID_ARGUMENT if a column is missing, or if two could be meant.
absl::StatusOr<LogHeader> ReadLogHeader(const std::string& path,
                                        const std::vector<std::string>& signals,
                                        const LogOptions& options);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_LOG_HEADER_H_
