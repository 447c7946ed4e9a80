#include "client/cli/formats/log_clock.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/cli/formats/column_names.h"
#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

// How surely a column is the time, rather than a count or a reading that moves steadily.
enum class Trust : std::uint8_t { kUnknown, kUnnamed, kTimelike, kLikely, kSure };

// Seconds, milliseconds and so on since 1970, for the years 2001 to 2096.
bool IsUnixTime(double value) {
  while (value >= 1e12) value /= 1000;
  return value >= 1e9 && value < 4e9;
}

bool IsTimeOfDay(const TimeCourse& course) {
  return course.style.kind() == TimeStyle::Kind::kClock ||
         course.style.kind() == TimeStyle::Kind::kClockInText;
}

class ClockChoice {
 public:
  using Choice = absl::StatusOr<const TimeCourse*>;  // Null: no column.

  ClockChoice(const LogTable& table, const LogOptions& options, std::vector<TimeCourse> courses)
      : table_(table), options_(options), courses_(std::move(courses)) {
    for (const TimeCourse& course : courses_) {
      if (course.whole_days && !date_) date_ = course;
    }
    std::ranges::stable_sort(courses_, std::greater(), [&](const TimeCourse& course) {
      return std::tuple(TrustIn(course), !course.still, course.even);
    });
  }

  absl::StatusOr<std::optional<LogClock>> Make() const {
    WARY_ASSIGN_OR_RETURN(const TimeCourse* const time, table_.header().time ? Named()
                                                        : options_.period    ? ForResampling()
                                                                             : ByContent());
    if (time == nullptr) return std::nullopt;
    return LogClock{*time, IsTimeOfDay(*time) ? date_ : std::nullopt};
  }

 private:
  Trust TrustIn(const TimeCourse& course) const {
    const std::string& name = table_.header().names[course.column];
    if (course.style.kind() == TimeStyle::Kind::kDate || (date_ && IsTimeOfDay(course)) ||
        IsOneOf(Stem(name),
                {"date",       "datum",  "zeit",      "uhrzeit", "zeitstempel", "heure",
                 "horodatage", "tiempo", "hora",      "fecha",   "tijd",        "czas",
                 "时间",       "時間",   "время",     "elapsed", "elapsedtime", "unixtime",
                 "millis",     "time",   "timestamp", "xvalue"})) {
      return Trust::kSure;
    }
    // Ts is as often a temperature.
    if ((Stem(name) == "ts" && !name.starts_with("Ts")) || IsUnixTime(course.first)) {
      return Trust::kLikely;
    }
    // "Time left" runs backward in a log that is in order.
    if (absl::StrContains(Stem(name), "time") || absl::StrContains(Stem(name), "zeit")) {
      return Trust::kTimelike;
    }
    return name.empty() || name.starts_with("Unnamed") ? Trust::kUnnamed : Trust::kUnknown;
  }

  // Whether the rows may be put in another order on its word.
  bool Vouches(const TimeCourse& course) const {
    return TrustIn(course) != Trust::kUnknown && TrustIn(course) != Trust::kTimelike;
  }

  absl::Status Doubt(const TimeCourse& course) const {
    return table_.ColumnError(
        course.column,
        absl::StrCat(course.order == Order::kMixed ? "is out of order" : "runs backward",
                     ", so the rows may not be oldest first; if it is the time, give --time=",
                     course.column + 1, ", and if not, --time=none"));
  }

  absl::Status TooCoarse(const TimeCourse& course) const {
    return table_.ColumnError(
        course.column,
        absl::StrCat(course.order == Order::kOldestFirst ? "" : "does not run forward, and ",
                     "mostly stands still; write it with more digits, or put the rows oldest first "
                     "and give --time=none"));
  }

  Choice Named() const {
    const TimeCourse& course =
        *std::ranges::find(courses_, *table_.header().time, &TimeCourse::column);
    WARY_RETURN_IF_ERROR(course.unreadable);
    if (course.still && !options_.period) return TooCoarse(course);
    const std::string& name = table_.header().names[course.column];
    const bool maybe_temperature = options_.time.empty() && name[0] == 'T' && Stem(name) == "t";
    if (maybe_temperature && !table_.header().tag && course.order != Order::kOldestFirst) {
      return Doubt(course);
    }
    return &course;
  }

  // Such times are uneven, so only a name or a style can tell the column.
  Choice ForResampling() const {
    std::vector<const TimeCourse*> moving;
    for (const TimeCourse& course : courses_) {
      if (!course.constant && !course.whole_days) moving.push_back(&course);
    }
    if (moving.empty() && date_) return &*date_;
    if (moving.empty() || (moving.size() > 1 && TrustIn(*moving[0]) < Trust::kTimelike))
      return nullptr;
    const bool vouched = table_.header().tag || Vouches(*moving[0]);
    if (!vouched && moving[0]->order != Order::kOldestFirst) return Doubt(*moving[0]);
    return moving[0];
  }

  // Whether the column alone is reason to fear that the rows are out of order.
  absl::Status Objection(const TimeCourse& course, bool have_clock) const {
    if (TrustIn(course) == Trust::kSure) {
      if (!have_clock) WARY_RETURN_IF_ERROR(course.unreadable);
      return course.order == Order::kOldestFirst ? absl::OkStatus() : TooCoarse(course);
    }
    const bool telling = TrustIn(course) == Trust::kLikely || (!have_clock && !course.still);
    return telling && course.order == Order::kNewestFirst ? Doubt(course) : absl::OkStatus();
  }

  Choice ByContent() const {
    for (const TimeCourse& course : courses_) {
      if (TrustIn(course) == Trust::kSure && !course.constant && !course.still) return &course;
    }
    const auto found = std::ranges::find(courses_, true, &TimeCourse::even);
    const bool have_clock = found != courses_.end();
    if (have_clock && TrustIn(*found) == Trust::kLikely) return &*found;
    // An unnamed column may only count the rows as they were saved, so it overrules no other.
    bool vouched = false;
    for (const TimeCourse& course : courses_) {
      if (!course.even) {
        WARY_RETURN_IF_ERROR(Objection(course, have_clock));
        continue;
      }
      if (course.order != found->order) {
        return Doubt(course.order == Order::kOldestFirst ? *found : course);
      }
      vouched = vouched || Vouches(course);
    }
    if (!have_clock) return nullptr;
    if (found->order != Order::kOldestFirst && !vouched) return Doubt(*found);
    return &*found;
  }

  const LogTable& table_;
  const LogOptions& options_;
  std::vector<TimeCourse> courses_;  // The most trusted first.
  std::optional<TimeCourse> date_;
};

absl::StatusOr<double> ReadTime(const LogTable& table, TimeCourse& course) {
  const std::string& cell = table.Cell(course.column);
  if (cell.empty()) return NAN;
  if (const std::optional<double> time = course.style.Parse(cell)) return *time;
  if (IsMissingMark(cell)) return NAN;
  return NotATime(table, course.column);
}

}  // namespace

absl::StatusOr<double> LogClock::Read(const LogTable& table) {
  WARY_ASSIGN_OR_RETURN(const double day, date ? ReadTime(table, *date) : 0.0);
  WARY_ASSIGN_OR_RETURN(const double moment, ReadTime(table, time));
  return day + moment;
}

absl::StatusOr<std::optional<LogClock>> FindLogClock(LogTable& table, const LogOptions& options) {
  if (options.time == "none") return std::nullopt;
  WARY_ASSIGN_OR_RETURN(std::vector<TimeCourse> courses, SurveyTimes(table));
  return ClockChoice(table, options, std::move(courses)).Make();
}

}  // namespace wary::cli
