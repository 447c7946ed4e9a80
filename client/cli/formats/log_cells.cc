#include "client/cli/formats/log_cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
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

bool ContinuesPhrase(const std::string& phrase, const std::string& word) {
  if (phrase.empty() || word.empty()) return false;
  const auto bracketed = [](const std::string& text) { return text[0] == '[' || text[0] == '('; };
  if (!absl::ascii_isdigit(phrase[0])) {
    return phrase == "#" || (bracketed(word) && !bracketed(phrase)) ||
           (IsOneOf(phrase, {"date", "# date", "datum"}) && IsOneOf(word, {"time", "zeit"}));
  }
  if (absl::StrContains(phrase, ':')) return IsOneOf(word, {"am", "pm", "utc"});
  const auto is_mark = [](char byte) { return byte == '-' || byte == '/' || byte == '.'; };
  return absl::StrContains(word, ':') && std::ranges::count_if(phrase, is_mark) == 2;
}

// The first H:MM or H:MM:SS.s in the text, whose hours may pass 24.
std::optional<double> FindClock(const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos || colon == 0) return std::nullopt;
  const std::size_t begin = text.find_last_not_of("0123456789", colon - 1) + 1;
  const std::size_t end = text.find_first_not_of("0123456789:.", colon);
  const std::vector<std::string> fields = absl::StrSplit(text.substr(begin, end - begin), ':');
  if (fields.size() > 4) return std::nullopt;
  // Some loggers put a third colon before the milliseconds.
  constexpr std::array kSeconds = {3600.0, 60.0, 1.0, 0.001};
  double seconds = 0;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const std::optional<double> value = ParsePlain(fields[i]);
    if (!value) return std::nullopt;
    seconds += *value * kSeconds[i];
  }
  const bool afternoon = absl::StrContains(text, "PM");
  if (!afternoon && !absl::StrContains(text, "AM")) return seconds;
  return std::fmod(seconds, 12 * 3600) + (afternoon ? 12 * 3600 : 0);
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

bool IsNumber(const std::string& cell) { return ParseNumber(cell, '.') || ParseNumber(cell, ','); }

bool IsOneOf(const std::string& cell, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words,
                             [&](const char* word) { return absl::EqualsIgnoreCase(cell, word); });
}

bool IsMissingMark(const std::string& cell) {
  // A spreadsheet's errors start with # in every language.
  const bool error = cell.size() > 1 && cell[0] == '#' && absl::ascii_isupper(cell[1]);
  return error || absl::StartsWithIgnoreCase(cell, "bad") ||
         IsOneOf(cell, {"nan", "-nan", "nan(ind)", "-nan(ind)", "1.#QNAN", "-1.#IND", "na", "n/a",
                        "<na>", "nat", "null", "none", "\\N", "-", "--", "---", "?", "missing"}) ||
         // What process historians store in place of a value.
         IsOneOf(cell, {"no data", "no sample", "i/o timeout", "comm fail", "calc failed",
                        "intf shut", "shutdown", "scan off", "pt created", "not connect",
                        "over range", "under range"});
}

std::size_t JoinPhrases(std::span<std::string> cells) {
  std::size_t count = 0;
  for (std::string& cell : cells) {
    if (count > 0 && ContinuesPhrase(cells[count - 1], cell)) {
      absl::StrAppend(&cells[count - 1], " ", cell);
    } else {
      cells[count++].swap(cell);
    }
  }
  return count;
}

std::vector<TimeStyle> TimeStyle::All(char decimal_mark) {
  std::vector<TimeStyle> styles;
  const auto add = [&](Kind kind, char mark) -> std::vector<std::string>& {
    TimeStyle& style = styles.emplace_back();
    style.kind_ = kind;
    style.decimal_mark_ = mark;
    return style.formats_;
  };
  for (const std::string date :
       {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y",
        "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d %Y", ""}) {
    std::vector<std::string>& formats = add(date.empty() ? Kind::kClock : Kind::kDate, '.');
    for (const char* clock : {"%H:%M:%E*S", "%H:%M:%E*S %Ez", "%H:%M:%E*S UTC", "%H:%M",
                              "%I:%M:%E*S %p", "%I:%M %p", ""}) {
      formats.push_back(absl::StrCat(date, " ", clock));
      if (date.starts_with("%Y-")) formats.push_back(absl::StrCat(date, "T", clock));
    }
  }
  add(Kind::kDate, '.') = {"%E4Y%m%dT%H%M%E*S", "%E4Y%m%dT%H%M%E*S%Ez", "%E4Y%m%d_%H%M%E*S",
                           "%Y-%m-%d_%H-%M-%E*S", "%a %b %d %H:%M:%E*S %Y"};
  add(Kind::kMinutes, '.') = {"%M:%E*S"};
  add(Kind::kNumber, decimal_mark);
  add(Kind::kOtherNumber, '.');
  add(Kind::kOtherNumber, ',');
  add(Kind::kClockInText, '.');
  return styles;
}

std::optional<double> TimeStyle::Parse(const std::string& cell) {
  if (kind_ == Kind::kNumber) return ParseNumber(cell, decimal_mark_);
  if (kind_ == Kind::kOtherNumber) {
    return ParseNumber(cell.substr(0, cell.find_last_not_of(" hmins") + 1), decimal_mark_);
  }
  const std::string text = absl::StrReplaceAll(cell, {{", ", " "}, {",", "."}});
  if (kind_ == Kind::kClockInText) return FindClock(text);
  for (std::string& format : formats_) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr)) {
      format.swap(formats_.front());
      return absl::ToDoubleSeconds(time - absl::UnixEpoch());
    }
  }
  return std::nullopt;
}

}  // namespace wary::cli
