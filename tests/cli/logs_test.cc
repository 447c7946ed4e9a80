// `wary train`, `sessions create`, `sessions policy`, `watch` and reports, with the real binaries.

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <functional>
#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "client/cli/output/summaries.h"
#include "client/plants/catalogue.h"
#include "client/plants/scores.h"
#include "proto/convert.h"
#include "tests/cli/command_fixture.h"
#include "tests/support/dithered_log.h"

namespace wary {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pointwise;

using Cells = std::vector<std::string>;

class LogsCommandTest : public CommandTest {
 protected:
  static Plant Oscillator() {
    Plant plant = MakePlant("reversal", 1).value();
    plant.fault.reset();
    return plant;
  }

  // Makes session "s" of the plant, and a log of it.
  void Prepare(const Plant& plant, int rows, double dither = 1) {
    ASSERT_TRUE(server_.Connect().CreateSession("s", ToProto(plant.config)).ok());
    const Matrix gain =
        Matrix::Constant(std::ssize(plant.config.actions), std::ssize(plant.config.states), -0.1);
    WriteDitheredLog(directory_ / "log.csv", plant, gain, rows, /*seed=*/1, dither);
  }

  // The log, with each row's cells (time, episode, x1, x2, u1) edited. The header is row 0.
  std::string Edited(const std::function<void(int, Cells&)>& edit, const char* separator = ",") {
    std::string text;
    int row = 0;
    for (const auto line : absl::StrSplit(Contents("log.csv"), '\n', absl::SkipEmpty())) {
      Cells cells = absl::StrSplit(line, ',');
      edit(row++, cells);
      absl::StrAppend(&text, absl::StrJoin(cells, separator), "\n");
    }
    return text;
  }

  std::string WithCell(int at, int column, const std::string& text) {
    return Edited([&](int row, Cells& cells) { cells[column] = row == at ? text : cells[column]; });
  }

  // What `wary train` prints for a copy of "s", and the copy's snapshot.
  std::pair<std::string, std::string> Trained(const std::string& log, const char* flags = "") {
    Write("variant.csv", log);
    const Client client = server_.Connect();
    const std::string id = client.CloneSession("s", "")->session_id();
    const std::string out =
        Succeed(absl::StrCat("wary train variant.csv --session=", id, " ", flags));
    return {out, client.ExportSession(id).value()};
  }

  v1::Session Session() { return server_.Connect().GetSession("s").value(); }

  // The differences between Evaluate and docs/examples/policy.py, at states within ±reach.
  std::vector<double> ExportErrors(double reach, const std::vector<double>& pending = {}) {
    Succeed("wary sessions policy s policy.json");
    v1::EvaluateRequest request;
    request.set_session_id("s");
    std::mt19937_64 random(7);
    std::string states;
    const int n = Session().config().states_size();
    for (int k = 0; k < 200; ++k) {
      auto& state = *request.add_points()->mutable_state();
      for (int i = 0; i < n; ++i) state.Add(std::uniform_real_distribution(-reach, reach)(random));
      absl::StrAppend(&states, "[", Exactly(View(state)), "],");
    }
    Write("check.py",
          absl::StrCat("import json, policy\nrule = json.load(open('policy.json'))\nfor x in [",
                       states, "]: print(*policy.act(rule, x, [", Exactly(pending), "]))\n"));
    std::istringstream actions(Succeed("PYTHONPATH=$PLANTS/../examples python3 -B check.py"));
    std::vector<double> errors;
    const v1::EvaluateResponse response = server_.Connect().Evaluate(request).value();
    for (const v1::Evaluation& result : response.results()) {
      for (const double action : result.action()) {
        double off_line = HUGE_VAL;
        actions >> off_line;
        errors.push_back(std::abs(off_line - action));
      }
    }
    std::ranges::sort(errors);
    return errors;
  }

  static std::string Exactly(std::span<const double> values) {
    std::string text;
    for (const double value : values) absl::StrAppendFormat(&text, "%.17g,", value);
    return text;
  }

  // The data of a report, cut out where a browser would end its element.
  google::protobuf::Struct Embedded(const std::string& page, const std::string& id) {
    const std::size_t begin = page.find('>', page.find("id=\"" + id + "\"")) + 1;
    google::protobuf::Struct data;
    const std::string json = page.substr(begin, page.find('<', begin) - begin);
    EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(json, &data).ok()) << id;
    return data;
  }
};

