#include "client/cli/formats/log_tags.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/formats/column_names.h"
#include "client/cli/formats/log_cells.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

constexpr std::size_t kMostTags = 100'000;
constexpr std::size_t kMostQualities = 100;  // Of one tag: enough to tell how they are written.

// Each tag's qualities.
absl::StatusOr<std::map<std::string, std::set<std::string>>> CollectTags(LogTable& table) {
  const LogHeader& header = table.header();
  std::map<std::string, std::set<std::string>> tags;
  for (;;) {
    WARY_ASSIGN_OR_RETURN(const bool more, table.Next());
    if (!more) break;
    std::set<std::string>& qualities = tags[table.Cell(*header.tag)];
    if (header.quality && qualities.size() < kMostQualities) {
      qualities.insert(table.Cell(*header.quality));
    }
    if (tags.size() > kMostTags) {
      return table.ColumnError(*header.tag,
                               absl::StrCat("has over ", kMostTags, " different tags"));
    }
  }
  WARY_RETURN_IF_ERROR(table.Rewind());
  return tags;
}

}  // namespace

absl::StatusOr<LogTags> LogTags::Find(LogTable& table, const std::vector<std::string>& signals,
                                      const std::string& good) {
  const LogHeader& header = table.header();
  WARY_ASSIGN_OR_RETURN(const auto found, CollectTags(table));
  Row all;
  for (const auto& [tag, qualities] : found) all.push_back(tag);
  ColumnNames names(all);
  std::vector<std::size_t> matches;
  if (const Row missing = names.TakeSignals(signals, matches); !missing.empty()) {
    return table.ColumnError(*header.tag,
                             absl::StrCat("has no tag for ", absl::StrJoin(missing, ", "),
                                          " (see --signal); it has ", ListNames(all)));
  }
  if (const auto rival = names.FindRival()) {
    return table.ColumnError(*header.tag, "is ambiguous: " + rival->second);
  }

  LogTags tags;
  tags.good_ = good;
  std::set<std::string> used;
  for (std::size_t i = 0; i < matches.size(); ++i) {
    tags.signals_[all[matches[i]]] = i;
    used.insert(found.at(all[matches[i]]).begin(), found.at(all[matches[i]]).end());
  }
  // 0 is bad in OPC DA and good in OPC UA, so codes mean something only beside one known to be
  // good.
  std::erase_if(used, [](const std::string& text) { return text.empty() || IsMissingMark(text); });
  if (used.empty() ||
      std::ranges::any_of(used, [&](const std::string& text) { return tags.MeansGood(text); })) {
    return tags;
  }
  if (used.size() == 1 && good.empty()) {
    tags.good_ = *used.begin();
    return tags;
  }
  return table.ColumnError(*header.quality,
                           absl::StrCat("has ", ListNames(Row(used.begin(), used.end())),
                                        "; say which is good with --good, or give --quality=none"));
}

bool LogTags::MeansGood(const std::string& quality) const {
  if (!good_.empty()) return absl::EqualsIgnoreCase(quality, good_);
  return absl::StartsWithIgnoreCase(quality, "good") || IsOneOf(quality, {"ok", "192"});
}

std::optional<std::size_t> LogTags::SignalOf(const LogTable& table) const {
  const auto found = signals_.find(table.Cell(*table.header().tag));
  return found == signals_.end() ? std::nullopt : std::optional(found->second);
}

bool LogTags::IsGood(const LogTable& table) const {
  const std::optional<std::size_t> column = table.header().quality;
  return !column || table.Cell(*column).empty() || MeansGood(table.Cell(*column));
}

}  // namespace wary::cli
