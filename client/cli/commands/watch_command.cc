#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/exit_code.h"
#include "client/cli/commands/remote_session.h"
#include "client/cli/commands/report_page.h"
#include "client/cli/output/history.h"
#include "client/cli/output/output_file.h"
#include "client/cli/text/text.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

constexpr absl::Duration kRedrawPeriod = absl::Milliseconds(200);
constexpr absl::Duration kLinePeriod = absl::Seconds(1);

std::string Short(double value) {
  return std::isnan(value) ? "missing" : absl::StrFormat("%.5g", value + 0.0);
}

std::string Sparkline(const History& history, Vector History::Step::* signals, Index i,
                      std::size_t width) {
  constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto& steps = history.latest();
  std::vector<double> values;
  for (std::size_t k = steps.size() - std::min(width, steps.size()); k < steps.size(); ++k) {
    values.push_back((steps[k].*signals)(i));
  }
  double low = NAN;
  double high = NAN;
  for (const double value : values) {
    low = std::fmin(low, value);
    high = std::fmax(high, value);
  }
  std::string line;
  for (const double value : values) {
    const double share = (value - low) / (high - low);
    line += std::isnan(value)
                ? " "
                : kBars[share > 0 && share <= 1 ? std::lround(share * (kBars.size() - 1)) : 0];
  }
  return line;
}

bool HasLimit(const History::Step& step, Index i) {
  return !std::isnan(step.limit_min(i)) || !std::isnan(step.limit_max(i));
}

// "20 … 24", "≥ 20" or "≤ 24". Empty if both are NaN.
std::string Between(double low, double high) {
  if (std::isnan(low)) return std::isnan(high) ? "" : "≤ " + Short(high);
  return std::isnan(high) ? "≥ " + Short(low) : absl::StrCat(Short(low), " … ", Short(high));
}

// A row for each signal, which fits the columns.
std::string SignalTable(const History& history, const v1::StepResponse& reply,
                        std::size_t columns) {
  const Config& config = history.config();
  const History::Step& step = history.latest().back();
  const History::Totals& totals = history.totals();
  // The padding keeps the columns still as the numbers change.
  std::vector<Row> rows = {{"", "Now       ", "Setpoint ", "Next, with 95%        ", "Inside"}};
  if (!reply.limit_risk().empty()) {
    rows[0] = {"", "Now    ", "Setpoint", "Next, with 95%", "Inside", "Limit", "Risk   "};
  }
  for (int i = 0; i < step.state.size(); ++i) {
    const double inside = 100 * totals.inside(i) / totals.predicted(i);
    const std::string band = Between(step.band_min(i), step.band_max(i));
    rows.push_back(
        {config.states[i].name, Short(step.state(i)), band.empty() ? Short(step.setpoint(i)) : band,
         absl::StrFormat("%.4g … %.4g", reply.predicted_lower(i), reply.predicted_upper(i)),
         totals.predicted(i) > 0 ? absl::StrFormat("%.1f%%", inside) : "",
         Between(step.limit_min(i), step.limit_max(i)),
         HasLimit(step, i) ? absl::StrFormat("%.2g", step.limit_risk(i)) : ""});
  }
  for (Index j = 0; j < step.action.size(); ++j) {
    rows.push_back({config.actions[j].name, Short(step.action(j))});
  }
  for (Index j = 0; j < step.disturbance.size(); ++j) {
    rows.push_back({config.disturbances[j].name, Short(step.disturbance(j))});
  }
  for (Row& row : rows) row.resize(rows[0].size());
  rows[0].emplace_back("Lately");
  const std::size_t used = FormatTable(rows).find("Lately");
  const std::size_t width = std::max(columns, used + 1) - used;
  auto row = rows.begin();
  for (const auto signals : {&PlantStep::state, &PlantStep::action, &PlantStep::disturbance}) {
    for (Index i = 0; i < (step.*signals).size(); ++i) {
      (++row)->push_back(Sparkline(history, signals, i, width));
    }
  }
  return FormatTable(rows);
}

// The steps of one session as they arrive, and their display.
class Watcher {
 public:
  explicit Watcher(const WatchOptions& options)
      : options_(options), end_(absl::Now() + absl::Seconds(options.seconds)) {}

  // Returns whether to go on.
  bool Receive(const v1::WatchResponse& response) {
    if (response.has_session()) {
      session_ = response.session();
      const Config config = FromProto(session_.config()).value_or(Config());
      if (history_) history_->Reprice(config);
      if (!history_) history_.emplace(config, View(session_.report().disturbance()));
    }
    if (!history_) return true;
    for (const v1::WatchResponse::Step& step : response.steps()) {
      if (!HasEnough(*history_)) Add(step, *history_);
    }
    const bool more = !HasEnough(*history_) && absl::Now() < end_ && !Interrupted();
    if (!more || absl::Now() - shown_ >= (terminal_ ? kRedrawPeriod : kLinePeriod)) Show();
    return more;
  }

  void Show() {
    if (!history_) return;
    if (terminal_) {
      Redraw(*history_);
    } else if (last_.response().sequence() != printed_ || shown_ == absl::InfinitePast()) {
      std::cout << Printable(Line(*history_)) << std::flush;
    }
    printed_ = last_.response().sequence();
    shown_ = absl::Now();
  }

  const v1::Session& session() const { return session_; }
  const std::optional<History>& history() const { return history_; }

 private:
  bool HasEnough(const History& history) const {
    return options_.steps > 0 && history.totals().steps >= static_cast<double>(options_.steps);
  }

