#include "client/cli/formats/time_survey.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/base/status_macros.h"

namespace wary::cli {
namespace {

constexpr std::size_t kSurveyedRows = 5000;
// A column is given up once its other cells outnumber its times by this many.
constexpr std::int64_t kMostStrayCells = 10;
// The share of its intervals that a clock keeps to. Short episodes and lost rows take the rest.
constexpr double kEvenShare = 0.75;
// The share of its moves that a column in order makes in one direction, however unevenly.
constexpr double kOrderedShare = 0.9;

double ShareOnPeriod(const std::vector<double>& intervals) {
  const double period = Median(intervals);
  const auto count = std::ranges::count_if(
      intervals, [&](double interval) { return IsOnePeriod(interval, period); });
  return static_cast<double>(count) / std::max<double>(intervals.size(), 1);
}

// What a column says if it is read in one style.
struct Timeline {
  void Add(double next, bool follows) {
    const double interval = next - std::exchange(time, next);
    if (times.size() < kSurveyedRows) times.push_back(next);
    whole_days = whole_days && std::fmod(next, 24 * 3600) == 0;
    if (!follows) return;
    length += std::abs(interval);
    rises += interval > 0 ? 1 : 0;
    falls += interval < 0 ? 1 : 0;
    if (intervals.size() < kSurveyedRows) intervals.push_back(interval);
  }

  Order FindOrder() const {
    // A clock that restarts with each episode moves both ways, but only one of them by its period.
    if (ShareOnPeriod(intervals) >= 0.5) {
      return Median(intervals) > 0 ? Order::kOldestFirst : Order::kNewestFirst;
    }
    if (rises >= kOrderedShare * (rises + falls)) return Order::kOldestFirst;
    return falls >= kOrderedShare * (rises + falls) ? Order::kNewestFirst : Order::kMixed;
  }

  std::vector<double> SortedIntervals() const {
    std::vector<double> sorted = times;
    std::ranges::sort(sorted);
    std::adjacent_difference(sorted.begin(), sorted.end(), sorted.begin());
    return {sorted.begin() + 1, sorted.end()};
  }

  TimeStyle style;
  double time = 0, length = 0, rises = 0, falls = 0;
  bool whole_days = true;
  std::vector<double> times, intervals;
};

class ColumnSurvey {
 public:
  ColumnSurvey(std::size_t column, char decimal_mark) : column_(column) {
    for (TimeStyle& style : TimeStyle::All(decimal_mark)) {
      timelines_.emplace_back().style = std::move(style);
    }
  }

  // A cell that fits some of the styles rules out the others.
  void Add(const LogTable& table) {
    const bool follows = std::exchange(follows_, false) && !table.after_break();
    const std::string& cell = table.Cell(column_);
    if (cell.empty() || strays_ > times_ + kMostStrayCells) return;
    std::size_t kept = 0;
    for (Timeline& timeline : timelines_) {
      const std::optional<double> time = timeline.style.Parse(cell);
      if (!time) continue;
      timeline.Add(*time, follows);
      std::swap(timelines_[kept++], timeline);
    }
    if (kept > 0) {
      timelines_.resize(kept);
      follows_ = true;
      ++times_;
    } else if (!IsMissingMark(cell) && strays_++ == 0) {
      first_stray_ = NotATime(table, column_);
    }
  }

  bool undecided() const {
    const auto dated = [](const Timeline& t) { return t.style.kind() == TimeStyle::Kind::kDate; };
    return times_ > 0 && dated(timelines_[0]) &&
           (timelines_[0].length == 0 || std::ranges::count_if(timelines_, dated) > 1);
  }

  bool sparse(std::int64_t rows) const { return strays_ <= times_ && 2 * times_ < rows; }
  std::size_t column() const { return column_; }

  TimeCourse Course() const {
    TimeCourse course;
    course.column = column_;
    if (strays_ > times_) course.unreadable = first_stray_;
    if (strays_ > times_ || times_ == 0) return course;
    // Where day-first and month-first dates both fit, the true style is that in which midnight is
    // not a leap of a month.
    const Timeline& best = *std::ranges::min_element(
        timelines_, {}, [](const Timeline& t) { return std::pair(t.style.kind(), t.length); });
    course.style = best.style;
    course.order = best.FindOrder();
    course.first = best.times[0];
    course.period = std::abs(Median(best.intervals));
    course.constant = best.length == 0;
    course.still = 2 * std::ranges::count(best.intervals, 0.0) > std::ssize(best.intervals);
    course.even = ShareOnPeriod(course.order == Order::kMixed ? best.SortedIntervals()
                                                              : best.intervals) >= kEvenShare;
    course.whole_days = best.whole_days && best.style.kind() == TimeStyle::Kind::kDate;
    return course;
  }

 private:
  std::size_t column_;
  std::vector<Timeline> timelines_;
  bool follows_ = false;
  std::int64_t times_ = 0, strays_ = 0;
  absl::Status first_stray_;
};

}  // namespace

bool IsOnePeriod(double interval, double period) {
  return std::abs(interval - period) < 0.5 * std::abs(period);
}

double Median(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

absl::Status NotATime(const LogTable& table, std::size_t column) {
  return table.CellError(column,
                         "but must be a time, written alike in every row: a number, 13:45:07.2 or "
                         "2024-02-01 13:45:07.2; or give --time=none");
}

absl::StatusOr<std::vector<TimeCourse>> SurveyTimes(LogTable& table) {
  const LogHeader& header = table.header();
  std::vector<ColumnSurvey> surveys;
  for (std::size_t column = 0; column < header.names.size(); ++column) {
    if (column == header.time || !header.Uses(column)) {
      surveys.emplace_back(column, table.decimal_mark());
    }
  }
  std::int64_t rows = 0;
  for (bool wanted = !surveys.empty(); wanted;) {
    WARY_ASSIGN_OR_RETURN(const bool more, table.Next());
    if (!more) break;
    const bool early = std::cmp_less(rows, kSurveyedRows);
    rows += early ? 1 : 0;
    wanted = false;
    for (ColumnSurvey& survey : surveys) {
      if (!early && !survey.undecided()) continue;
      survey.Add(table);
      wanted = true;
    }
  }
  std::vector<TimeCourse> courses;
  for (const ColumnSurvey& survey : surveys) {
    if (survey.column() == header.time || !survey.sparse(rows)) courses.push_back(survey.Course());
  }
  WARY_RETURN_IF_ERROR(table.Rewind());
  return courses;
}

}  // namespace wary::cli