TEST_F(LogsCommandTest, ALogAloneGivesNearlyTheOptimalGain) {
  const Plant plant = Oscillator();
  Prepare(plant, 1500);
  const Result result = Shell("wary train --session=s log.csv");
  EXPECT_THAT(result.out, AllOf(ContainsRegex("Steps +1499"), ContainsRegex("Status +nominal")));
  EXPECT_THAT(result.err, AllOf(HasSubstr("100%  1500 rows"), Not(HasSubstr("Warning"))));
  const QuadraticCost cost = CostOf(plant.config);
  EXPECT_LT(StationaryCost(*plant.linear, cost, Unflatten(View(Session().report().gain()), 1, 2)),
            1.05 * ScoreOptimalGain(*plant.linear, cost)->cost);
  EXPECT_EQ(Session().sequence(), 0);
}

TEST_F(LogsCommandTest, AChangeOfPlantLateInALongLogIsFollowed) {
  Plant plant = WithRanges(MakePlant("reversal", 1).value());
  plant.fault->step = 10'000;
  ASSERT_TRUE(server_.Connect().CreateSession("s", ToProto(plant.config)).ok());
  WriteDitheredLog(directory_ / "log.csv", plant, Matrix::Zero(1, 2), 11'000, /*seed=*/1,
                   /*dither=*/3);
  Succeed("wary train --session=s log.csv");
  EXPECT_THAT(Session().report().model().action_matrix(),
              Pointwise(DoubleNear(0.08), Flatten(-plant.linear->b)));
}

TEST_F(LogsCommandTest, ALogWithoutDitherDrawsAWarning) {
  Prepare(Oscillator(), 1500, /*dither=*/0);
  EXPECT_THAT(Shell("wary train --session=s log.csv").err, HasSubstr("Was it dithered"));
}

TEST_F(LogsCommandTest, LoggedCommandsActAfterTheDelay) {
  Plant plant = Oscillator();
  plant.config.delay_steps = 3;
  Prepare(plant, 1500);
  EXPECT_THAT(Succeed("wary train --session=s log.csv"), ContainsRegex("Steps +1496"));
  EXPECT_THAT(Session().report().model().action_matrix(),
              Pointwise(DoubleNear(0.08), Flatten(plant.linear->b)));
}

TEST_F(LogsCommandTest, ARowCommentedOutIsABreakAndARemarkIsNot) {
  Prepare(Oscillator(), 60);
  EXPECT_THAT(Trained(WithCell(30, 0, "# 29"), "--time=none").first, ContainsRegex("Breaks +1\n"));
  EXPECT_THAT(Trained(WithCell(30, 0, "# warm, at last,,,\n29"), "--time=none").first,
              ContainsRegex("Breaks +0\n"));
}

TEST_F(LogsCommandTest, SpreadsheetFormsGiveTheSameSessionAsACleanLog) {
  Prepare(Oscillator(), 60);
  const std::string clean = Contents("log.csv");
  const auto same = [](int, Cells&) {};
  const auto stamped = [&](const char* format) {
    const absl::Time start = absl::FromCivil(absl::CivilSecond(2024, 2, 1, 23, 59, 30), {});
    return Edited([&](int row, Cells& cells) {
      if (row > 0) cells[0] = absl::FormatTime(format, start + absl::Seconds(row), {});
    });
  };
  std::string utf16 = "\xFF\xFE";
  for (const char byte : Edited(same, "\t")) utf16 += {byte, '\0'};
  const std::vector<std::string> forms = {
      "\xEF\xBB\xBF" + absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
      absl::StrReplaceAll(clean, {{"\n", "\r"}}),
      absl::StrReplaceAll(clean, {{"\n", ",\n\n ,,,,\n"}}),
      "sep=;\n" + absl::StrReplaceAll(clean, {{",", ";"}, {".", ","}}),
      absl::StrReplaceAll(clean, {{",-", ", \u2212"}}),
      "Rig \"A\", Monday\nChannels,u1,x2,x1\n" + clean,
      "# " + clean.substr(0, clean.size() - 1),
      absl::StrReplaceAll(clean, {{"u1\n", "u1\ns,,m,m/s,N\n"}}),
      utf16,
      Edited([](int row, Cells& cells) {
        if (row == 0) cells = {"Time (s)", "EPISODE", " X1 ", "x2 [m/s]", "U_1"};
        std::ranges::reverse(cells);
        cells.emplace_back("\"a \"\"note\"\",\nof two lines\"");
      }),
      Edited([](int, Cells& cells) {
        for (auto& cell : cells) cell = "\"" + absl::StrReplaceAll(cell, {{".", ","}}) + "\"";
      }),
      stamped("%Y-%m-%dT%H:%M:%E3S%Ez"),
      stamped("%d/%m/%Y %H:%M:%S"),
      stamped("%m/%d/%Y %I:%M:%S %p"),
  };
  const auto expected = Trained(clean);
  for (const std::string& form : forms)
    EXPECT_TRUE(Trained(form) == expected) << form.substr(0, 200);
}

