#include "client/cli/formats/log_cells.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"

namespace wary::cli {
namespace {

std::optional<double> ParsePlain(const std::string& text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end && std::isfinite(value) ? std::optional(value)
                                                                     : std::nullopt;
}

bool AreThousands(const std::vector<std::string>& groups) {
  const std::string& first = groups.front();
  return !first.empty() && first.size() <= 3 && first[0] != '0' &&
         std::all_of(groups.begin() + 1, groups.end(),
                     [](const std::string& group) { return group.size() == 3; });
}

}  // namespace

std::optional<double> ParseNumber(const std::string& cell, char decimal_mark) {
  const char other_mark = decimal_mark == '.' ? ',' : '.';
  const auto with_point = [&](std::string text) -> std::optional<double> {
    if (text.find(other_mark) != std::string::npos) return std::nullopt;
    std::ranges::replace(text, decimal_mark, '.');
    return ParsePlain(text);
  };
  if (const auto value = decimal_mark == '.' ? ParsePlain(cell) : with_point(cell)) return value;

  std::string text = absl::StrReplaceAll(
      cell, {{"\u2212", "-"}, {"\u00A0", " "}, {"\u202F", " "}, {"\u2019", "'"}});
  absl::StripAsciiWhitespace(&text);
  const char* const sign = text.starts_with('-') ? "-" : "";
  if (text.starts_with('-') || text.starts_with('+')) text.erase(0, 1);
  if (text.starts_with('-')) return std::nullopt;
  const std::size_t whole = std::min(text.find_first_of({decimal_mark, 'e', 'E'}), text.size());
  const std::vector<std::string> groups =
      absl::StrSplit(text.substr(0, whole), absl::ByAnyChar(std::string{other_mark, ' ', '\''}));
  if (groups.size() > 1 && !AreThousands(groups)) return std::nullopt;
  return with_point(absl::StrCat(sign, absl::StrJoin(groups, ""), text.substr(whole)));
}

std::vector<TimeStyle> TimeStyle::All(char decimal_mark) {
  std::vector<TimeStyle> styles(1);
  styles[0].decimal_mark_ = decimal_mark;
  for (const std::string date : {"%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y",
                                 "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", ""}) {
    std::vector<std::string>& formats = styles.emplace_back().formats_;
    for (const char* clock : {"%H:%M:%E*S", "%H:%M:%E*S %Ez", "%H:%M:%E*S UTC", "%H:%M",
                              "%I:%M:%E*S %p", "%I:%M %p", ""}) {
      formats.push_back(absl::StrCat(date, " ", clock));
      if (date.starts_with("%Y-")) formats.push_back(absl::StrCat(date, "T", clock));
    }
  }
  // How a spreadsheet shows a time that has a fraction of a second.
  styles.emplace_back().formats_ = {"%M:%E*S"};
  return styles;
}

std::optional<double> TimeStyle::Parse(const std::string& cell) {
  if (formats_.empty()) return ParseNumber(cell, decimal_mark_);
  const std::string text = absl::StrReplaceAll(cell, {{", ", " "}, {",", "."}});
  for (std::string& format : formats_) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr)) {
      format.swap(formats_.front());
      return absl::ToDoubleSeconds(time - absl::UnixEpoch());
    }
  }
  return std::nullopt;
}

}  // namespace wary::cli
