// A historian's export, in which each row holds one reading: its tag, time, value and maybe
// quality.

#ifndef WARY_CLIENT_CLI_FORMATS_LOG_TAGS_H_
#define WARY_CLIENT_CLI_FORMATS_LOG_TAGS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/formats/log_table.h"

namespace wary::cli {

class LogTags {
 public:
  // Reads the whole table, and leaves it rewound. Tags match signals as the names of columns do.
  static absl::StatusOr<LogTags> Find(LogTable& table, const std::vector<std::string>& signals,
                                      const std::string& good);

  // Of the table's present row. Nothing for a tag that is no signal's.
  std::optional<std::size_t> SignalOf(const LogTable& table) const;
  bool IsGood(const LogTable& table) const;

 private:
  bool MeansGood(const std::string& quality) const;

  std::map<std::string, std::size_t> signals_;
  std::string good_;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_FORMATS_LOG_TAGS_H_