  void Add(const v1::WatchResponse::Step& step, History& history) {
    const std::uint64_t number = step.response().sequence();
    if (!history.latest().empty()) unseen_ += number - last_.response().sequence() - 1;
    stepped_ = absl::Now();
    history.Add(number, ToObservation(step.request(), /*after_gap=*/false),
                ToAnswer(step.response()), absl::ToDoubleSeconds(stepped_ - absl::UnixEpoch()));
    last_ = step;
  }

  std::string Status() const {
    const v1::StepResponse& reply = last_.response();
    std::string text = EnumWords(v1::Condition_Name(reply.status()));
    if (reply.fallback()) text += ", fallback driving";
    if (reply.data_fault() == v1::DATA_FAULT_NONE) return text;
    return absl::StrCat(text, ", ",
                        EnumWords(v1::DataFault_Name(reply.data_fault()), /*prefix_words=*/2));
  }

  std::string Waiting() const {
    return absl::StrCat("Waiting for steps after step ", session_.sequence(), "\n");
  }

  std::string Line(const History& history) const {
    if (history.latest().empty()) return Waiting();
    const History::Step& step = history.latest().back();
    std::string line = absl::StrCat("step ", step.number);
    for (const auto& [signals, values] : {std::pair{&history.config().states, &step.state},
                                          {&history.config().actions, &step.action},
                                          {&history.config().disturbances, &step.disturbance}}) {
      for (Index i = 0; i < values->size(); ++i) {
        absl::StrAppend(&line, "  ", (*signals)[i].name, "=", Short((*values)(i)));
      }
    }
    for (Index i = 0; i < step.limit_risk.size(); ++i) {
      if (!HasLimit(step, i)) continue;
      absl::StrAppendFormat(&line, "  risk(%s)=%.2g", history.config().states[i].name,
                            step.limit_risk(i));
    }
    return absl::StrCat(line, "  ", Status(), "\n");
  }

  std::string Screen(const History& history, std::size_t columns) const {
    const std::string title = absl::StrCat(
        session_.session_id(), ": ", EnumWords(v1::Mode_Name(session_.config().mode())), " mode\n");
    if (history.latest().empty()) return title + Waiting();
    const History::Step& step = history.latest().back();
    const History::Totals& totals = history.totals();
    const History::Totals& earlier = history.latest().front().totals;
    std::string text = absl::StrCat(title, "Step ", step.number, ", ", Status());
    if (const auto idle = absl::ToInt64Seconds(absl::Now() - stepped_); idle > 0) {
      absl::StrAppend(&text, ", ", idle, " s ago");
    }
    absl::StrAppend(&text, "\nCost per step ", Short(totals.cost / totals.steps), " over ",
                    static_cast<std::int64_t>(totals.steps), " steps");
    if (totals.steps > earlier.steps) {
      absl::StrAppend(&text, ", lately ",
                      Short((totals.cost - earlier.cost) / (totals.steps - earlier.steps)));
    }
    if (unseen_ > 0) absl::StrAppend(&text, "; ", unseen_, " steps not seen");
    return absl::StrCat(text, "\n\n", SignalTable(history, last_.response(), columns));
  }

  // Overwrites the last drawing, cut to the window so that nothing scrolls or wraps.
  void Redraw(const History& history) {
    winsize window{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    const std::string screen = Screen(history, window.ws_col > 0 ? window.ws_col - 1 : 79);
    std::vector<std::string> lines = absl::StrSplit(Printable(screen), '\n');
    lines.resize(std::min<std::size_t>(lines.size(), window.ws_row > 1 ? window.ws_row : 24) - 1);
    std::string text = drawn_ > 0 ? absl::StrCat("\r\x1b[", drawn_, "A") : "";
    for (const std::string& line : lines) absl::StrAppend(&text, "\x1b[2K", line, "\n");
    std::cout << "\x1b[?7l" << text << "\x1b[J\x1b[?7h" << std::flush;
    drawn_ = lines.size();
  }

  const WatchOptions& options_;
  const absl::Time end_;
  const bool terminal_ = isatty(STDOUT_FILENO) == 1;

  v1::Session session_;
  std::optional<History> history_;
  v1::WatchResponse::Step last_;
  std::uint64_t unseen_ = 0;
  absl::Time stepped_;

  absl::Time shown_ = absl::InfinitePast();
  std::uint64_t printed_ = 0;
  std::size_t drawn_ = 0;
};

}  // namespace

absl::Status Watch(const Client& client, const std::string& id, const WatchOptions& options) {
  if (!options.report_path.empty()) WARY_RETURN_IF_ERROR(CheckReplaceable(options.report_path));
  CatchInterrupts();
  Watcher watcher(options);
  absl::Status ending =
      client.Watch(id, [&](const v1::WatchResponse& reply) { return watcher.Receive(reply); });
  if (!ending.ok()) watcher.Show();
  const std::optional<History>& history = watcher.history();
  if (options.report_path.empty() || !history) return ending;

  // What was seen is worth keeping even if the session or the server has gone.
  const absl::StatusOr<v1::Session> now = ending.ok() ? client.GetSession(id) : ending;
  WARY_RETURN_IF_ERROR(WriteLiveReport(options.report_path,
                                       {id, Page::Source::kWatch, now.value_or(watcher.session())},
                                       *history, now.ok() ? &client : nullptr));
  return ending;
}

}  // namespace wary::cli
