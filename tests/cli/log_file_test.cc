// Logs as loggers, historians and spreadsheets save them, and the rows that each must give.

#include "client/cli/formats/log_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "tests/support/server_process.h"

namespace wary::cli {
namespace {

using ::testing::HasSubstr;

class LogFileTest : public ::testing::Test {
 protected:
  using Lines = std::vector<std::string>;

  // The rows as "states,disturbances:actions", with ? for a missing reading and | before the start
  // of an episode. Or the error.
  std::string Read(const std::string& text, const LogOptions& options = {}) {
    std::ofstream(directory_ / "log", std::ios::binary) << text;
    absl::StatusOr<LogFile> log = LogFile::Open(directory_ / "log", config_, options);
    if (!log.ok()) return std::string(log.status().message());
    for (std::string rows;;) {
      const auto row = log->Next();
      if (!row.ok()) return std::string(row.status().message());
      if (!*row) return rows;
      Lines states;
      for (const double value : (*row)->state) states.push_back(absl::StrCat(value));
      for (const double value : (*row)->disturbance) states.push_back(absl::StrCat(value));
      for (const int index : (*row)->missing) states.at(index) = "?";
      absl::StrAppend(&rows, (*row)->episode_start ? "|" : " ", absl::StrJoin(states, ","), ":",
                      absl::StrJoin((*row)->action, ","), (*row)->terminal ? "!" : "");
    }
  }