TEST_F(LogsCommandTest, ALogThatIsNewestFirstGivesTheSameSession) {
  Prepare(Oscillator(), 300);
  const auto expected = Trained(Contents("log.csv"));
  Cells lines = absl::StrSplit(Contents("log.csv"), '\n');
  std::reverse(lines.begin() + 1, lines.end());
  for (const char* name : {"Date", "Zeit", "ts", ""}) {
    lines[0] = absl::StrCat(name, ",episode,x1,x2,u1");
    EXPECT_TRUE(Trained(absl::StrJoin(lines, "\n")) == expected) << name;
  }
  EXPECT_THAT(Shell("wary train --session=s variant.csv").err, HasSubstr("column 1, newest first"));
  EXPECT_THAT(Shell("cut -d, -f2- log.csv >bare.csv; wary train --session=s bare.csv").err,
              HasSubstr("No time column"));
}

TEST_F(LogsCommandTest, MissingReadingsAreNeitherBreaksNorValues) {
  const Plant plant = Oscillator();
  Prepare(plant, 1500);
  Write("holes.csv", Edited([](int row, Cells& cells) {
          if (row % 30 == 10) cells[2] = "NaN";
          if (row % 30 == 20) cells[3] = "Bad";
        }));
  const Result result = Shell("wary train --session=s holes.csv");
  EXPECT_THAT(result.out, ContainsRegex("Rows +1500\nBreaks +0\n"));
  EXPECT_THAT(result.err, HasSubstr("Missing readings: 100"));
  EXPECT_THAT(Session().report().model().action_matrix(),
              Pointwise(DoubleNear(0.08), Flatten(plant.linear->b)));
}

TEST_F(LogsCommandTest, FlagsDescribeAHistoriansExport) {
  Prepare(Oscillator(), 300);
  const std::string tagged = Edited([](int row, Cells& cells) {
    const std::string time = absl::StrCat(";", row, ";");
    cells = {row == 0 ? ""
                      : absl::StrCat("x1", time, cells[2], "\nx2", time, cells[3], "\n\xB5", time,
                                     cells[4])};
  });
  EXPECT_TRUE(Trained(tagged,
                      "--columns=what,time,value --tag=what --period=1 "
                      "--encoding=windows-1252 --signal u1=µ") == Trained(Contents("log.csv")));
}

TEST_F(LogsCommandTest, JsonMayEscapeACharacterAsTwoSurrogates) {
  Write("c.json", R"({"states": [{"name": "\ud83c\uDF21 \\ud83c\\udf21"}], "actions": ["u"]})");
  Succeed("wary sessions create c.json s");
  EXPECT_EQ(Session().config().states(0).name(), "\U0001F321 \\ud83c\\udf21");
}

TEST_F(LogsCommandTest, NoControlCharacterReachesTheTerminal) {
  const std::string id = "a\u009B31m";
  Write("c.yaml", R"({states: ["x\u009b"], actions: [u]})");
  for (const std::string& line :
       {"create c.yaml " + id, std::string("list"), "show " + id, "show --json " + id,
        absl::StrCat("clone ", id, " ", id), absl::StrCat("update --weight ", id, "=1 ", id)}) {
    const Result result = Shell("wary sessions " + line);
    EXPECT_THAT(result.out + result.err, AllOf(HasSubstr("a\\u009b31m"), Not(HasSubstr("\x9B"))));
  }
}

TEST_F(LogsCommandTest, ATraceKeepsItsOwnColumnsApartFromTheSignals) {
  Write("p.yaml",
        "{a: [[0.9, 0.1], [0, 0.8]], b: [0, 1], additive_stddev: 1, states: [Episode, "
        "cost_stddev], actions: [cost]}");
  Succeed("wary simulate --plant=p.yaml --steps=100 --trace=t.csv --session=s");
  EXPECT_THAT(Succeed("head -n 1 t.csv"),
              AllOf(testing::StartsWith("step,trace_episode,Episode,cost_stddev,cost,"),
                    testing::EndsWith(",trace_cost_stddev,trace_cost,status\n")));
  EXPECT_THAT(Succeed("wary train --session=s t.csv"), ContainsRegex("Steps +99"));
}

TEST_F(LogsCommandTest, EachKindOfBreakCutsTheLogInTheSamePlace) {
  Prepare(Oscillator(), 60);
  const auto from_row_30 = [&](int column, double shift) {
    return Edited([&](int row, Cells& cells) {
      if (row >= 30) cells[column] = absl::StrCat(std::stod(cells[column]) + shift);
    });
  };
  const auto expected = Trained(from_row_30(1, 1));
  EXPECT_THAT(expected.first, ContainsRegex("Breaks +1\nSteps +58\n"));
  EXPECT_TRUE(Trained(from_row_30(0, 0.05)) == expected);
  EXPECT_TRUE(Trained(from_row_30(0, -1)) == expected);
  // A memory also keeps the last action before a break, which this and a terminal row lack.
  const auto without_action = Trained(WithCell(29, 4, ""));
  EXPECT_EQ(without_action.first, expected.first);
  EXPECT_TRUE(Trained(WithCell(30, 0, "1.40,1,,,\n1.45")) == expected);
  EXPECT_TRUE(Trained(WithCell(30, 0, "time,episode,x1,x2,u1\n1.45")) == expected);
  EXPECT_THAT(Trained(from_row_30(0, 9), "--time=none").first, ContainsRegex("Breaks +0"));
  const std::string fell = Edited([](int row, Cells& cells) {
    cells.emplace_back(row == 0 ? "fell" : row == 29 ? "TRUE" : "0");
  });
  EXPECT_TRUE(Trained(fell, "--terminal=fell") == without_action);
}

TEST_F(LogsCommandTest, ABadLogIsRefusedWithItsPlaceAndChangesNothing) {
  Prepare(Oscillator(), 1200);
  const std::string before = server_.Connect().ExportSession("s").value();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {WithCell(1190, 3, "inf"), "line 1191, column 4: \"x2\" is \"inf\""},
      {"Title\r\n\r\n" + WithCell(1, 4, "1.5 V"), "line 4, column 5: \"u1\" is \"1.5 V\""},
      {WithCell(700, 2, "1e999"), "line 701, column 3"},
      {WithCell(700, 2, "\"0,5\""), "line 701, column 3"},
      {WithCell(700, 2, "\"1,250\""), "could be 1250 or 1.25"},
      {WithCell(700, 2, "0,5"), "line 701, column 6"},
      {WithCell(700, 1, "\"1"), "quote"},
      {WithCell(700, 0, "noon"), "line 701, column 1"},
      {Contents("log.csv") + "60.00,1,0.5", "line 1202, column 4: the row ends after 3"},
      {"n,x1,x2,u1\n1,1,2,3\n2,1,2,3\nTotal,2,4,6\n", "line 4, column 1"},
      {"x1,x2,u1,note\n1,2,3,\n1,2,3,\n2,4,6,Grand Total\n", "line 4, column 4"},
      {"x1,x2,u1,mode,note\n1,2,3,min,\n1,2,3,max,\n1,2,3,,Max\n", "line 4, column 5"},
      {"x1,x2,u1,note\n1,2,3,\"a\n1,2,3,\n2,4,6,b\"\n", "line 2, column 4: a quoted cell"},
      {WithCell(0, 3, "speed"), "line 1: the header has no column for \"x2\""},
      {WithCell(0, 1, "X1"), "could be \"x1\""},
      {"x1;x2;u1\n1.234;2.500;3\n4.100;5.250;6\n", "line 2, column 1: \"x1\" is \"1.234\", which"},
      {"left,x1,x2,u1\n3,1,2,3\n2,1,2,3\n1,1,2,3\n", "runs backward"},
      {"t,x1,x2,u1\n1,1,2,3\n1,1,2,3\n1,1,2,3\n2,1,2,3\n", "stands still"},
      {"x1,x2,u1\n1,2,3\n", "no step"},
      {"x1,x2,u1\n", "no row"},
      {"", "empty"},
      {std::string("PK\3\4\0\0", 6), "not text"},
      {std::string(3 << 20, 'x'), "limit of 1 MiB"},
  };
  for (const auto& [log, message] : cases) {
    Write("bad.csv", log);
    ExpectFailure("wary train --session=s bad.csv", 2, message);
  }
  ExpectFailure("cat log.csv | wary train --session=s /dev/stdin", 2, "not a pipe");
  ExpectFailure("wary train --session=s log.csv --time=clock", 2, "no column \"clock\"");
  ExpectFailure("wary train --session=nobody log.csv", 4, "nobody");
  EXPECT_TRUE(server_.Connect().ExportSession("s").value() == before);
  EXPECT_TRUE(Trained("x1;x2;u1\n1.234;2.500;3\n4.100;5.250;6\n", "--decimal=comma") ==
              Trained("x1,x2,u1\n1234,2500,3\n4100,5250,6\n"));
}