  // Row k of a log whose x and u do not look like times.
  static std::string Values(int k, const char* between) {
    return absl::StrCat(k * k * 7 % 11, between, k * k * 3 % 13);
  }
  static std::string Expected(int rows) {
    std::string text;
    for (int k = 0; k < rows; ++k) absl::StrAppend(&text, k == 0 ? "|" : " ", Values(k, ":"));
    return text;
  }
  static Lines Stamped(int rows, const std::function<std::string(int)>& stamp) {
    Lines lines;
    for (int k = 0; k < rows; ++k) lines.push_back(stamp(k) + ";" + Values(k, ";"));
    return lines;
  }
  static Lines Reversed(const Lines& lines) { return {lines.rbegin(), lines.rend()}; }
  static Lines Shuffled(Lines lines) {
    std::ranges::shuffle(lines, std::mt19937(1));
    return lines;
  }
  static std::string File(const std::string& names, const Lines& lines) {
    return absl::StrCat(names, ";x;u\n", absl::StrJoin(lines, "\n"));
  }
  // A second apart, across midnight from the 1st of February.
  static std::function<std::string(int)> Dates(const std::string& format) {
    return [=](int k) {
      return absl::FormatTime(format, absl::FromUnixSeconds(1'706'831'990 + k),
                              absl::UTCTimeZone());
    };
  }
  static std::string Tenths(int k) { return absl::StrFormat("%.1f", 0.1 * k); }

  TempDir directory_;
  Config config_ = {.states = {{.name = "x"}}, .actions = {{.name = "u"}}};
};

TEST_F(LogFileTest, ADisturbanceIsReadInEveryLayout) {
  config_.disturbances = {{.name = "d"}};
  const std::string rows = "|1,7:2 3,?:4 ?,9:5 6,?:1";
  EXPECT_EQ(Read("u,D (K),x\n2,7,1\n4,,3\n5,9,\n1,NaN,6\n"), rows);
  EXPECT_EQ(Read("time;x;u;d\n3;6;1;Bad\n2;;5;9\n1;3;4;\n0;1;2;7\n"), rows);
  LogOptions options;
  options.columns = {"x", "TI9", "u"};
  options.aliases = {"d=TI9"};
  EXPECT_EQ(Read("1 7 2\n3 - 4\n- 9 5\n6 - 1\n", options), rows);
  EXPECT_THAT(Read("x,u\n1,2\n"), HasSubstr("no column for \"d\""));
  EXPECT_THAT(Read("x,u,d\n1,2,\n3,4,\n"), HasSubstr("has a value for \"d\""));

  // Sampled between the rows: a line over a short gap, held over a long one, and lost when bad.
  options = {};
  options.period = 1;
  std::string tags =
      "tag,time,value,quality\nd,-0.5,1,Good\nd,1.5,5,Good\nd,6.5,0,Bad\nu,0,2,Good\n";
  for (int k = 0; k < 8; ++k) absl::StrAppend(&tags, "x,", k, ",", k, ",Good\n");
  EXPECT_EQ(Read(tags, options), "|0,2:2 1,4:2 2,5:2 3,5:2 4,5:2 5,5:2 6,5:2 7,?:2");
  EXPECT_EQ(Read("time,x,u,d\n0,1,2,4\n1,2,2,\n2,3,2,6\n3,4,2,\n", options),
            "|1,4:2 2,5:2 3,6:2 4,6:2");
}

TEST_F(LogFileTest, ATimeColumnIsFoundUnderAnyNameAndReadInAnyOrder) {
  const auto unix_ms = [](int k) { return absl::StrCat(1'706'831'990'000 + 250 * k); };
  const auto with_unit = [](int k) { return Tenths(k) + " s"; };
  const std::vector<std::pair<std::string, std::function<std::string(int)>>> columns = {
      {"Date", Dates("%Y-%m-%d %H:%M:%S")},
      {"Zeit", Dates("%d.%m.%Y %H:%M:%S")},
      {"", Dates("%m/%d/%y %I:%M:%S %p")},
      {"logged", Dates("%a %b %d %H:%M:%S %Y")},
      {"logged", Dates("%Y%m%dT%H%M%SZ")},
      {"Tag des Monats;Klockslag", Dates("%d/%m/%Y;%H:%M:%S")},
      {"Date;Time", Dates("%d/%m/%Y;%H:%M:%S")},
      {"Zeit [s]", Tenths},
      {"Zeit", with_unit},
      {"ts", Tenths},
      {"", Tenths},
      {"time", Tenths},
      {"stamp", unix_ms}};
  for (const auto& [name, stamp] : columns) {
    const Lines lines = Stamped(30, stamp);
    for (const Lines& order : {lines, Reversed(lines), Shuffled(lines)}) {
      EXPECT_EQ(Read(File(name, order)), Expected(30)) << name << ": " << order[0];
    }
  }
  const Lines foreign = Stamped(9, Dates("%Y年%m月%d日 %H:%M:%S"));
  EXPECT_EQ(Read(File("日時", Reversed(foreign)), {.time = "1"}), Expected(9));
  EXPECT_THAT(Read(File("日時", Reversed(foreign))), HasSubstr("runs backward"));
}

TEST_F(LogFileTest, ALongLogIsReadWholeFromItsEnd) {
  EXPECT_TRUE(Read(File("Date", Reversed(Stamped(12'000, Dates("%d/%m/%Y %H:%M:%S"))))) ==
              Expected(12'000));
}

TEST_F(LogFileTest, TimeOverrulesACountOfTheRows) {
  Lines lines = Reversed(Stamped(20, Tenths));
  for (int k = 0; k < 20; ++k) lines[k] = absl::StrCat(k, ";", lines[k]);
  EXPECT_EQ(Read(File(";ts", lines)), Expected(20));
  EXPECT_EQ(Read(File("row;Zeit", lines)), Expected(20));
  EXPECT_THAT(Read(File(";clock", lines)), HasSubstr("give --time=2"));
  EXPECT_THAT(Read(File("row;", lines)), HasSubstr("give --time=2"));
}

TEST_F(LogFileTest, ATimeFoundByContentShowsTheGaps) {
  EXPECT_EQ(Read(",run_time,x,u\n0,0,1,2\n1,2,5,3\n2,4,2,9\n3,6,0,1\n4,20,7,7\n5,22,3,0\n"),
            "|1:2 5:3 2:9 0:1|7:7 3:0");
}

TEST_F(LogFileTest, WhatMayNotBeATimeNeverTurnsALogRound) {
  const Lines countdown = Stamped(20, [](int k) { return Tenths(20 - k); });
  for (const char* name : {"time remaining", "level", "T", "Ts"}) {
    EXPECT_THAT(Read(File(name, countdown)), HasSubstr("runs backward")) << name;
    EXPECT_EQ(Read(File(name, countdown), {.time = "none"}), Expected(20));
  }
  const auto with_time = [](int k) { return Tenths(20 - k) + ";" + Tenths(k); };
  EXPECT_EQ(Read(File("remaining;Zeit", Stamped(20, with_time))), Expected(20));
  EXPECT_EQ(Read(File("setpoint", Stamped(20, [](int k) { return k < 9 ? "5" : "3"; }))),
            Expected(20));
}

TEST_F(LogFileTest, AnOrderThatCannotBeMendedIsRefused) {
  const Lines days = Stamped(20, Dates("%Y-%m-%d"));
  EXPECT_EQ(Read(File("Date", days)), Expected(20));
  EXPECT_THAT(Read(File("Date", Reversed(days))), HasSubstr("does not run forward"));
  EXPECT_THAT(Read(File("Date", Stamped(20, Dates("%A, second %S")))), HasSubstr("must be a time"));
  const auto uneven = [](int k) { return absl::StrCat(k * k * k); };
  EXPECT_THAT(Read(File("when", Reversed(Stamped(20, uneven)))), HasSubstr("runs backward"));
  const Lines twice = Stamped(40, [](int k) { return Tenths(k % 20); });
  EXPECT_THAT(Read(File("time", Shuffled(twice))), HasSubstr("have one time"));
}

TEST_F(LogFileTest, BreaksKeepTheirPlacesInALogThatIsNewestFirst) {
  EXPECT_EQ(Read("ts,episode,x,u,fell\n1,b,9,1,0\n0,b,2,7,0\n9,a,5,5,1\n8,a,1,8,0\n7,a,8,2,0\n"
                 "3,a,3,3,0\n2,a,7,,0\n1,a,4,6,0\n0,a,6,4,0\n",
                 {.terminal = "fell"}),
            "|6:4 4:6 7:|3:3|8:2 1:8 5:5!|2:7 9:1");
}

TEST_F(LogFileTest, LabViewRowsMayLeaveOffTheirComment) {
  const std::string segment =
      "Channels\t2\t\t\nSamples\t2\t2\t\nTime\t08:00:01,5\t08:00:01,5\t\nDelta_X\t0,1\t0,1\t\n"
      "***End_of_Header***\t\t\t\nX_Value\tu (Trigger)\tx (Trigger)\tComment\n";
  EXPECT_EQ(
      Read("LabVIEW Measurement\t\nDecimal_Separator\t,\n***End_of_Header***\t\n\t\n" + segment +
           "\t0,25\t1,5\twarm\n\t0,75\t-2,5\n\t\n" + segment + "\t0,5\t3,5\n\t1\t4\n"),
      "|1.5:0.25 -2.5:0.75|3.5:0.5 4:1");
  EXPECT_THAT(Read("x,u,y\n1,2,3\n4,6\n7,8,9\n"), HasSubstr("line 3, column 3: the row ends"));
  EXPECT_THAT(Read("x,u,note\n1,2\n4,5,6\n7,8\n"), HasSubstr("line 2, column 3: the row ends"));
}

TEST_F(LogFileTest, SeveralRowsMayCaptionTheColumns) {
  const std::string head = "time,x,u\nElapsed,Speed,Drive\ns,1/min,-\n,Smp,Smp\n";
  EXPECT_EQ(Read(head + "0,1,2\n1,5,3\n" + head + "0,4,4\n1,2,9\n"), "|1:2 5:3|4:4 2:9");
  EXPECT_THAT(Read("x,u\n1 V,2 V\n3 V,4 V\n"), HasSubstr("line 2, column 1"));
}

TEST_F(LogFileTest, ColumnsMayBeSeparatedBySpaces) {
  for (const char* text :
       {"Log of x and u\n  t    x    u\n 0.0  1.5   -2\n 0.1 \t 5    3 \n",
        "# t x u\n0 1.5e0 -2\n1 5 3\n", "x [m] u (N) note\n1,5 -2 \"a b\"\n5 3 \"\"\n",
        "time x u\n2024-02-01 10:00:01 5 3\n2024-02-01 10:00:00 1.5 -2\n",
        "Date Time x u\n2/1/2024 12:59:59 PM 1.5 -2\n2/1/2024 1:00:00 PM 5 3\n"}) {
    EXPECT_EQ(Read(text), "|1.5:-2 5:3") << text;
  }
  EXPECT_THAT(Read("x u y\n1 2 3\n4   6\n"), HasSubstr("line 3"));
  EXPECT_THAT(Read("Room air x u y\n20 1 2 3\n20 4 5 6\n"), HasSubstr("--columns"));
}

TEST_F(LogFileTest, FlagsNameTheColumnsOfALogWithNoHeader) {
  for (const char* text :
       {"0,-2,7,1.5\n1,3,7,5\n", "Rig 4\n1;3;a;5\n0;-2;b;1,5\n", "0 -2 7 1,5\n1 3 7 5\n",
        "0,1,2,3\n0, -2, 7, 1.5\n1, 3, 7, 5\n", "a\tb\tc\td\n0\t-2\t\t1.5\t\n1\t3\t\t5\t\n"}) {
    EXPECT_EQ(Read(text, {.columns = {"time", "u", "-", "x"}}), "|1.5:-2 5:3") << text;
  }
  EXPECT_THAT(Read("0,1,2\n1,3,4\n"), HasSubstr("name the columns with --columns"));
  EXPECT_THAT(Read("0,1,2\n1,3,4\n", {.columns = {"x", "u"}}), HasSubstr("the 2 cells"));
  EXPECT_THAT(Read("0,1\n1,3\n", {.columns = {"x", "v"}}), HasSubstr("no column for \"u\""));
}

TEST_F(LogFileTest, AnEncodingIsGivenAndNeverGuessed) {
  const std::string text =
      "Temperature [\xB0"
      "C];u\n20,5;1\n21;2\n";
  config_.states[0].name = "Temperature [°C]";
  EXPECT_EQ(Read(text, {.encoding = "windows-1252"}), "|20.5:1 21:2");
  EXPECT_THAT(Read(text), HasSubstr("[\\xb0C]\", \"u\"; that is not UTF-8"));
  EXPECT_THAT(Read(text, {.encoding = "utf-8"}), HasSubstr("not valid utf-8"));
  EXPECT_THAT(Read(text, {.encoding = "morse"}), HasSubstr("\"morse\" is not an encoding"));
}

TEST_F(LogFileTest, MarksOfMissingReadingsAreNoNumbers) {
  config_.states.push_back({.name = "y"});
  for (const char* mark : {"", "NaN", "nan", "Bad", "#N/A", "#DIV/0!", "I/O Timeout", "NULL"}) {
    EXPECT_EQ(
        Read(absl::StrReplaceAll("x,y,u\n1,2,3\n4,@,5\n@,@,1\n6,7,@\n8,9,2\n", {{"@", mark}})),
        "|1,2:3 4,?:5 ?,?:1 6,7:|8,9:2");
  }
  EXPECT_THAT(Read("x,y,u\n1,NaN,3\n4,NaN,5\n"), HasSubstr("has a value for \"y\""));
  EXPECT_THAT(Read("x,y,u\n1,2,3\n4,inf,5\n"), HasSubstr("line 3, column 2"));
}

TEST_F(LogFileTest, ASummaryIsRefusedWhereverItsLabelStands) {
  const std::string head = "x,u,mode\n";
  const std::string rows = "1,9,auto\n7,2,auto\n4,4,manual\n";
  for (const auto& [text, place] : std::vector<std::pair<std::string, std::string>>{
           {rows + "7,9,Max\n", "line 5, column 3"},
           {rows + "4,4,Median:\n3,3.6,St. dev.\n", "line 6, column 3"},
           {absl::StrCat(rows, "4,5,Average\n", rows), "line 5, column 3"},
           {"7,9,Max\n1,2,Min\n" + rows, "line 2, column 3"},
           {"5,5,max\n" + rows + "7,9,max\n", "line 6, column 3"}}) {
    EXPECT_THAT(Read(head + text), testing::AllOf(HasSubstr(place), HasSubstr("summary"))) << text;
  }
}

TEST_F(LogFileTest, ARemarkOrAModeIsNoSummary) {
  EXPECT_EQ(Read("x,u,note\n1,9,\n7,2,\n4,4,max\n3,1,\n2,2,average\n5,5,\n"),
            "|1:9 7:2 4:4 3:1 2:2 5:5");
  EXPECT_EQ(Read("mode,x,u\nmin,1,0\nmin,7,0\nmax,4,9\nmax,7,9\nmax,7,9\n"),
            "|1:0 7:0 4:9 7:9 7:9");
  EXPECT_EQ(Read("t,x,u,note\n0,1,9,\n1,7,2,\n2,7,9,Max\n"), "|1:9 7:2 7:9");
}

TEST_F(LogFileTest, TaggedRowsAreResampledInAnyOrder) {
  // x is 10 t. u is 2 until 1.75, then 6.
  const Lines x = {"TI1.PV;00;0", "TI1.PV;00.4;4", "TI1.PV;02.5;25", "TI1.PV;03.2;32"};
  const Lines u = {"u;00;2", "u;01.75;6"};
  const Lines merged = {u[0], x[0], x[1], "pump;01;Running", u[1], x[2], x[3]};
  const Lines by_tag = {x[0], x[1], x[2], x[3], u[0], u[1]};
  const LogOptions options = {.aliases = {"x=TI1.PV"}, .period = 1};
  for (const Lines& lines : {merged, Reversed(merged), by_tag, Shuffled(merged)}) {
    const std::string text = absl::StrReplaceAll(
        "TagName;Stamp;Value\n" + absl::StrJoin(lines, "\n"), {{"V;", "V;2024-02-01 10:00:"},
                                                               {"u;", "u;2024-02-01 10:00:"},
                                                               {"p;0", "p;2024-02-01 10:00:0"}});
    EXPECT_EQ(Read(text, options), "|0:2 10:3 20:6 30:6") << text;
    EXPECT_THAT(Read(text, {.aliases = options.aliases}), HasSubstr("--period"));
    EXPECT_THAT(Read(text, {.period = 1}), HasSubstr("no tag for \"x\""));
  }
  EXPECT_EQ(Read("0,u,2\n0,x,1\n2,x,5\n", {.columns = {"time", "tag", "value"}, .period = 1}),
            "|1:2 3:2 5:2");
}

TEST_F(LogFileTest, NothingIsInventedAcrossABadQualityOrALongGap) {
  const std::string text =
      "tag,time,value,quality\nu,0,2,G\nx,0,1,G\nx,1,2,G\nx,2,0,B\nx,3,4,G\nx,4,5,G\nx,5,6,G\n"
      "x,1e9,7,G\nx,1000000001,8,G\n";
  const auto coded = [&](const char* good, const char* bad) {
    return absl::StrReplaceAll(text, {{"G", good}, {"B", bad}});
  };
  std::string expected = "|1:2 2:2 ?:2 4:2 5:2 6:2";
  for (int k = 0; k < 100; ++k) expected += " ?:2";
  expected += "|7:2 8:2";
  EXPECT_EQ(Read(coded("Good", "Bad"), {.period = 1}), expected);
  EXPECT_EQ(Read(coded("192", "0"), {.period = 1}), expected);
  EXPECT_EQ(Read(coded("0", "1"), {.good = "0", .period = 1}), expected);
  EXPECT_THAT(Read(coded("0", "1"), {.period = 1}), HasSubstr("--good"));
  EXPECT_THAT(Read(coded("Good", "Bad"), {.period = 0.01}), HasSubstr("few rows in succession"));
}

TEST_F(LogFileTest, TwoStretchesOfATagAreNotWovenTogether) {
  std::string text = "tag,time,value\nu,0,1\n";
  for (int k = 0; k < 40; ++k) absl::StrAppend(&text, "x,", k % 20, ",", k, "\n");
  EXPECT_THAT(Read(text, {.period = 1}), HasSubstr("line 23: this tag's time turns round"));
}

TEST_F(LogFileTest, UnevenColumnsAreResampledTheShortWayRound) {
  config_.states[0] = {.name = "x", .min = 0, .max = 360, .periodic = true};
  const std::string text = "t,x,u\n0,20,4\n0.5,,8\n2,350,\n0,5,1\n0.9,,1\n1,6,\n2,7,\n";
  EXPECT_EQ(Read(text, {.period = 1}), "|20:6 5:8 350:8|5:1 6:1 7:1");
  EXPECT_THAT(Read(text, {.period = 0}), HasSubstr("above 0"));
  EXPECT_THAT(Read("x,u\n1,2\n3,4\n", {.period = 1}), HasSubstr("needs a time column"));
}

}  // namespace
}  // namespace wary::cli