TEST_F(LogsCommandTest, AConfigReadsAlikeFromYamlAndFromTheServersJson) {
  Write("c.yaml", R"(
states: [{name: angle, min: -3, max: 3, periodic: yes}, speed]
Actions:
  - {name: torque, max_rate: 0.5, target: 0, weight: 2}
state_cost: [4, 1]
initial_gain: [[-1, -2]]
delay_steps: 2
seed: 18446744073709551615
method: Cautious
mode: MODE_WATCH)");
  EXPECT_EQ(Succeed("wary sessions create c.yaml s"), "s\n");
  const v1::SessionConfig config = Session().config();
  EXPECT_TRUE(config.states(0).periodic());
  EXPECT_EQ(config.states(1).name(), "speed");
  EXPECT_EQ(config.actions(0).weight(), 2);
  EXPECT_THAT(config.state_cost(), ElementsAre(4, 0, 0, 1));
  EXPECT_THAT(config.initial_gain(), ElementsAre(-1, -2));
  EXPECT_EQ(config.delay_steps(), 2);
  EXPECT_EQ(config.seed(), UINT64_MAX);
  EXPECT_EQ(config.method(), v1::METHOD_CAUTIOUS);
  EXPECT_EQ(config.mode(), v1::MODE_WATCH);

  Write("c.json", cli::ToJson(config, /*indent=*/false).value());
  Succeed("wary sessions create c.json --session=twin");
  EXPECT_EQ(server_.Connect().GetSession("twin")->config().DebugString(), config.DebugString());
}

TEST_F(LogsCommandTest, ABadConfigIsRefusedByItsKey) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"states: [x]\nactions: [u]\ndelay_step: 1", "c.yaml:3: unknown key \"delay_step\""},
           {"states: [{name: x, wieght: 1}]\nactions: [u]", "\"wieght\" in states[0]"},
           {"states: [x]", "lacks the key actions"},
           {"states: [x]\nactions: [u]\ndelay_steps: 1.5", "whole number"},
           {"states: [x]\nactions: [u]\nmode: auto", "one of control, watch, frozen"},
           {"states: [x, y]\nactions: [u]\ninitial_gain: [[1], [2]]", "must be 1×2"},
           {"states: [{min: 2, max: 1}]\nactions: [u]", "c.yaml: states[0].max is 1"}}) {
    Write("c.yaml", text);
    ExpectFailure("wary sessions create c.yaml", 2, message);
  }
  EXPECT_EQ(SessionCount(), 0);
}

TEST_F(LogsCommandTest, AnExportedLinearPolicyIsExactAtItsLimitsAndThroughADelay) {
  Plant plant = MakePlant("laplacian", 1).value();
  plant.config.delay_steps = 2;
  for (Signal& action : plant.config.actions) {
    action.min = -2;
    action.max = 3;
  }
  Prepare(plant, 500);
  Succeed("wary train --session=s log.csv && wary sessions update s --mode=frozen");
  v1::StepRequest step;
  step.set_session_id("s");
  std::vector<double> pending;
  for (const double x : {1.0, -0.5}) {
    step.set_sequence(step.sequence() + 1);
    Assign(std::vector{x, -x, x / 2}, step.mutable_state());
    const v1::StepResponse reply = server_.Connect().Step(step).value();
    pending.insert(pending.begin(), reply.action().begin(), reply.action().end());
  }
  EXPECT_LT(ExportErrors(/*reach=*/6, pending).back(), 1e-9);
}

TEST_F(LogsCommandTest, AnExportedRbfPolicyIsCloseAtMostStates) {
  Prepare(MakePlant("pendulum", 1).value(), 600);
  Succeed("wary train --session=s log.csv");
  const std::vector<double> errors = ExportErrors(/*reach=*/7);
  EXPECT_LT(errors[errors.size() / 2], 0.01);
  EXPECT_LT(errors[errors.size() * 9 / 10], 0.2);
}

TEST_F(LogsCommandTest, APolicyThatNoFileCouldFollowIsRefused) {
  const std::string ranged = "{min: -1, max: 1}";
  for (const auto& [config, cause] : std::vector<std::pair<std::string, std::string>>{
           {"{states: [x], actions: [{max_rate: 1}]}", "max_rate"},
           {"{states: [" + ranged + "], actions: [u], delay_steps: 1}", "delay_steps"},
           {"{states: [&x " + ranged + ", *x, *x], actions: [u]}", "more than two states"}}) {
    Write("c.yaml", config);
    ExpectFailure("wary sessions policy $(wary sessions create c.yaml) p.json", 1, cause);
  }
  Succeed("test ! -e p.json");
}

TEST_F(LogsCommandTest, AReportHoldsTheRunAndKeepsNamesAsText) {
  const std::string name = "</script><script>{{run}}";
  Write("p.yaml", absl::StrCat("{a: [[0.9, 0.1], [0, 0.8]], b: [0, 1], additive_stddev: 1, ",
                               "states: ['", name, "', '=1+1']}"));
  Succeed("wary simulate --plant=p.yaml --steps=300 --report=r.html --trace=t.csv --session=s");
  const std::string page = Contents("r.html");
  EXPECT_THAT(page, AllOf(HasSubstr("Chart.js"), Not(HasSubstr(name)), Not(HasSubstr(" src="))));
  EXPECT_THAT(Embedded(page, "session").DebugString(), HasSubstr(name));
  const auto run = Embedded(page, "run").fields();
  EXPECT_EQ(run.at("overview").list_value().values_size(), 300);
  EXPECT_EQ(run.at("exact").list_value().values_size(), 50);
  EXPECT_TRUE(run.contains("map"));
  EXPECT_THAT(Succeed("wary train --session=s t.csv"), ContainsRegex("Steps +299"));
  ExpectFailure("wary simulate --plant=p.yaml --report=no/r.html", 2, "cannot write no/r.html");
  ExpectFailure("wary simulate --plant=p.yaml --report=p.yaml", 2, "would overwrite");
}

TEST_F(LogsCommandTest, WatchFollowsALiveSessionAndDrawsIt) {
  const std::string out = Succeed(
      "wary simulate --plant=laplacian --steps=1000000000 --session=s >/dev/null & "
      "until wary sessions show s >/dev/null; do sleep 0.01; done; "
      "wary watch s --steps=200 --report=r.html; code=$?; kill $!; wait; test $code = 0");
  EXPECT_THAT(out, ContainsRegex("step [0-9]+  x1=.*  u3="));
  const auto run = Embedded(Contents("r.html"), "run").fields();
  EXPECT_EQ(run.at("overview").list_value().values_size(), 200);
  EXPECT_THAT(Succeed("wary watch --session=s --seconds=0"), HasSubstr("Waiting for steps"));
  ExpectFailure("wary watch nobody", 4, "nobody");
}

}  // namespace
}  // namespace wary
